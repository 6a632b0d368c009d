"""Finds the bank that `--model` names."""

import re
from pathlib import Path

from expertbank.bank.bank import Bank
from expertbank.bank.storage import manifest, serialization
from expertbank.errors import UsageError


def load(model: Path | str | int, bank: str, home: Path | str | None, scratch: Path) -> Bank:
    """`model` is a version's number, an alias, a `models:/` URI, or a copy of a version."""
    reference = str(model)
    if uri := re.fullmatch(r"models:/([^/@]+)[/@]([^/]+)", reference):
        bank, reference = uri.groups()
    elif not reference.isdecimal():
        for folder in (Path(reference), Path(reference, manifest.BANK_FOLDER)):
            if manifest.holds_bank(folder):
                return serialization.load(folder)
        if not re.fullmatch(r"@?[\w-]+", reference):
            raise UsageError(f"{reference} is no version, alias, models:/ URI or folder of a bank.")

    from expertbank.registry.store import Registry

    registry = Registry(bank, home)
    return serialization.load(registry.download(registry.get(reference), scratch))
