"""Tries one smoother: trains any auxiliary model, tunes the smoother, and tests it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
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
from expertbank.video.auxiliary import Auxiliary, fit_head
from expertbank.video.frames import Labels
from expertbank.video.trials import SmootherTrial

TRIALS = "trials.json"


def try_smoother(request: VideoRequest, work: Workspace, name: str) -> None:
    """Try the filter called `name`, or else Adaptify with the auxiliary model of that name."""
    bank, prepared = load_bank(work.bank), PreparedVideos.read(work)
    (expert,), settings = bank.experts, request.settings
    if name in tuning.FILTERS:
        spec, grids, title = SmootherSpec(cast(SmootherKind, name), {}), tuning.FILTERS[name], name
        stand_in = spec
    else:
        trained: Sequence[Tensor | AuxiliaryNetwork]
        if name == HEAD:
            trained = _train_heads(expert, work, settings.seed, has_source=prepared.has_source)
        else:
            trained = 2 * [_train_network(name, expert, request, work)]
        kind = tuning.adaptify_kind(settings.adaptify, is_head=name == HEAD)
        stand_in, spec = (SmootherSpec(kind, {}, each) for each in trained)
        grids = tuning.adaptify_grids(settings.adaptify, is_head=name == HEAD)
        title = f"adaptify/{name}"

    progress.announce(f"Tuning {title} on the validation videos")
    benchmark, trials = prepared.benchmark(request, work), []
    to_tune, to_test = (smoothers.build_auxiliary(each, expert) for each in (stand_in, spec))
    if to_tune and to_test:
        alone = (partial(_label_alone, each) for each in (to_tune, to_test))
        trials.append(benchmark.try_labeller(f"auxiliary/{name}", *alone))
    makers = (smoothers.factory(spec, each) for each in (to_tune, to_test))
    trials.append(benchmark.try_smoother(title, grids, *makers))
    save_smoother(replace(spec, parameters=trials[-1].result.parameters), _folder(work, name))
    records.write(trials, _folder(work, name) / TRIALS)


def load_trials(work: Workspace, name: str) -> list[SmootherTrial]:
    """Return the trial of any auxiliary model by itself, and last that of the tuned smoother."""
    return records.read(list[SmootherTrial], _folder(work, name) / TRIALS)


def load_tuned(work: Workspace, name: str) -> SmootherSpec:
    return load_smoother(_folder(work, name))


def _folder(work: Workspace, name: str) -> Path:
    return work.features / f"trial-{records.digest(name)[:12]}"


def _label_alone(auxiliary: Auxiliary, videos: Sequence[tuning.Video]) -> list[Labels]:
    return [auxiliary.as_trained(each.frames).argmax(axis=1) for each in videos]


def _train_heads(expert: Expert, work: Workspace, seed: int, *, has_source: bool) -> list[Tensor]:
    """Return a head to tune on, which has not seen the validation split, and the head to keep."""
    if has_source:
        sets = (training_features.load(work, with_validation=each) for each in (False, True))
        return [fit_head(each, expert.network) for each in sets]
    drawn = expert.draw(training_features.MOST_IMAGES, seed)
    return 2 * [fit_head(TrainingSet.of(drawn.features, drawn.targets), expert.network)]


def _train_network(
    name: str, expert: Expert, request: VideoRequest, work: Workspace
) -> AuxiliaryNetwork:
    """Fine-tune a network with a linear head, as the `finetune` recipe would, and calibrate it."""
    data, settings = Dataset.open(work.dataset), request.settings
    weights = (settings.adaptify.weights or {}).get(name)
    asked = replace(settings.backbone, name=name, weights=weights)
    size = expert.backbone.design.size if expert.backbone else expert.task.scale.size
    job = Finetune().job(replace(settings, backbone=asked), size, len(data.classes), head="linear")
    job = job.without_views(expert.harmful_views)
    key = records.digest([expert.task, job.design, job.schedule, record_backbone(asked), job.seed])
    backbone = train_backbone(
        job, data, Checkpoint(Path(request.checkpoints or work.features), key)
    )

    images, targets = data.examples("val")
    logits = backbone.build().logits(images).double()
    right = one_hot(torch.tensor(targets), len(data.classes)).bool()
    return AuxiliaryNetwork(backbone, *fit_weights(logits[..., None], right, [1.0]))
