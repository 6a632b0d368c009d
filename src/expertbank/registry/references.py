"""Loads the bank that `--model` names. MLflow is imported only if the registry must be asked."""

import re
import sqlite3
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from expertbank.bank.bank import Bank
from expertbank.bank.storage import manifest
from expertbank.bank.storage.serialization import load_bank
from expertbank.errors import ExpertbankError, UsageError
from expertbank.registry.embedded import lookup
from expertbank.registry.embedded.store import locate
from expertbank.settings import CHALLENGER, CHAMPION, require_name

if TYPE_CHECKING:
    from expertbank.registry.store import Registry
    from expertbank.registry.version import Version

ALWAYS_IN_REGISTRY = re.compile(rf"\d+|@[\w-]+|{CHAMPION}|{CHALLENGER}")
ALIAS = re.compile(r"[\w-]+")


class Model(NamedTuple):
    bank: Bank
    version: int | None
    """Its number in the registry. A bank that DVC built has none."""


@dataclass(frozen=True)
class Registered:
    """A version's number or an alias, in its registry."""

    reference: str
    bank: str
    home: Path | str | None

    @cached_property
    def registry(self) -> Registry:
        from expertbank.registry.store import Registry

        return Registry(self.bank, self.home)

    def load(self, version: Version, scratch: Path) -> Model:
        folder = self.registry.download(version, Path(tempfile.mkdtemp(dir=scratch)))
        with self.registry.explain_damage(version):
            return Model(load_bank(folder), version.number)

    def load_without_mlflow(self) -> Model | None:
        """Load a sound version from the embedded store. Faults are left for `load` to explain."""
        _, _, embedded = locate(self.home)
        with suppress(ExpertbankError, OSError, sqlite3.Error):
            if embedded and (found := lookup.find(embedded, self.bank, self.reference)):
                number, model = found
                return Model(load_bank(model / manifest.BANK_FOLDER), number)
        return None


def load_model(model: Path | str | int, bank: str, home: Path | str | None, scratch: Path) -> Model:
    if isinstance(found := find_model(model, bank, home), Path):
        return load_copy(found)
    return found.load_without_mlflow() or found.load(found.registry.get(found.reference), scratch)


def load_copy(bank: Path) -> Model:
    return Model(load_bank(bank), manifest.version_in(bank.parent))


def find_model(model: Path | str | int, bank: str, home: Path | str | None) -> Path | Registered:
    """Find a version by its number, an alias, a `models:/` URI, or the folder of a copy.

    No folder can stand in for a number, `champion`, `challenger` or `@alias`. A `Path` is always a
    folder. Any other word is refused if it is both a folder of a bank and an alias.
    """
    reference = str(model)
    if uri := re.fullmatch(r"models:/([^/@]+)[/@]([^/]+)", reference):
        bank, reference = uri.groups()
    elif isinstance(model, Path) or not ALWAYS_IN_REGISTRY.fullmatch(reference):
        may_be_alias = not isinstance(model, Path) and ALIAS.fullmatch(reference)
        if folder := _find_bank(Path(reference)):
            if may_be_alias and _is_alias(reference, bank, home):
                raise UsageError(
                    f"{reference} is both a folder and an alias. "
                    f"Write ./{reference} for the folder, or @{reference} for the alias."
                )
            return folder
        if not may_be_alias:
            raise UsageError(f"{reference} is no version, alias, models:/ URI or folder of a bank.")
    return Registered(reference, require_name("bank", bank), home)


def _find_bank(folder: Path) -> Path | None:
    """Return the bank in `folder`, which may also be an MLflow model, or None."""
    return next(filter(manifest.holds_bank, (folder, folder / manifest.BANK_FOLDER)), None)


def _is_alias(name: str, bank: str, home: Path | str | None) -> bool:
    _, _, embedded = locate(home)
    if embedded and not embedded.database.exists():
        return False
    from expertbank.registry.store import Registry

    with suppress(ExpertbankError):  # A copy must work while the registry is out of reach.
        return name in Registry(bank, home).aliases()
    return False
