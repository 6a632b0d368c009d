"""A stored bank's `bank.json`. Reading it does not import torch."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from expertbank.bank.input_size import Scale
from expertbank.errors import DamagedBankError, UsageError
from expertbank.settings import PAPER_RECIPES, Precision

FORMAT = 2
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
    """The run's, of which the bank reads only the recipe."""

    @property
    def recipe(self) -> str:
        return str(self.settings.get("recipe", "fast"))

    @property
    def as_published(self) -> bool:
        """Whether its backbone's logits route, by the noise region alone."""
        return self.recipe in PAPER_RECIPES


def require_one_kind(tasks: Sequence[Task]) -> None:
    """The noise region compares the experts' logits, so they must be of one kind."""
    new = tasks[-1]
    for old in tasks:
        if (old.as_published or new.as_published) and old.recipe != new.recipe:
            raise UsageError(
                f"A {new.recipe} expert cannot share a bank with {old.name}, a {old.recipe} "
                f"expert. Pass --recipe {old.recipe}, or start another bank with --bank NAME."
            )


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
    for entry in _files(read(folder)):
        checked(folder, entry)


def tasks(folder: Path) -> list[Task]:
    """In order of arrival. A folder without a bank has none."""
    return [task_of(entry) for entry in read(folder)["experts"]] if holds_bank(folder) else []


def precision(folder: Path) -> Precision:
    return "int8" if "int8" in read(folder)["trunk"] else "float32"


def task_of(entry: dict[str, Any]) -> Task:
    task = entry["task"]
    return Task(**task | {"classes": tuple(task["classes"]), "scale": Scale(**task["scale"])})


def _files(content: Any) -> Iterator[dict[str, Any]]:
    """Every entry that names a file, at any depth."""
    if isinstance(content, dict):
        if {"file", "sha256"} <= content.keys():
            yield content
        content = list(content.values())
    for part in content if isinstance(content, list) else ():
        yield from _files(part)


def _damaged(file: Path) -> DamagedBankError:
    return DamagedBankError(
        f"{file} is missing or does not match its digest. Restore it, or use another version."
    )


def _digest(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
