"""A stored bank's `bank.json`. Reading it does not import torch."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from expertbank.bank.scale import Scale
from expertbank.errors import DamagedBankError

FORMAT = 1
MANIFEST = "bank.json"
BANK_FOLDER = "bank"
"""The bank's folder within an MLflow model."""


@dataclass(frozen=True)
class Task:
    """What an expert was trained on, and how."""

    name: str
    classes: tuple[str, ...]
    digest: str
    scale: Scale
    settings: dict[str, Any]
    """The run's settings, which the bank keeps but does not read."""


def holds_bank(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def write(folder: Path, content: dict[str, Any]) -> None:
    manifest = {"format": FORMAT, "sha256": _digest(content), "bank": content}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def read(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise DamagedBankError(
                f"The bank in {folder} has format {manifest['format']}, and this release reads up "
                f"to {FORMAT}. Upgrade expertbank."
            )
        content: dict[str, Any] = manifest["bank"]
        if _digest(content) == manifest["sha256"]:
            return content
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder / MANIFEST) from error
    raise _damaged(folder / MANIFEST)


def checked(folder: Path, entry: dict[str, Any]) -> bytes:
    """The file that an entry names."""
    file = folder / entry["file"]
    data = file.read_bytes() if file.is_file() else b""
    if hashlib.sha256(data).hexdigest() != entry["sha256"]:
        raise _damaged(file)
    return data


def verify(folder: Path) -> None:
    content = read(folder)
    for entry in (content["trunk"], content["density"], *content["experts"]):
        checked(folder, entry)


def tasks(folder: Path) -> list[Task]:
    """In order of arrival. A folder without a bank has none."""
    return [task_of(entry) for entry in read(folder)["experts"]] if holds_bank(folder) else []


def task_of(entry: dict[str, Any]) -> Task:
    task = entry["task"]
    return Task(**task | {"classes": tuple(task["classes"]), "scale": Scale(**task["scale"])})


def _damaged(file: Path) -> DamagedBankError:
    return DamagedBankError(
        f"{file} is missing or does not match its digest. Restore it, or use another version."
    )


def _digest(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
