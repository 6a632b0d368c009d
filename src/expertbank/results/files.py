"""The predictions for files, and a video's segments."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import PurePosixPath
from statistics import fmean
from typing import NamedTuple, Self

from expertbank.data.layouts import words
from expertbank.data.layouts.listing import Annotation
from expertbank.inference.files import Input, Origin
from expertbank.inference.predicting import Answer
from expertbank.percentages import rounded_confidence
from expertbank.reports.segments import PredictedSegment


class Patient(NamedTuple):
    id: str
    """It is empty if nothing names the patient."""
    folder: str = ""
    """The folder that stands for the patient, if one does. Two sites may each have a `patient1`."""


@dataclass(frozen=True, slots=True)
class FilePrediction:
    """The prediction for one image file, or for one frame of a video. See `Prediction`."""

    path: str
    label: str | None
    """The class's name, or None when the image is unknown."""
    nearest: str
    task: str
    confidence: float
    unknown: bool
    domain: str
    probabilities: dict[str, float]
    novelty: float
    flagged: list[str]
    refer: bool
    version: int | None = field(compare=False)
    """The version that answered. Two versions' predictions are equal if their answers are."""
    patient: str | None = None
    frame: int | None = None
    time: float | None = None

    @property
    def runner_up(self) -> str | None:
        """The likeliest class after `nearest`, if its domain has another."""
        others = (name for name in self.probabilities if name != self.nearest)
        return max(others, key=self.probabilities.__getitem__, default=None)

    @classmethod
    def of(cls, answer: Answer, version: int | None) -> Self:
        origin, prediction = answer
        patient = patient_of(origin.file, origin.dicom_patient).id or None
        return cls(
            origin.file.name, **vars(prediction), version=version,
            patient=patient, frame=origin.frame, time=origin.time,
        )  # fmt: skip


def runs(predictions: Iterable[FilePrediction]) -> Iterator[list[FilePrediction]]:
    """Yield each still image by itself, and each run of a video's frames that have one label."""

    def key(numbered: tuple[int, FilePrediction]) -> tuple[object, ...]:
        # A frame's position in the list, minus its number, changes where another video starts.
        position, each = numbered
        start = position - (each.frame or 0)
        return start, each.label, each.label and each.task

    for _, run in groupby(enumerate(predictions), key):
        yield [each for _, each in run]


def segments(predictions: Iterable[FilePrediction]) -> list[PredictedSegment]:
    return list(map(_segment, runs(each for each in predictions if each.frame is not None)))


def _segment(frames: Sequence[FilePrediction]) -> PredictedSegment:
    first, last = frames[0], frames[-1]
    confidence = rounded_confidence(fmean(e.confidence for e in frames)) if first.label else None
    return PredictedSegment(
        first.path, first.frame or 0, last.frame or 0, first.label, first.label and first.task,
        confidence, first.time, last.time,
    )  # fmt: skip


def name_of(path: str, frame: int | None) -> str:
    return path + f", frame {frame}" * (frame is not None)


def group_of(origin: Origin) -> str:
    """Return what an image shares with others that are like it: its patient, or else its file."""
    patient = patient_of(origin.file, origin.dicom_patient)
    return (patient.folder or patient.id) if patient.id else origin.file.name


def patient_of(file: Input, dicom_patient: str = "") -> Patient:
    """Return the first that is given: by the table, a folder like `patient017`, DICOM or a case."""
    row = next(iter(file.item.annotations), Annotation(0))
    if row.patient:
        return Patient(row.patient)
    folder = PurePosixPath(file.name).parent
    # These are the folders within the source, and the source's own.
    for each in (folder, *folder.parents)[: file.item.name.count("/") + 1]:
        if words.is_id(each.name, words.PATIENTS):
            return Patient(each.name, str(each))
    return Patient(known) if (known := dicom_patient or row.case) else Patient("", str(folder))
