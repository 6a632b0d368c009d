"""What a version's model card shows. None of it is a patient's image, a file's name or an id."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from expertbank.bank.routing.routing import RouterCalibration
from expertbank.bank.task import Task
from expertbank.bank.threshold import Threshold
from expertbank.data.findings import Validation
from expertbank.evaluation.clinical.figures import DomainFigures
from expertbank.evaluation.clinical.measurement import Measurement
from expertbank.evaluation.scoring import Evaluation
from expertbank.reports import clinical, pages
from expertbank.settings import Router
from expertbank.video.results import Results

SHOWN_TIMELINES = 6


class Study(NamedTuple):
    """One set of images, as one version scored it. Different studies are never pooled."""

    title: str
    version: int
    figures: Measurement
    is_current: bool = False
    """Whether the domain is still as it was in that version."""
    was_tuned_on: bool = False

    def of_domain(self, name: str) -> DomainFigures:
        """A promoted task may have joined another domain than the one it was measured in."""
        domains = self.figures.domains
        return next((each for each in domains if each.name == name), domains[0])


@dataclass(frozen=True)
class TaskChapter:
    """A task of the bank, and what was measured when it was learned."""

    task: Task
    domain: str
    recipe: str
    estimated_change: float | None = None
    """What later tasks have done to its accuracy, as far as that can be estimated."""
    version: int | None = None
    studies: Sequence[Study] = ()
    """Its test split, if it had one, and its cross-validation. Release 0.1.0 stored neither."""
    scores: Evaluation | None = None
    data: Validation | None = None


@dataclass(frozen=True)
class DomainOutline:
    """A domain without its weights."""

    name: str
    tasks: list[str]
    labels: list[str]
    thresholds: list[Threshold]
    calibration: dict[int, RouterCalibration]
    default_router: Router


@dataclass(frozen=True)
class DomainChapter:
    domain: DomainOutline
    studies: Sequence[Study]
    """Those that are not of one task: the tuning sets and the regression set."""
    tasks: Sequence[TaskChapter]

    @property
    def is_partly_measured(self) -> bool:
        """Whether some class has no figure from the domain as it is now."""
        studies = (*self.studies, *(study for task in self.tasks for study in task.studies))
        classes = (c for study in studies if study.is_current for c in study.figures.classes)
        return not set(self.domain.labels) <= {
            c.name for c in classes if c.domain == self.domain.name
        }


@dataclass(frozen=True)
class Changes:
    """How a version differs from its parent, which was the champion when it was made."""

    parent: int | None
    added: Sequence[TaskChapter]
    replaced: Sequence[TaskChapter]
    removed: Sequence[str]
    smoothed: str | None
    tuned: Sequence[Threshold]
    retuned: Sequence[Threshold]
    lapsed: Sequence[Threshold]
    compared: Sequence[Study]
    """The studies in which both versions scored the same images."""
    estimated_losses: Mapping[str, float]


@dataclass(frozen=True)
class VideoChapter:
    """The figures and timelines of one task's smoothers."""

    version: int
    results: Results
    folder: Path

    @property
    def timelines(self) -> list[Path]:
        files = sorted(self.folder.glob("timeline-*.png"), key=lambda file: (len(file.name), file))
        return files[:SHOWN_TIMELINES]


@dataclass(frozen=True)
class Card:
    bank: str
    version: Any
    """The registry's `Version`."""
    ancestors: Sequence[Any]
    trunk: str
    changes: Changes
    domains: Sequence[DomainChapter]
    videos: Sequence[VideoChapter]
    routing_plots: Path | None
    erased: Sequence[str]

    @property
    def tasks(self) -> list[TaskChapter]:
        return [task for chapter in self.domains for task in chapter.tasks]

    @property
    def with_subgroups(self) -> list[Study]:
        """Of a task's studies, this takes cross-validation, as that has the most images."""
        shared = {s.version: s for chapter in self.domains for s in chapter.studies}
        own = (study for task in self.tasks for study in task.studies[-1:])
        return [study for study in (*shared.values(), *own) if study.figures.subgroups]

    def render(self) -> bytes:
        return pages.render("card.html", card=self, clinical=clinical, embedded=_embedded)


def _embedded(picture: Path) -> str:
    return f"data:image/png;base64,{b64encode(picture.read_bytes()).decode()}"
