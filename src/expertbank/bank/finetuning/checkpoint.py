"""Where long training keeps its state, so that a killed run can go on. It holds no image."""

import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    key: str
    """A digest of all that decides the training. The state of any other is not taken up."""

    @property
    def file(self) -> Path:
        return self.folder / f"{self.key}.pt"

    def read(self) -> dict[str, Any] | None:
        if not self.file.exists():
            return None
        state: dict[str, Any] = torch.load(self.file, map_location="cpu", weights_only=True)
        return state

    def write(self, state: dict[str, Any]) -> None:
        """Whole or not at all."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        unfinished = self.folder / f"{uuid.uuid4().hex}.part"
        try:
            with unfinished.open("wb") as file:  # Given a path, torch hides why a write failed.
                torch.save(state, file)
            unfinished.replace(self.file)
        finally:
            unfinished.unlink(missing_ok=True)
