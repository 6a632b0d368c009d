"""A stored bank's `bank.json`. Reading it does not import torch."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from expertbank.bank.input_size import InputSize
from expertbank.bank.task import Task
from expertbank.bank.threshold import Threshold
from expertbank.errors import DamagedBankError, ExpertbankError
from expertbank.pixels import FORMAT_2_RANGE, DisplayRange
from expertbank.settings import Precision

FORMAT = 3
MANIFEST = "bank.json"
SMOOTHER = "steadying"
"""The key of an expert's smoother."""
BANK_FOLDER, VERSION_FILE = "bank", "version.json"
"""Within an MLflow model, the bank's folder and the file that holds the version's number."""


def holds_bank(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def version_in(model: Path) -> int | None:
    """Return the number under which an MLflow model was registered, if it says."""
    file = model / VERSION_FILE
    return int(file.read_text()) if file.is_file() else None


def write(folder: Path, content: dict[str, Any]) -> None:
    manifest = {"format": FORMAT, "sha256": _digest(content), "bank": content}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def read(folder: Path) -> dict[str, Any]:
    """Return the bank's description, after checking its format and its digest."""
    try:
        manifest = json.loads(_bytes(folder / MANIFEST))
        if manifest["format"] > FORMAT:
            raise ExpertbankError(
                f"The bank in {folder} has format {manifest['format']}, and this release reads up "
                f"to {FORMAT}. Upgrade expertbank.",
                anonymous=True,
            )
        content: dict[str, Any] = manifest["bank"]
        if manifest["format"] in (2, FORMAT) and _digest(content) == manifest["sha256"]:
            return _from_format_2(content) if manifest["format"] == 2 else content
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(folder / MANIFEST) from error
    raise _damaged(folder / MANIFEST)


def read_file(folder: Path, entry: dict[str, Any]) -> bytes:
    """Read the file that an entry names, and check it against its digest."""
    file = folder / entry["file"]
    data = _bytes(file)
    if hashlib.sha256(data).hexdigest() != entry["sha256"]:
        raise _damaged(file)
    return data


def verify(folder: Path) -> None:
    for entry in _files(read(folder)):
        read_file(folder, entry)


def tasks(folder: Path) -> list[Task]:
    """Return the tasks in their order of arrival. A folder without a bank has none."""
    return [task_of(entry) for entry in read(folder)["experts"]] if holds_bank(folder) else []


def thresholds(folder: Path) -> list[Threshold]:
    domains = read(folder).get("domains", ())  # Format 2 has none.
    return [Threshold(**each) for domain in domains for each in domain["thresholds"]]


def trunk_name(folder: Path) -> str:
    return str(read(folder)["trunk"]["name"])


def precision(folder: Path) -> Precision:
    return "int8" if "int8" in read(folder)["trunk"] else "float32"


def task_of(entry: dict[str, Any]) -> Task:
    task, scaling = entry["task"], entry["task"]["scaling"]
    typed = {
        "classes": tuple(task["classes"]),
        "scale": InputSize(**task["scale"]),
        "scaling": DisplayRange(*scaling) if isinstance(scaling, list) else scaling,
    }
    return Task(**task | typed)


def _from_format_2(content: dict[str, Any]) -> dict[str, Any]:
    """Add the keys that format 2 lacks, with the values that keep its answers as they were."""
    if "trunk" in content:
        content["trunk"]["pooling"] = "moments"
    for expert in content.get("experts", ()):
        expert["groups"], expert["task"]["named_domain"] = 0, None
        expert["task"]["scaling"] = FORMAT_2_RANGE
        expert["task"]["settings"]["data"]["near_duplicates"] = False
        expert["calibration"] |= {"class_offsets": [0.0], "distance_from": 0}
    return content


def _files(content: Any) -> Iterator[dict[str, Any]]:
    """Yield every entry that names a file, at any depth."""
    if isinstance(content, dict):
        if {"file", "sha256"} <= content.keys():
            yield content
        content = list(content.values())
    for part in content if isinstance(content, list) else ():
        yield from _files(part)


def _bytes(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except (FileNotFoundError, NotADirectoryError) as error:
        raise _damaged(file, "is missing") from error


def _damaged(file: Path, how: str = "does not match its digest") -> DamagedBankError:
    error = DamagedBankError(f"{file} {how}. Restore it, or use another version.", anonymous=True)
    error.fault = f"{file.name} {how}"
    return error


def _digest(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
