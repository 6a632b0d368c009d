"""Keeps Python's garbage collector from slowing a process that does one job."""

import atexit
import gc
import logging
import sys

OBJECTS_BETWEEN_COLLECTIONS = 200_000
_USUAL = gc.get_threshold()


def collect_rarely() -> None:
    """Torch and MLflow make very many objects that last, which collections would walk in vain."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    if "torch" not in sys.modules:  # Or it would have found Triton, and rely on it on a GPU.
        _hide_triton()
        atexit.register(gc.freeze)  # The collections at exit would take seconds.


def collect_as_usual() -> None:
    """A process that runs for months must not keep the images of failed requests for long."""
    gc.set_threshold(*_USUAL)


def _hide_triton() -> None:
    """Keep torch from importing its compiler, which would report frozen objects as leaks.

    Nothing here is compiled, and torch works without Triton, as it does on Windows and macOS.
    """
    sys.modules["triton"] = None  # type: ignore[assignment]
    logging.getLogger("torch.utils.flop_counter").disabled = True  # It would warn of that.
