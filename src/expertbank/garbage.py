"""Keeps Python's garbage collector from slowing a process that does one job."""

import atexit
import gc
import sys

OBJECTS_BETWEEN_COLLECTIONS = 200_000
_USUAL = gc.get_threshold()


def collect_rarely() -> None:
    """Torch and MLflow make very many objects that last, which collections would walk in vain."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(_skip_last_collection)


def collect_as_usual() -> None:
    """A process that runs for months must not keep the images of failed requests for long."""
    gc.set_threshold(*_USUAL)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # It would report its frozen objects as leaks.
        gc.freeze()
