"""A task's held-out features, which go from training to calibration and evaluation."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch

from expertbank.bank.calibration import Sample


def save(samples: Mapping[str, Sample], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for split, sample in samples.items():
        (folder / f"{split}.safetensors").write_bytes(safetensors.torch.save(vars(sample)))


def load(folder: Path, split: str) -> Sample:
    return Sample(**safetensors.torch.load((folder / f"{split}.safetensors").read_bytes()))
