"""Pins the champion that a run builds on, and finds its policy."""

import json
import shutil
from pathlib import Path

from expertbank.registry import policies
from expertbank.registry.store import Registry
from expertbank.scratch import scratch
from expertbank.settings import Policy
from expertbank.steps.request import Request
from expertbank.steps.room import require_room

NUMBER = "version"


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


def policy_of(request: Request) -> Policy:
    """Return the policy by which a step measures. Approval is settled later, under the lock."""
    return request.policy or policies.stored(Registry(request.bank, request.home))


def version_of(parent: Path) -> int | None:
    number: int | None = json.loads((parent / NUMBER).read_text())
    return number
