"""Stores dataclasses as JSON files. Steps pass each other everything but tensors in this way."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from expertbank.sections import parse


def write(record: Any, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(record, default=asdict, indent=1) + "\n", encoding="utf-8")


def digest(record: Any) -> str:
    return hashlib.sha256(json.dumps(record, default=asdict).encode()).hexdigest()


def read[T](kind: type[T], file: Path) -> T:
    return parse(kind, json.loads(file.read_bytes()), origin=str(file))
