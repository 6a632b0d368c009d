"""The command `predict`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Unpack

from expertbank import progress
from expertbank.api import unlabelled
from expertbank.api.unlabelled import Files, Paths, PredictOptions
from expertbank.errors import UsageError
from expertbank.inference.predicting import FilePredictor, restrict
from expertbank.reports import segments as segment_files
from expertbank.reports import tables
from expertbank.reports.segments import PredictedSegment
from expertbank.results import files as file_results
from expertbank.results import spreadsheets
from expertbank.results.files import FilePrediction, Patient, patient_of
from expertbank.results.patients import PatientPrediction, Patients
from expertbank.results.summary import Summary, Tally
from expertbank.settings import Router

TASK_WARNING = (
    "warning: With --task, other tasks' classes are never flagged, and the thresholds were not "
    "tuned for these probabilities."
)
UNNAMED_WARNING = (
    "warning: No patient is named for {files:,} of the files, so each of their folders counts as "
    "one patient. A table with a patient column can name them."
)


class Predictions(list[FilePrediction]):
    """A prediction for each image and frame, in the order of the paths, and what was left out."""

    unreadable: dict[str, str]
    """Why each of these paths could not be read."""
    passed_over: list[str]
    """Files that were found in a folder and are not scans."""
    passed_over_kinds: dict[str, str]
    """What each of those is."""
    mixed: list[str]
    """Folders that were passed as a continuum, and seem to hold several tasks."""
    segments: list[PredictedSegment]
    """The videos' runs of one label."""
    patients: list[PatientPrediction]
    """With `by_patient`, one row for each patient."""
    summary: Summary


def predict(
    paths: Paths,
    *,
    continuum: bool = False,
    task: str | None = None,
    router: Router = "blend",
    per_frame: bool = False,
    by_patient: bool = False,
    csv: Path | str | None = None,
    segments: Path | str | None = None,
    timeline: Path | str | None = None,
    on_file: Callable[[Sequence[FilePrediction]], None] | None = None,
    **options: Unpack[PredictOptions],
) -> Predictions:
    """Label images, videos and all that folders hold, at any depth, and the files that tables name.

    With `continuum`, the images of one folder are taken to belong to one task. `task` says what all
    the images are known to be. Videos are smoothed, unless `per_frame`, for each task that
    `adaptify` has seen. `csv` names a spreadsheet to write, and `segments` and `timeline` a CSV
    file and a picture of the videos.

    `on_file` gets each file's predictions as soon as they are made. The result then keeps none of
    them, so that memory does not grow with the number of images.
    """
    segment_files.require_writable(segments, timeline)
    if csv:
        tables.require_place(csv, ".csv")
        tables.require_unedited(csv)
    result, patients, unnamed = Predictions(), Patients(), 0
    result.segments = []
    with unlabelled.opened(paths, **options) as files:
        if task and files.bank.domain_of(task).thresholds:
            progress.announce(TASK_WARNING)
        predictor = FilePredictor(restrict(files.bank, router, task), router, per_frame)
        tally = Tally(files.bank)
        of_images = None if by_patient or not csv else Path(csv)
        for patient, predictions in _by_file(files, predictor, tally, continuum, of_images):
            (on_file or result.extend)(predictions)
            result.segments += file_results.segments(predictions)
            if by_patient:
                patients.add(patient, predictions)
                unnamed += not patient.id
    if unnamed:
        progress.announce(UNNAMED_WARNING.format(files=unnamed))
    for file in files.skipped.files if by_patient else ():
        patients.add_unreadable(patient_of(file))
    result.patients, result.summary = patients.rows(files.version), tally.summary()
    result.mixed, result.unreadable = list(map(str, predictor.mixed)), files.skipped.unreadable
    result.passed_over_kinds = files.skipped.passed_over
    result.passed_over = sorted(result.passed_over_kinds)

    if of_images:
        files.advise_on_learning()
    elif csv:
        if not tally.images:
            files.skipped.refuse()
        spreadsheets.write_patients(Path(csv), predictor.bank.labels, result.patients)
    if (segments or timeline) and not result.segments and not result.unreadable:
        raise UsageError(f"There is no video in {', '.join(files.names)}, to write segments of.")
    if segments:
        segment_files.write(result.segments, Path(segments))
    if timeline:
        segment_files.draw(result.segments, Path(timeline))
    return result


def _by_file(
    files: Files, predictor: FilePredictor, tally: Tally, continuum: bool, csv: Path | None
) -> Iterator[tuple[Patient, list[FilePrediction]]]:
    """Yield each file's patient and predictions, once they are counted and in any spreadsheet."""
    batches = tally.sampled(files.batches(predictor.bank, continuum=continuum))
    with (
        spreadsheets.of_images(csv, predictor.bank.labels, files.columns)
        if csv
        else nullcontext() as add
    ):
        for answers in predictor.by_file(batches, files.skipped):
            predictions = [FilePrediction.of(answer, files.version) for answer in answers]
            tally.add(predictions)
            origin = answers[0].origin
            if add:
                add(predictions, origin.file.item.annotations)
            yield patient_of(origin.file, origin.dicom_patient), predictions
        if csv and not tally.images:  # An empty spreadsheet must not take the place of a good one.
            files.skipped.refuse()
