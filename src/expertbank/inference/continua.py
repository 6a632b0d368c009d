"""Holds back the images of continua until all files have been read, and then predicts them."""

import tempfile
from collections.abc import Container, Hashable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
import torch

from expertbank.bank.bank import Bank
from expertbank.bank.prediction import Prediction, predict
from expertbank.data import packs
from expertbank.inference.files import EmbeddedImages, Input
from expertbank.settings import Router

OPEN_FILES = Path("/dev/fd")
"""The folder in which a file without a name can be opened again, by its descriptor."""


class WaitingImages(ExitStack):
    """Keeps the features of the images that wait for their continuum, on disk.

    Their pixels are kept too if the bank has backbones, which read pixels. Neither file has a name,
    so both vanish with the process, however it ends.
    """

    def __init__(self, bank: Bank) -> None:
        super().__init__()
        self._bank = bank
        self._files: list[Input] = []
        self._slots: list[packs.Slot] = []

    def add(self, batch: EmbeddedImages) -> None:
        self._files += (origin.file for origin in batch.origins)
        batch.features.numpy().tofile(self._features)
        if self._bank.has_backbones:
            self._slots += [packs.append(OPEN_FILES, self._pack, each) for each in batch.pixels]

    def predict(
        self, router: Router, leave_out: Container[str]
    ) -> tuple[list[Prediction], list[Hashable]]:
        """Return the images' predictions in order, and the continua that seem to mix tasks."""
        if not self._files:
            return [], []
        stored = np.memmap(self._features, np.float32, "c").reshape(len(self._files), -1)
        names = [None if file.name in leave_out else file.continuum for file in self._files]
        images = packs.PackedImages(OPEN_FILES, self._slots)
        batch = predict(
            self._bank, images, features=torch.from_numpy(stored), continua=names, router=router
        )
        return batch.by_image(self._bank), batch.mixed_continua(names)

    @cached_property
    def _features(self) -> IO[bytes]:
        return self.enter_context(tempfile.TemporaryFile())

    @cached_property
    def _pack(self) -> str:
        return str(self.enter_context(tempfile.TemporaryFile()).fileno())
