"""Tries one way of steadying labels: trains any auxiliary model, tunes, and tests."""

from dataclasses import replace
from pathlib import Path
from typing import cast

import torch
from torch.nn.functional import one_hot

from expertbank import progress, records
from expertbank.bank.bank import Bank
from expertbank.bank.calibration import routers
from expertbank.bank.experts.smoother import Method, Steadying
from expertbank.bank.finetuning.backbone import Design
from expertbank.bank.finetuning.checkpoint import Checkpoint
from expertbank.bank.storage import serialization
from expertbank.data.dataset import Dataset
from expertbank.settings import HEAD
from expertbank.steps.request import Request
from expertbank.steps.video import prepare_videos
from expertbank.steps.video.prepare_videos import Screening
from expertbank.steps.workspace import Workspace
from expertbank.video import auxiliary, smoothers, tuning
from expertbank.video.trials import Bench

HEAD_EXAMPLES = 6000


def adaptify(request: Request, work: Workspace, method: str) -> None:
    """`method` is a filter, or an auxiliary model for Adaptify."""
    assert request.adaptation
    bank, screening = serialization.load(work.bank), Screening.read(work)
    expert, asked = bank.experts[0], request.settings.adaptify
    if method in tuning.FILTERS:
        name, choice, grids = method, Steadying(cast(Method, method), {}), tuning.FILTERS[method]
    else:
        name, grids = f"adaptify/{method}", tuning.adaptify_grids(asked, is_head=method == HEAD)
        data = Dataset.open(work.dataset) if screening.has_source else None
        if method == HEAD:
            choice = _head(bank, data, request.settings.seed)
        else:
            assert data, "Screening refuses a network without the task's data."
            choice = _network(method, request, bank, data, work)

    progress.stage(f"Tuning {name} on the validation videos")
    make = smoothers.factory(choice, expert)
    with (
        prepare_videos.videos(work, "val") as validation,
        prepare_videos.videos(work, "test") as test,
    ):
        bench = Bench(validation, test, expert.task.classes, screening.seconds_per_frame)
        best, attempts = tuning.tune(make, grids, validation)
        smoother, window = make(best.parameters), request.adaptation.window
        tuned = bench.tested(name, best.score, lambda videos: tuning.run(smoother, videos))
        in_windows = bench.in_windows(smoother, window, asked.stride)
        row = replace(
            tuned.row, parameters=best.parameters, attempts=attempts, window_accuracy=in_windows
        )
        tried = [replace(tuned, row=row)]
        if choice.method == "adaptify":
            alone = smoothers.auxiliary(choice, expert)
            tried.insert(
                0,
                bench.measure(
                    f"auxiliary/{method}", lambda videos: [alone.label(v.frames) for v in videos]
                ),
            )

    folder = trial_folder(work, method)
    serialization.save_steadying(
        replace(choice, parameters=choice.parameters | best.parameters), folder
    )
    records.write(tried, folder / "tried.json")


def trial_folder(work: Workspace, method: str) -> Path:
    return work.features / f"trial-{records.digest(method)[:12]}"


def _head(bank: Bank, data: Dataset | None, seed: int) -> Steadying:
    expert = bank.experts[0]
    if data is None:
        sample = routers.drawn_sample(expert, HEAD_EXAMPLES, seed)
    else:
        rows = data.split("train").sample(frac=1, random_state=seed)
        rows = rows.groupby("label").head(HEAD_EXAMPLES // len(data.classes))
        images = progress.track(data.pixels(rows), "Features for the head", len(rows))
        features = bank.trunk.embed(images, len(rows), expert.task.scale.size)
        sample = routers.Sample(features, torch.tensor(data.targets(rows)))
    head = auxiliary.fit_head(sample.features, sample.targets, expert.network)
    return Steadying("adaptify", {}, head=head)


def _network(name: str, request: Request, bank: Bank, data: Dataset, work: Workspace) -> Steadying:
    from expertbank.steps.fine_tune import fine_tune

    expert, settings = bank.experts[0], request.settings
    size = (
        settings.backbone.size
        or (expert.backbone.design if expert.backbone else expert.task.scale).size
    )
    design = Design(name, size, len(data.classes), "linear")
    asked = replace(
        settings.backbone, name=name, weights=(settings.adaptify.weights or {}).get(name)
    )
    key = records.digest([expert.task, design, asked.recorded(), settings.seed])
    checkpoint = Checkpoint(Path(request.checkpoints or work.features), key)
    network = fine_tune(
        design, asked.weights, asked.schedule("finetune"), data, settings.seed, checkpoint
    )

    rows = data.split("val")
    logits = network.build().logits(data.pixels(rows)).double()
    right = one_hot(torch.tensor(data.targets(rows)), design.classes).bool()
    (sharpness,) = routers.fit_weights(logits[..., None], right, [1.0])
    return Steadying("adaptify", {smoothers.SHARPNESS: sharpness}, network=network)
