"""Prints predictions while they are made, and their summary at the end."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import expertbank
from expertbank import percentages
from expertbank.cli.output import video
from expertbank.cli.output.terminal import json_lines, say, table, tell
from expertbank.errors import DataError

if TYPE_CHECKING:
    from expertbank.api.predict import Predictions
    from expertbank.results.files import FilePrediction
    from expertbank.results.patients import PatientPrediction
    from expertbank.results.summary import Summary

ROWS_PER_TABLE = 2000


class Tables:
    """Prints still images in tables of a bounded length, and videos at the end."""

    def __init__(self) -> None:
        self._stills: list[FilePrediction] = []
        self._video_flags: list[str] = []

    def add(self, predictions: Sequence[FilePrediction]) -> None:
        self._stills += (each for each in predictions if each.frame is None)
        self._video_flags += video.flags(predictions)
        if len(self._stills) >= ROWS_PER_TABLE:
            self._flush()

    def finish(self, result: Predictions) -> None:
        self._flush()
        if result.segments:
            video.segments(result.segments)
            say("\n".join([*self._video_flags, ""]))

    def _flush(self) -> None:
        if self._stills:
            rows(self._stills)
            say()
        self._stills = []


def run(options: Mapping[str, Any], as_json: bool) -> int:
    """Run `predict`. With JSON, the summary goes to standard error, so every line is a row."""
    tables, by_patient = Tables(), options.get("by_patient")

    def on_file(predictions: Sequence[FilePrediction]) -> None:
        if as_json and not by_patient:
            json_lines(predictions)
        elif not (by_patient or options.get("csv")):
            tables.add(predictions)

    result = expertbank.predict(**options, on_file=on_file)
    if as_json:
        json_lines(result.patients)
    elif csv := options.get("csv"):
        say(f"The spreadsheet: {csv}")
    elif by_patient:
        _patients(result.patients)
    else:
        tables.finish(result)
    for line in _summary(result.summary) if result.summary.images else ():
        (tell if as_json else say)(line)
    for folder in result.mixed:
        tell(f"warning: {folder} seems to mix tasks. Sort its images, or leave out --continuum.")
    return skipped(result.unreadable, result.passed_over_kinds)


def skipped(unreadable: Mapping[str, str], passed_over: Mapping[str, str]) -> int:
    """Name the files that gave no result, and return the exit code."""
    for kind, count in Counter(passed_over.values()).items():
        tell(f"Files passed over, as they are {kind}: {count:,}")
    for path, reason in unreadable.items():
        tell(f"error: {path} {reason}.")
    return DataError.exit_code if unreadable else 0


def rows(images: Sequence[FilePrediction]) -> None:
    from expertbank.results.files import name_of

    columns = {
        "Path": [name_of(each.path, each.frame) for each in images],
        "Label": [each.label or f"unknown (nearest: {each.nearest})" for each in images],
        **_decisions(images),
        "Domain": ["" if each.unknown else each.domain for each in images],
        "Task": ["" if each.unknown else each.task for each in images],
        "Confidence": ["" if e.unknown else percentages.confidence(e.confidence) for e in images],
        "Next likeliest": ["" if each.unknown else _runner_up(each) for each in images],
    }
    table(list(columns), zip(*columns.values(), strict=True), len(columns) - 2)


def _patients(patients: Sequence[PatientPrediction]) -> None:
    columns = {
        "Patient": [each.patient for each in patients],
        "Label": [each.label or ("unknown" if each.images else "unreadable") for each in patients],
        **_decisions(patients),
        "Images of each class": [_counts(each.labels) for each in patients],
        "Images": [f"{each.images:,}" for each in patients],
        "Unknown": [f"{each.unknown:,}" for each in patients],
    }
    table(list(columns), zip(*columns.values(), strict=True), len(columns) - 2)
    say()


def _decisions(given: Sequence[FilePrediction | PatientPrediction]) -> dict[str, list[str]]:
    """Return the columns of flags and of referrals, unless they would be empty."""
    columns = {
        "Flagged": [", ".join(each.flagged) for each in given],
        "Refer": ["yes" * each.refer for each in given],
    }
    return {name: cells for name, cells in columns.items() if any(cells)}


def _runner_up(prediction: FilePrediction) -> str:
    probability = prediction.probabilities.get(name := prediction.runner_up or "", 0)
    return f"{name} {percentages.confidence(probability)}" if probability >= 0.001 else ""


def _summary(summary: Summary) -> Iterator[str]:
    yield (
        f"Images: {summary.images:,}. Unknown: {summary.unknown:,}. "
        f"Referred to a person: {summary.referred:,}."
    )
    for title, by_domain in (("Classes", summary.classes), ("Flagged", summary.flagged)):
        for domain, counts in by_domain.items():
            yield f"{title} in {domain}: {_counts(counts)}."
    for reason in summary.drift:
        yield f"Sign of drift: {reason}"
    if summary.drift:
        yield "'expertbank drift' shows more."


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{label} {count:,}" for label, count in counts.items())
