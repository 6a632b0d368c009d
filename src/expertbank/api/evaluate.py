"""The command `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from expertbank import progress
from expertbank.data.layouts.listing import Selection
from expertbank.data.source import Source
from expertbank.data.sources.choices import Columns, Layout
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
    table: str | None = None,
    columns: Columns | None = None,
    images: Path | str | None = None,
    model: Path | str | int = CHAMPION,
    seed: int = 0,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> SourceEvaluation:
    """Score a version on a labelled source, keeping to held-out images where it can tell them."""
    with scratch() as folder:
        loaded = load_model(model, bank, home, folder)
        selection = Selection(tuple(map(str, classes)), splits=("test",))
        fetched = Source.fetch(str(source), folder, Layout.given(table, columns, images))
        held_out = HeldOut.read(fetched, selection, loaded, folder / "dataset")
        account = held_out.dataset.origin.account
        for note in (*account.notes, *account.passed_over_notes()):
            progress.announce(f"  {note}")
        score, overlapping, *_ = held_out.score(loaded, seed)
    warnings = [OVERLAP_WARNING.format(task=task) for task in overlapping]
    left_out = len(held_out.dataset.table) - len(held_out.dataset.images)
    return SourceEvaluation(
        **vars(score), basis=held_out.basis, left_out=left_out, warnings=warnings
    )
