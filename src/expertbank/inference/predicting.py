"""Predicts files as they are read, for the command line, Python and the served model.

Each image goes one of three ways: a single image is predicted at once, a video's frame goes through
its smoother, and an image of a continuum waits until all files have been read.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from expertbank.bank.bank import Bank
from expertbank.bank.prediction import Prediction, predict
from expertbank.errors import UsageError
from expertbank.inference.continua import WaitingImages
from expertbank.inference.files import EmbeddedImages, Origin, Skipped
from expertbank.settings import ROUTERS, Router
from expertbank.video.predictor import VideoPredictor


class Answer(NamedTuple):
    origin: Origin
    prediction: Prediction


def restrict(bank: Bank, router: Router, task: str | None, domain: str | None = None) -> Bank:
    """Check a caller's options, and return the part of the bank that they ask for."""
    if router not in ROUTERS:
        raise UsageError(f"The router {router!r} is none of {', '.join(ROUTERS)}.")
    bank = bank.of_domain(domain) if domain else bank
    return bank.of_task(task) if task else bank


def one_by_one(bank: Bank, batch: EmbeddedImages, router: Router = "blend") -> list[Answer]:
    """Predict each image by itself: no frame is smoothed, and no continuum is pooled."""
    given = predict(bank, batch.pixels, features=batch.features, router=router)
    return [Answer(*each) for each in zip(batch.origins, given.by_image(bank), strict=True)]


@dataclass
class FilePredictor:
    bank: Bank
    router: Router = "blend"
    per_frame: bool = False
    mixed: list[Hashable] = field(default_factory=list)
    """Once all files are answered, the continua that seem to hold several tasks."""

    def by_file(
        self, batches: Iterable[EmbeddedImages], skipped: Skipped
    ) -> Iterator[list[Answer]]:
        """Yield each file's answers, in order. A video that broke off gets none."""
        for file, own in groupby(self._answers(batches, skipped), lambda each: each.origin.file):
            answers = list(own)  # Only now is it known whether the file could be read to its end.
            if file.name not in skipped.unreadable:
                yield answers

    def _answers(self, batches: Iterable[EmbeddedImages], skipped: Skipped) -> Iterator[Answer]:
        """Answers keep their order, so all that follow an image that waits are held back too."""
        video = VideoPredictor(self.bank, self.router)
        held: list[tuple[Origin, Prediction | None]] = []
        with WaitingImages(self.bank) as waiting:
            for batch in batches:
                found = dict(self._predict_now(batch, video))
                if rest := [row for row in range(len(batch.origins)) if row not in found]:
                    waiting.add(batch.at(rest))
                if rest or held:
                    held += ((origin, found.get(row)) for row, origin in enumerate(batch.origins))
                else:
                    yield from (Answer(at, found[row]) for row, at in enumerate(batch.origins))
            together, self.mixed = waiting.predict(self.router, leave_out=skipped.unreadable)
        late = iter(together)
        yield from (Answer(origin, prediction or next(late)) for origin, prediction in held)

    def _predict_now(
        self, batch: EmbeddedImages, video: VideoPredictor
    ) -> Iterator[tuple[int, Prediction]]:
        """Yield the rows that need not wait for a continuum. A smoothed frame never does."""
        smooths = not self.per_frame and any(expert.smoother for expert in self.bank.experts)
        origins, alone = batch.origins, []
        for file, run in groupby(range(len(origins)), lambda row: origins[row].file):
            rows = list(run)
            if smooths and (first := origins[rows[0]].frame) is not None:
                if first == 0:  # Otherwise the video began in the batch before.
                    video.reset()
                frames = batch.at(rows)
                for row, frame in zip(
                    rows, video.predict(frames.pixels, frames.features), strict=True
                ):
                    if frame.is_smoothed or file.continuum is None:
                        yield row, frame.prediction
            elif file.continuum is None:
                alone += rows
        if alone:
            answers = one_by_one(self.bank, batch.at(alone), self.router)
            yield from zip(alone, (answer.prediction for answer in answers), strict=True)
