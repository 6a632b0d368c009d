"""Pins the champion that a run builds on, and finds its policy."""

import json
import shutil
import tempfile
from pathlib import Path

from expertbank import disks
from expertbank.registry import policies
from expertbank.registry.store import Registry
from expertbank.scratch import scratch
from expertbank.settings import Policy
from expertbank.steps.request import Request

NUMBER = "version"
BANKS_IN_SCRATCH = 4


def checkout(request: Request, parent: Path) -> None:
    """Copy the champion's bank, if there is one, to `parent`.

    A file with its number is written even if there is none, as S3 cannot keep an empty folder.
    """
    parent.mkdir(parents=True, exist_ok=True)
    registry = Registry(request.bank, request.home)
    if champion := registry.find():
        with scratch() as folder:
            require_room(request, bank := registry.verified(champion, folder))
            for file in bank.iterdir():
                shutil.copyfile(file, parent / file.name)
    (parent / NUMBER).write_text(json.dumps(champion.number if champion else None))


def require_room(request: Request, bank: Path) -> None:
    """Refuse a run that could not store a bank as large as this one."""
    size = sum(file.stat().st_size for file in bank.iterdir())
    disks.require_room(Path(tempfile.gettempdir()), BANKS_IN_SCRATCH * size, "scratch space")
    if embedded := Registry(request.bank, request.home).embedded:
        embedded.require_room(size)


def policy_of(request: Request) -> Policy:
    """Return the policy by which a step measures. Approval is settled later, under the lock."""
    return request.policy or policies.stored(Registry(request.bank, request.home))


def version_of(parent: Path) -> int | None:
    number: int | None = json.loads((parent / NUMBER).read_text())
    return number
