"""Chooses the smoother that did best on the validation videos, and reports on them all."""

from itertools import chain
from pathlib import Path

from expertbank import records
from expertbank.bank.experts.smoother import SmootherSpec
from expertbank.reports import timelines, video_tables
from expertbank.steps.request import VideoRequest
from expertbank.steps.video.prepare_videos import PreparedVideos, smoother_names
from expertbank.steps.video.try_smoother import load_trials, load_tuned
from expertbank.steps.workspace import Workspace
from expertbank.video import tuning
from expertbank.video.filters import MovingAverage
from expertbank.video.results import MAIN, RESULTS, Results
from expertbank.video.trials import SmootherTrial, VideoBenchmark

MOST_TIMELINES = 24
NO_SMOOTHING = SmootherSpec("moving-average", {"weight": 1.0})


def choose_smoother(request: VideoRequest, work: Workspace) -> tuple[SmootherSpec, Results]:
    """Return the winner and all results, and write their tables and timelines to the workspace."""
    prepared = PreparedVideos.read(work)
    benchmark, notes = prepared.benchmark(request, work), list(prepared.notes)
    main = benchmark.try_fixed(MAIN, MovingAverage(**NO_SMOOTHING.parameters))
    by_name = {name: load_trials(work, name) for name in smoother_names(request)}

    winner = max(by_name, key=lambda name: by_name[name][-1].result.validation_score)
    chosen, smoother = by_name[winner][-1].result, load_tuned(work, winner)
    if main.result.validation_score > chosen.validation_score + tuning.CLEAR_GAIN:
        chosen, smoother = main.result, NO_SMOOTHING
        notes.append("The main model alone did clearly best in validation, so it stays as it is.")
    elif winner in tuning.FILTERS:
        notes.append(f"A plain filter, {winner}, beat Adaptify in validation, and is what ships.")

    trials = [main, *chain.from_iterable(by_name.values())]
    splits = {"val": benchmark.validation, "test": benchmark.test}
    videos = {split: len(each) for split, each in splits.items()}
    frames = {split: sum(video.labelled for video in each) for split, each in splits.items()}
    results = Results(request.task, chosen.name, [t.result for t in trials], videos, frames, notes)
    records.write(results, work.evaluation / RESULTS)
    video_tables.write(results, work.evaluation)
    rows = [video.row for video in prepared.split("test")]
    _draw_timelines(benchmark, trials, rows, work.evaluation)
    return smoother, results


def _draw_timelines(
    benchmark: VideoBenchmark, trials: list[SmootherTrial], rows: list[int], folder: Path
) -> None:
    names = dict(enumerate(benchmark.classes))
    for index, row in enumerate(rows[:MOST_TIMELINES]):
        tracks = {"truth": benchmark.test[index].truth.tolist()}
        tracks |= {each.result.name: each.labels[index] for each in trials}
        named = {track: list(map(names.get, labels)) for track, labels in tracks.items()}
        file = folder / f"timeline-row-{row}.png"
        timelines.draw(named, benchmark.classes, f"The test video of row {row}", file)
