"""Chooses the task of an image or a continuum, by the density and by the noise region.

The batches of a task count as one, so what is chosen is a committee of experts.
"""
