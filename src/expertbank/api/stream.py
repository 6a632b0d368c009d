"""`stream`: labels for a live video."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from expertbank import inference
from expertbank.bank import prediction
from expertbank.bank.bank import Bank
from expertbank.bank.prediction import Answer
from expertbank.data.decoding import frames
from expertbank.errors import UsageError
from expertbank.registry import references
from expertbank.scratch import scratch
from expertbank.settings import DEFAULT_BANK, Router
from expertbank.video.predictor import Follower


class Stream:
    """Follows one video at a time. It adapts a copy, so the stored model never changes."""

    def __init__(self, bank: Bank, router: Router) -> None:
        self._bank, self._router = bank, router
        self._follower = Follower(bank, router)

    def push(self, frame: NDArray[Any] | Image.Image) -> Answer:
        """The next frame's label. An array is (height, width), or (height, width, 3) in RGB."""
        images = [_decoded(frame)]
        features, evidence = prediction.glance(self._bank, images)
        (steadied,) = self._follower.follow(images, features, evidence)
        return (
            steadied or prediction.answer(self._bank, evidence, [None], self._router, images)[0][0]
        )

    def reset(self) -> None:
        """Before another video."""
        self._follower.reset()


def stream(
    task: str | None = None,
    *,
    router: Router = "blend",
    model: Path | str | int = "champion",
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Stream:
    """Frames that are pushed in order get the labels that `predict` gives their video."""
    with scratch() as folder:
        return Stream(
            inference.narrowed(references.load(model, bank, home, folder), task, router), router
        )


def _decoded(frame: NDArray[Any] | Image.Image) -> frames.Pixels:
    if isinstance(frame, Image.Image):
        return frames.from_image(frame)
    values = np.asarray(frame)
    if (
        values.dtype.kind not in "iuf"
        or values.ndim < 2
        or values.shape[2:] not in ((), (1,), (3,), (4,))
        or not values.size
    ):
        raise UsageError(
            f"A frame must be a PIL image, or an array of shape (height, width) or (height, width, "
            f"3), not {values.dtype} of shape {values.shape}."
        )
    try:
        return frames.from_array(values[..., 0] if values.shape[2:] == (1,) else values)
    except frames.UnreadableError as error:
        raise UsageError(f"The frame {error}.") from error
