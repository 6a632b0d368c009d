"""The command `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from expertbank.data.sources.listing import Selection
from expertbank.evaluation.scoring import Evaluation
from expertbank.held_out.images import HeldOut
from expertbank.registry.references import load_model
from expertbank.scratch import scratch
from expertbank.settings import CHAMPION, DEFAULT_BANK

OVERLAP_WARNING = (
    "These images fit the stored statistics of the task {task} as closely as its training images "
    "do. Many were probably trained on, so these figures are too high. Evaluate on the data "
    "exactly as it was learned, or on new images."
)


@dataclass(frozen=True)
class SourceEvaluation(Evaluation):
    """A version's figures on a source, and which of its images they come from."""

    basis: str
    """Which of the source's images were evaluated."""
    left_out: int
    """The number of blank video frames, and of copies of one image under two labels."""
    warnings: list[str]


def evaluate(
    source: Path | str,
    *,
    classes: Sequence[str | int] = (),
    model: Path | str | int = CHAMPION,
    seed: int = 0,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> SourceEvaluation:
    """Score a version on a labelled source, keeping to held-out images where it can tell them."""
    with scratch() as folder:
        loaded = load_model(model, bank, home, folder)
        selection = Selection(tuple(map(str, classes)), splits=("test",))
        images = HeldOut.ingest(str(source), selection, loaded, folder / "dataset")
        score, overlapping, *_ = images.score(loaded, seed)
    warnings = [OVERLAP_WARNING.format(task=task) for task in overlapping]
    left_out = len(images.dataset.table) - len(images.dataset.images)
    return SourceEvaluation(**vars(score), basis=images.basis, left_out=left_out, warnings=warnings)
