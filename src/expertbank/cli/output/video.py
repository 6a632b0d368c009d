"""Prints a video's segments, and what `adaptify` found."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from expertbank import percentages
from expertbank.cli.output.terminal import say, table
from expertbank.cli.output.versions import VERDICTS

if TYPE_CHECKING:
    from expertbank.api.adaptify import Adapted
    from expertbank.reports.segments import PredictedSegment
    from expertbank.results.files import FilePrediction
    from expertbank.video.metrics import Figure

COLUMNS = {
    "Accuracy": ("accuracy", 100),
    "Balanced": ("balanced_accuracy", 100),
    "Changes": ("changes", 1),
    "Edit": ("edit_score", 100),
    "F1@50": ("f1_50", 100),
    "Delay": ("delay", 1),
}
WITH_INTERVAL = ("accuracy", "changes")


def segments(found: list[PredictedSegment]) -> None:
    rows = (
        [
            each.path,
            f"{each.first_frame}-{each.last_frame}",
            "" if each.first_time is None else f"{each.first_time:.2f} s",
            each.label or "unknown",
            each.task or "",
            "" if each.confidence is None else percentages.confidence(each.confidence),
        ]
        for each in found
    )
    table(["Video", "Frames", "From", "Label", "Task", "Confidence"], rows, text_columns=5)


def flags(predictions: Sequence[FilePrediction]) -> Iterator[str]:
    """Say in how many frames of each video a class was flagged, and how many were referred."""
    counts: Counter[tuple[str, str]] = Counter()
    for each in (each for each in predictions if each.frame is not None):
        marks = [*(f"flagged as {name}" for name in each.flagged), *["referred"] * each.refer]
        counts.update((each.path, mark) for mark in marks)
    for (path, mark), count in counts.items():
        yield f"Frames of {path} that are {mark}: {count:,}"


def figures(result: Adapted) -> None:
    true = result.rows[0].test.overall["true_changes"].value
    say(
        f"{result.task}, on {result.videos['test']} test videos with {result.frames['test']:,} "
        f"labelled frames and {true:.1f} true changes in 1,000:\n"
    )
    windows = any(row.window_accuracy is not None for row in result.rows)
    rows = (
        [
            row.name + " *" * (row.name == result.chosen),
            *(
                _cell(row.test.overall.get(key), factor, key in WITH_INTERVAL)
                for key, factor in COLUMNS.values()
            ),
            f"{row.frames_per_second:.0f}",
            *(
                ["" if row.window_accuracy is None else f"{100 * row.window_accuracy:.1f}"]
                * windows
            ),
        ]
        for row in result.rows
    )
    table(["Method", *COLUMNS, "Frames/s", *(["In windows"] * windows)], rows)
    say("\nFigures are in per cent, but for changes (in 1,000 frames) and delay (in frames).")
    if result.rows[0].test.overall["accuracy"].low is None:
        say("There are no intervals, as the test videos are one patient's, or share patients.")
    else:
        say("Brackets hold 95% intervals.")
    say("Edit and F1@50 say how well the runs of one label match the true ones. 100 is perfect.")
    parameters = ", ".join(f"{k} {v:g}" for k, v in result.row(result.chosen).parameters.items())
    say(f"* Chosen on {result.videos['val']} validation videos: {parameters}")


def adapted(result: Adapted) -> None:
    figures(result)
    say(f"\nVersion {result.version} {VERDICTS[result.verdict].format(version=result.version)}")
    for note in result.notes:
        say(f"  {note}")
    say(f"All figures, and the timelines: {result.report}")


def _cell(figure: Figure | None, factor: int, with_interval: bool) -> str:
    if figure is None:
        return ""
    text = f"{factor * figure.value:.1f}"
    if with_interval and figure.low is not None and figure.high is not None:
        text += f" ({factor * figure.low:.0f}-{factor * figure.high:.0f})"
    return text
