"""The smoothers on all lung ultrasound clips, by cross-validation over patients.

Features are computed once. Each fold's expert and head are then trained as `learn` and `adaptify`
train them, on the other folds' patients. The fold's clips are joined at random into videos, and
every smoother runs with the parameters from which its tuning starts.
"""

import csv
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import batched, groupby, product
from pathlib import Path

import harness
import intervals
import numpy as np
import pandas as pd
import scanners
import torch
from PIL import Image, ImageFilter
from tabulate import tabulate

from expertbank.bank.calibration.expert import calibrate_expert
from expertbank.bank.calibration.folds import Fold
from expertbank.bank.experts.expert import Expert, Sample
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.bank.input_size import InputSize
from expertbank.bank.task import Task
from expertbank.bank.trunk.trunk import Trunk
from expertbank.data.dataset import Dataset
from expertbank.data.decoding import media
from expertbank.data.examples import Examples, deal_folds
from expertbank.data.layouts.listing import Selection
from expertbank.evaluation.metrics import expected_calibration_error, reliability
from expertbank.settings import SCAN_TRUNK, AdaptifySettings, Settings
from expertbank.steps.learn.embed import training_set
from expertbank.video import metrics, tuning
from expertbank.video.adaptify import Adaptify, SoftAdaptify
from expertbank.video.auxiliary import LinearAuxiliary, fit_head
from expertbank.video.filters import ForwardFilter, MovingAverage
from expertbank.video.frames import Frames, Smoother

LUNGS = harness.data_folder() / "lung-ultrasound"
SIZE, FOLDS, REPEATS, CLIPS_PER_VIDEO = 224, 5, 3, 5
BURST, BURST_EVERY = 8, 40
BURSTS = [
    lambda image: image.filter(ImageFilter.GaussianBlur(4)),
    scanners.on_values(lambda values: 0.45 * values**1.5),
]
OURS, MAIN = "Adaptify with the head", "The main model"
HMMS = list(product((0.3, 0.1, 0.03, 1e-2, 1e-3, 1e-4, 1e-5), (1, 0.7, 0.5)))


@dataclass(frozen=True, eq=False)
class Clip:
    label: str
    patient: str
    features: dict[str, torch.Tensor]
    """By condition: clean, or with bursts."""


