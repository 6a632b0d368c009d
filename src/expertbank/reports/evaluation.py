"""What `evaluate` found, in the order in which it is shown. This names files and patients."""

from collections.abc import Iterator
from dataclasses import dataclass

from expertbank.evaluation.clinical.measurement import Measurement
from expertbank.evaluation.clinical.patients import PatientResult
from expertbank.evaluation.scoring import Evaluation
from expertbank.percentages import percent
from expertbank.reports import clinical, pages
from expertbank.reports.clinical import Block, Table
from expertbank.settings import CONTINUUM_SIZES, ROUTERS

SIZES = [clinical.counted(size, "image") for size in CONTINUUM_SIZES]


@dataclass(frozen=True)
class ChangedCase:
    """An image or a frame whose nearest class differs between two versions."""

    path: str
    frame: int | None
    label: str
    before: str
    after: str
    outcome: str
    """One of `now wrong`, `now right` and `still wrong`."""


@dataclass(frozen=True)
class SourceEvaluation(Evaluation, Measurement):
    """A version's figures on a source, and which of its images they come from."""

    source: str
    version: int | None
    basis: str
    """Which of the source's images were evaluated."""
    left_out: int
    """The number of blank video frames, and of copies of one image under two labels."""
    warnings: list[str]
    is_tuned: bool
    """Whether any of the images' domains has thresholds."""
    each_patient: list[PatientResult]
    """Those with the least share of right answers come first."""
    against_version: int | None
    changed: list[ChangedCase]
    report: str | None = None

    @property
    def title(self) -> str:
        return _named(self.version, "This model")

    def page(self) -> bytes:
        return pages.render("evaluation.html", result=self, clinical=clinical)

    def opening(self) -> Iterator[str]:
        yield f"{self.title}, on {clinical.sample(self.images, self.patients)}: {self.basis}."
        unit = clinical.unnamed(self) or "They take each patient as one unit."
        yield f"Brackets hold 95% intervals. {unit}"
        if self.is_tuned:
            yield "Flags and referrals are fairly tested only on patients who were not tuned on."
        if self.left_out:
            yield f"Left out as blank frames or conflicting copies: {self.left_out:,}"
        if self.unlearned_classes:
            names = ", ".join(self.unlearned_classes)
            yield f"Not in the bank, and so not in balanced accuracy: {names}"

    def comparison(self, most_cases: int | None = None) -> Iterator[Block]:
        if not self.against:
            return
        before = _named(self.against_version, "The other model")
        yield from clinical.differences(
            f"Against {before.lower()}", self.against, before, self.title
        )
        if others := self.images - self.against.images:
            yield f"Images that are not compared, as a version lacks their class: {others:,}."
        rows = [
            [
                c.path + f", frame {c.frame}" * (c.frame is not None),
                c.label,
                c.before,
                c.after,
                c.outcome,
            ]
            for c in self.changed[:most_cases]
        ]
        if rows:
            rest = f": the first {len(rows)} of {len(self.changed):,}" * (
                len(rows) < len(self.changed)
            )
            header = ["Image", "True class", before, self.title, "Outcome"]
            yield Table(f"Cases that changed{rest}", header, rows, len(header))

    def patient_table(self) -> Table:
        rows = [
            [
                *(each.patient, *map(", ".join, (each.labels, each.nearest, each.flagged))),
                *map(str, (each.images, each.right, each.referred)),
            ]
            for each in self.each_patient
        ]
        header = ["Patient", "True classes", "Given", "Flagged", "Images", "Right", "Referred"]
        return Table("Each patient, from the least right to the most", header, rows, 4)


def routers(scores: Evaluation) -> Iterator[Block]:
    """Yield the accuracy of each router, on continua: several images known to share a task."""
    by_router = {
        router: [scores.of(router, size) for size in CONTINUUM_SIZES] for router in ROUTERS
    }
    rows = [
        [router, *(f"{percent(a.accuracy)} ({percent(a.task_accuracy)})" for a in row)]
        for router, row in by_router.items()
    ]
    title = "Accuracy over all images (in brackets: how often the task was right)"
    yield Table(title, ["Router", *SIZES], rows)
    for kind in ("task", "class"):
        columns = [getattr(each, f"by_{kind}") for each in by_router["blend"]]
        rows = [[name, *(percent(column[name]) for column in columns)] for name in columns[0]]
        yield Table(f"The default router's accuracy, by {kind}", [kind.title(), *SIZES], rows)
    yield f"Expected calibration error: {percent(scores.calibration_error or 0)}"


def _named(version: int | None, otherwise: str) -> str:
    return f"Version {version}" if version else otherwise
