"""The steps of a run: paths go in, and paths come out. Every runner calls the same ones.

The steps themselves are in `learn/` and `video/`, and `checkout` starts both kinds of run. The
other modules here are what the steps share.
"""