def read_clips(trunk: Trunk) -> Iterator[Clip]:
    with open(LUNGS / "labels.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    for path, of_video in groupby(rows, lambda row: row["path"]):
        video = [frame.pixels() for frame in media.read_file(LUNGS / path)]
        for row in of_video:
            frames = video[int(row["first_frame"]) : int(row["last_frame"]) + 1]
            clean = trunk.embed(frames, len(frames), SIZE)
            hit = [n for n in range(len(frames)) if n % BURST_EVERY >= BURST_EVERY - BURST]
            changed = (
                BURSTS[n // BURST_EVERY % 2](Image.fromarray(frames[n].squeeze())) for n in hit
            )
            bursts = clean.clone()
            bursts[hit] = trunk.embed(map(np.atleast_3d, changed), len(hit), SIZE)
            yield Clip(row["label"], row["patient"], {"Clean": clean, "With bursts": bursts})


def train(task: Task, every: TrainingSet, rows: pd.DataFrame, trunk: Trunk, seed: int) -> Expert:
    """Train an expert on some `rows` of the set, and calibrate it by folds within them."""
    fold_of = torch.full_like(every.targets, -1)
    fold_of[rows.index.tolist()] = torch.tensor(deal_folds(rows, FOLDS, seed))
    training, sample, folds = every.where(fold_of >= 0), Sample(every.features, every.targets), []
    for own in (fold_of == number for number in range(FOLDS)):
        stand_in, is_view = Expert.fit(task, training.where(~own)), every.is_view[own]
        folds.append(Fold(stand_in, sample[own], every.groups[own], is_view, ~is_view))
    return calibrate_expert(Expert.fit(task, training), folds, trunk.first_deep_feature)


def smoothers(head: LinearAuxiliary) -> dict[str, Callable[[], Smoother]]:
    def start(grids: list[tuning.Grid]) -> dict[str, float]:
        return {name: values[0] for grid in grids for name, values in grid.items()}

    ours = start(tuning.adaptify_grids(AdaptifySettings(), is_head=True))
    hard = {"buffer": 1, "alpha": 1, "beta": 2, "learning_rate": 3, "momentum": 0, "guard": 12}
    return {
        MAIN: partial(MovingAverage, 1),
        OURS: partial(SoftAdaptify, head, **ours),
        "Adaptify that learns its own labels": partial(Adaptify, head, **hard),
        "Moving average": partial(MovingAverage, **start(tuning.FILTERS["moving-average"])),
        "HMM": partial(ForwardFilter, **start(tuning.FILTERS["hmm"])),
    } | {f"HMM {setting}": partial(ForwardFilter, *setting) for setting in HMMS}


def tally(clips: list[Clip], expert: Expert, head: LinearAuxiliary) -> Iterator[dict[str, object]]:
    """Join the clips into one video, and yield each smoother's counts for each clip."""
    targets = [expert.task.classes.index(clip.label) for clip in clips]
    lengths, videos = [len(clip.features["Clean"]) for clip in clips], {}
    for condition in clips[0].features:
        features = torch.cat([clip.features[condition] for clip in clips])
        videos[condition] = Frames(expert.probabilities(features).numpy(), features)
    for (condition, frames), (name, make) in product(videos.items(), smoothers(head).items()):
        labels, truth = make().label(frames), np.repeat(targets, lengths)
        for clip, stop, length in zip(clips, np.cumsum(lengths), lengths, strict=True):
            own, with_last = slice(stop - length, stop), slice(max(stop - length - 1, 0), stop)
            waits = metrics.delays(labels[with_last], truth[with_last])
            yield {
                "condition": condition, "method": name, "patient": clip.patient, "frames": length,
                "right": (labels[own] == truth[own]).sum(),
                "changes": metrics.changes(labels[with_last], truth[with_last]),
                "true": len(waits), "missed": waits.count(None), "delay": sum(filter(None, waits)),
            }  # fmt: skip


def show(condition: str, counts: pd.DataFrame) -> None:
    by_patient = counts.groupby(["method", "patient"], sort=True).sum(numeric_only=True)
    weights = intervals.patient_weights(sorted(set(counts.patient)))
    sums = {name: weights @ by_patient.loc[name] for name in dict.fromkeys(counts.method)}
    accuracy = {name: 100 * (each.right / each.frames).to_numpy() for name, each in sums.items()}
    delay = {name: (s.delay / (s.true - s.missed))[0] for name, s in sums.items()}
    swept = [f"HMM {setting}" for setting in HMMS]
    nearest = sorted(swept, key=lambda name: abs(delay[name] - delay[OURS]))[:3]
    matched = max(nearest, key=lambda name: accuracy[name][0])
    rows = [
        [
            name, intervals.shown(accuracy[name]), intervals.shown(accuracy[OURS] - accuracy[name]),
            1000 * (s.changes / s.frames)[0], delay[name], 100 * (1 - s.missed / s.true)[0],
        ]
        for name, s in sums.items()
        if name == matched or name not in swept
    ]  # fmt: skip
    true = 1000 * (sums[MAIN].true / sums[MAIN].frames)[0]
    header = [condition, "Accuracy", "Our lead", f"Changes ({true:.1f} true)", "Delay", "Found"]
    print(tabulate(rows, header, "github", ".1f"), end="\n\n")


def main(folder: Path) -> None:
    trunk = Trunk.pretrained(SCAN_TRUNK, None, "int8")
    data = Dataset.ingest(str(LUNGS), Selection(), Settings(), folder)
    examples, clips = Examples.of(data, Settings(), data.images), list(read_clips(trunk))
    # Joined test videos would link their patients, so here a group is one patient.
    examples.rows["group"] = examples.rows.patient
    every = training_set(examples, trunk.embed(examples, len(examples), SIZE))
    task, counts, confidence, right = (
        Task("lungs", data.classes, "", InputSize(SIZE, SIZE), {}),
        [],
        [],
        [],
    )
    for seed in range(REPEATS):
        random, rows = np.random.default_rng(seed), examples.rows
        patients = random.permutation(sorted(set(rows.patient)))
        fold_of = {patient: place % FOLDS for place, patient in enumerate(patients)}
        for number in range(FOLDS):
            learned = torch.tensor(rows.patient.map(fold_of).to_numpy() != number)
            expert = train(task, every, rows[learned.numpy()], trunk, seed)
            head = LinearAuxiliary(fit_head(every.where(learned), expert.network), expert.network)
            held_out = [clip for clip in clips if fold_of[clip.patient] == number]
            for video in batched(random.permutation(held_out), CLIPS_PER_VIDEO):
                counts += tally(video, expert, head)
            stills = ~learned & ~every.is_view
            best, labels = expert.probabilities(every.features[stills]).max(dim=1)
            confidence.append(best)
            right.append(labels == every.targets[stills])
    for condition, of_condition in pd.DataFrame(counts).groupby("condition"):
        show(condition, of_condition)
    error = expected_calibration_error(reliability(torch.cat(confidence), torch.cat(right)))
    print(f"The main model's calibration error on single frames: {error:.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
