"""What one version's report shows. None of it is an image of a patient, a file's name or an id."""

import tempfile
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from expertbank.bank.routing.routing import RouterCalibration
from expertbank.bank.task import Task
from expertbank.data.findings import Validation
from expertbank.evaluation.scoring import Evaluation
from expertbank.reports import pages, plots
from expertbank.video.results import Results

SHOWN_TIMELINES = 6


@dataclass(frozen=True)
class TaskSummary:
    """A task of the bank, and what was measured when it was learned."""

    task: Task
    domain: str
    recipe: str
    estimate: float | None
    """Its accuracy in this version, as far as that can be estimated."""
    version: int | None
    basis: str | None = None
    accuracy: float | None = None
    with_five: float | None = None


@dataclass(frozen=True)
class Chapter:
    """One task's evaluation in full."""

    task: str
    version: int
    basis: str
    """What it was measured on: a split, or cross-validation."""
    evaluation: Evaluation
    data: Validation
    folder: Path
    """The folder that holds its plots."""


@dataclass(frozen=True)
class VideoChapter:
    """The figures and timelines of one task's smoothers."""

    version: int
    results: Results
    folder: Path

    @property
    def timelines(self) -> list[Path]:
        return sorted(self.folder.glob("timeline-*.png"), key=lambda f: (len(f.name), f))[
            :SHOWN_TIMELINES
        ]


@dataclass(frozen=True)
class Page:
    bank: str
    version: Any
    """The registry's `Version`."""
    ancestors: Sequence[Any]
    trunk: str
    tasks: Sequence[TaskSummary]
    growth: Sequence[plots.Point]
    blends: bool
    """Whether the default router uses the density as well as the noise region."""
    routing: Mapping[str, Mapping[int, RouterCalibration]]
    """The routers' calibration by continuum size, for each domain that needs routing."""
    routing_plots: Path | None = None
    chapters: Sequence[Chapter] = field(default_factory=list)
    videos: Sequence[VideoChapter] = field(default_factory=list)

    def render(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            growth = Path(folder, "growth.png")
            if len({point.version for point in self.growth}) > 1:
                plots.growth(self.growth, growth)
            return pages.render("version.html", page=self, growth=growth, embedded=_embedded)


def _embedded(picture: Path) -> str:
    return f"data:image/png;base64,{b64encode(picture.read_bytes()).decode()}"
