"""Checks that a run has room for its bank. The steps that only train do so without MLflow."""

import tempfile
from pathlib import Path

from expertbank import disks
from expertbank.registry.embedded.store import locate
from expertbank.steps.request import Request

BANKS_IN_SCRATCH = 4


def require_room(request: Request, bank: Path) -> None:
    """Refuse a run that could not store a bank as large as this one."""
    size = sum(file.stat().st_size for file in bank.iterdir())
    disks.require_room(Path(tempfile.gettempdir()), BANKS_IN_SCRATCH * size, "scratch space")
    *_, embedded = locate(request.home)
    if embedded:
        embedded.require_room(size)
