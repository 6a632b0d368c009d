"""Pins the champion that a run builds on."""

import shutil
from pathlib import Path

from expertbank.registry.store import Registry
from expertbank.scratch import scratch
from expertbank.steps.request import Request

NUMBER = "version"


def checkout(request: Request, parent: Path) -> None:
    """Copy the champion's bank to `parent`, which stays empty for a bank's first task."""
    parent.mkdir(parents=True, exist_ok=True)
    registry = Registry(request.bank, request.home)
    if champion := registry.find():
        with scratch() as folder:
            shutil.copytree(registry.download(champion, folder), parent, dirs_exist_ok=True)
        (parent / NUMBER).write_text(str(champion.number))


def version_of(parent: Path) -> int | None:
    return int((parent / NUMBER).read_text()) if (parent / NUMBER).exists() else None
