"""Removes a version's weights, and keeps its history and all that its model card shows."""

from contextlib import suppress
from pathlib import Path

from expertbank import records
from expertbank.bank.storage.manifest import BANK_FOLDER
from expertbank.errors import DamagedBankError
from expertbank.registry.artifacts import MODEL, OUTLINE, Artifacts
from expertbank.registry.store import Registry
from expertbank.registry.version import WEIGHTS, Version

NOTE = "REMOVED.txt"
"""This is left in the model's place, or MLflow would download an empty folder without a word."""


def remove(registry: Registry, version: Version, how: str, scratch: Path) -> None:
    """The deletion comes before the tag, so that this also works when the disk is full."""
    artifacts, folder = registry.artifacts(version), scratch / f"removing-{version.number}"
    if version.has_weights and not artifacts.has(OUTLINE):
        from expertbank.registry.cards.reporting import outline_of

        with suppress(DamagedBankError):
            records.write(outline_of(registry, version, folder), folder / OUTLINE)
            artifacts.upload(folder / OUTLINE, OUTLINE)
    artifacts.delete(MODEL)
    registry.set_tag(version, WEIGHTS, how)
    folder.mkdir(exist_ok=True)
    (folder / NOTE).write_text(f"The weights of version {version.number} were {how}.\n")
    artifacts.upload(folder / NOTE, f"{MODEL}/{NOTE}")


def size(artifacts: Artifacts) -> int:
    """Return the bytes of a run's bank, which are none if it is gone."""
    return artifacts.size(f"{MODEL}/{BANK_FOLDER}")
