"""Tries one smoother: trains any auxiliary model, tunes the smoother, and tests it."""

from dataclasses import replace
from pathlib import Path
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from expertbank import progress, records
from expertbank.bank.calibration.temperatures import fit_weights
from expertbank.bank.experts.expert import Expert
from expertbank.bank.experts.smoother import AuxiliaryNetwork, SmootherKind, SmootherSpec
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.bank.finetuning.checkpoint import Checkpoint
from expertbank.bank.recipes import Finetune, record_backbone
from expertbank.bank.storage.serialization import load_bank, load_smoother, save_smoother
from expertbank.data.dataset import Dataset
from expertbank.settings import HEAD
from expertbank.steps.learn.train import train_backbone
from expertbank.steps.request import VideoRequest
from expertbank.steps.video import training_features
from expertbank.steps.video.prepare_videos import PreparedVideos
from expertbank.steps.workspace import Workspace
from expertbank.video import smoothers, tuning
from expertbank.video.auxiliary import fit_head
from expertbank.video.trials import SmootherTrial

TRIALS = "trials.json"


def try_smoother(request: VideoRequest, work: Workspace, name: str) -> None:
    """Try the filter called `name`, or else Adaptify with the auxiliary model of that name."""
    bank, prepared = load_bank(work.bank), PreparedVideos.read(work)
    (expert,), settings = bank.experts, request.settings
    if name in tuning.FILTERS:
        spec, grids, title = SmootherSpec(cast(SmootherKind, name), {}), tuning.FILTERS[name], name
    else:
        trained: Tensor | AuxiliaryNetwork
        if name == HEAD:
            trained = _train_head(expert, work, settings.seed, has_source=prepared.has_source)
        else:
            trained = _train_network(name, expert, request, work)
        kind = tuning.adaptify_kind(settings.adaptify, is_head=name == HEAD)
        spec, title = SmootherSpec(kind, {}, trained), f"adaptify/{name}"
        grids = tuning.adaptify_grids(settings.adaptify, is_head=name == HEAD)

    progress.announce(f"Tuning {title} on the validation videos")
    benchmark = prepared.benchmark(request, work)
    auxiliary, trials = smoothers.build_auxiliary(spec, expert), []
    if auxiliary:
        alone = benchmark.try_labeller(
            f"auxiliary/{name}",
            lambda videos: [auxiliary.as_trained(each.frames).argmax(axis=1) for each in videos],
        )
        trials.append(alone)
    trials.append(benchmark.try_smoother(title, smoothers.factory(spec, auxiliary), grids))
    save_smoother(replace(spec, parameters=trials[-1].result.parameters), _folder(work, name))
    records.write(trials, _folder(work, name) / TRIALS)


def load_trials(work: Workspace, name: str) -> list[SmootherTrial]:
    """Return the trial of any auxiliary model by itself, and last that of the tuned smoother."""
    return records.read(list[SmootherTrial], _folder(work, name) / TRIALS)


def load_tuned(work: Workspace, name: str) -> SmootherSpec:
    return load_smoother(_folder(work, name))


def _folder(work: Workspace, name: str) -> Path:
    return work.features / f"trial-{records.digest(name)[:12]}"


def _train_head(expert: Expert, work: Workspace, seed: int, *, has_source: bool) -> Tensor:
    if has_source:
        return fit_head(training_features.load(work), expert.network)
    drawn = expert.draw(training_features.MOST_IMAGES, seed)
    return fit_head(TrainingSet.of(drawn.features, drawn.targets), expert.network)


def _train_network(
    name: str, expert: Expert, request: VideoRequest, work: Workspace
) -> AuxiliaryNetwork:
    """Fine-tune a network with a linear head, as the `finetune` recipe would, and calibrate it."""
    data, settings = Dataset.open(work.dataset), request.settings
    weights = (settings.adaptify.weights or {}).get(name)
    asked = replace(settings.backbone, name=name, weights=weights)
    size = expert.backbone.design.size if expert.backbone else expert.task.scale.size
    job = Finetune().job(replace(settings, backbone=asked), size, len(data.classes), head="linear")
    key = records.digest([expert.task, job.design, job.schedule, record_backbone(asked), job.seed])
    backbone = train_backbone(
        job, data, Checkpoint(Path(request.checkpoints or work.features), key)
    )

    images, targets = data.examples("val")
    logits = backbone.build().logits(images).double()
    right = one_hot(torch.tensor(targets), len(data.classes)).bool()
    return AuxiliaryNetwork(backbone, *fit_weights(logits[..., None], right, [1.0]))
