"""Where long training keeps its state, so that a killed run can go on. It holds no image."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from expertbank.files import atomic_write


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    key: str
    """A digest of all that decides the training, so that no other training resumes from it."""

    @property
    def file(self) -> Path:
        return self.folder / f"{self.key}.pt"

    def read(self) -> dict[str, Any] | None:
        if not self.file.exists():
            return None
        state: dict[str, Any] = torch.load(self.file, map_location="cpu", weights_only=True)
        return state

    def write(self, state: dict[str, Any]) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_write(self.file) as draft, draft.open("wb") as file:
            torch.save(state, file)  # Given a path instead, torch would hide why a write failed.
