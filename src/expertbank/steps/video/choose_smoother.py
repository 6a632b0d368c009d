"""Chooses among the ways of steadying labels, on validation videos, and reports on them all."""

from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from expertbank import records
from expertbank.bank.experts.smoother import Steadying
from expertbank.bank.storage import manifest, serialization
from expertbank.reports import timelines, video_tables
from expertbank.steps.request import Request
from expertbank.steps.video import prepare_videos
from expertbank.steps.video.prepare_videos import Screening
from expertbank.steps.video.try_smoother import trial_folder
from expertbank.steps.workspace import Workspace
from expertbank.video import tuning
from expertbank.video.filters import MovingAverage
from expertbank.video.results import MAIN, RESULTS, Results
from expertbank.video.trials import Bench, Tried

MOST_TIMELINES = 24
UNSTEADIED = Steadying("moving-average", {"weight": 1.0})


def choose(request: Request, work: Workspace) -> tuple[Steadying, Results]:
    """The results, their tables and the timelines also go to the workspace's evaluation."""
    assert request.adaptation
    screening, classes = Screening.read(work), manifest.tasks(work.bank)[0].classes
    trials = {
        method: records.read(list[Tried], trial_folder(work, method) / "tried.json")
        for method in (*request.adaptation.auxiliaries, *tuning.FILTERS)
    }
    with (
        prepare_videos.videos(work, "val") as validation,
        prepare_videos.videos(work, "test") as test,
    ):
        bench = Bench(validation, test, classes, screening.seconds_per_frame)
        main = _main_alone(bench, request.adaptation.window, request.settings.adaptify.stride)

    winner = max(trials, key=lambda method: trials[method][-1].row.validation_score)
    chosen, notes = trials[winner][-1].row, list(screening.notes)
    steadying = serialization.load_steadying(trial_folder(work, winner))
    if main.row.validation_score > chosen.validation_score + tuning.CLEAR_GAIN:
        chosen, steadying = main.row, UNSTEADIED
        notes.append("The main model alone did clearly best in validation, so it stays as it is.")
    elif winner in tuning.FILTERS:
        notes.append(f"A plain filter, {winner}, beat Adaptify in validation, and is what ships.")

    tried = [main, *chain.from_iterable(trials.values())]
    splits = {"val": validation, "test": test}
    videos = {split: len(each) for split, each in splits.items()}
    frames = {split: sum(video.labelled for video in each) for split, each in splits.items()}
    results = Results(request.task, chosen.name, [t.row for t in tried], videos, frames, notes)
    records.write(results, work.evaluation / RESULTS)
    video_tables.write(results, work.evaluation)
    _draw_timelines(bench, tried, screening.rows["test"], work.evaluation)
    return steadying, results


def _main_alone(bench: Bench, window: int | None, stride: int) -> Tried:
    unchanged = MovingAverage(**UNSTEADIED.parameters)
    main = bench.measure(MAIN, partial(tuning.run, unchanged))
    in_windows = bench.in_windows(unchanged, window, stride)
    return replace(main, row=replace(main.row, window_accuracy=in_windows))


def _draw_timelines(bench: Bench, tried: list[Tried], rows: list[int], folder: Path) -> None:
    names = dict(enumerate(bench.classes))
    for index, row in enumerate(rows[:MOST_TIMELINES]):
        tracks = {"truth": bench.test[index].truth.tolist()}
        tracks |= {each.row.name: each.labels[index] for each in tried}
        named = {track: list(map(names.get, labels)) for track, labels in tracks.items()}
        file = folder / f"timeline-row-{row}.png"
        timelines.draw(named, bench.classes, f"The test video of row {row}", file)
