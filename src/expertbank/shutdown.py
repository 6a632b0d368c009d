"""Lets a process that has done its one job end sooner."""

import atexit
import gc
import sys


def skip_last_collection() -> None:
    """At exit, Python would walk all of torch's and MLflow's objects, which takes a second."""
    atexit.register(_freeze)


def _freeze() -> None:
    if "triton" not in sys.modules:  # It would report its frozen objects as leaks.
        gc.freeze()
