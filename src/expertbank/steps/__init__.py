"""The steps of a run: paths in, paths out. The in-process runner and KFP call the same ones.

`dataset` and `features` hold what must not outlive the run. The other paths hold nothing of any
single image.
"""
