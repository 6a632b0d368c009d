"""Measures the new bank: on the new task's held-out images, and on features drawn for the old."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from expertbank import progress, records
from expertbank.bank.bank import Bank
from expertbank.bank.calibration import routers
from expertbank.bank.calibration.routers import Sample
from expertbank.bank.experts.expert import Expert
from expertbank.bank.routing import noise_region
from expertbank.bank.storage import manifest, serialization
from expertbank.evaluation import scoring
from expertbank.evaluation.comparison import Comparison, compare
from expertbank.evaluation.scoring import Evaluation
from expertbank.held_out.images import Regression
from expertbank.reports import plots
from expertbank.settings import CONTINUUM_SIZES
from expertbank.steps.learn import embed
from expertbank.steps.learn.calibrate import is_unsearched
from expertbank.steps.request import Request
from expertbank.steps.workspace import Workspace

ASSESSMENT = "assessment.json"
DRAWN_FEATURES, ALL_DRAWN_FEATURES = 600, 3000
MAPPED_SIZE = 5


@dataclass(frozen=True)
class Assessment:
    metrics: dict[str, float]
    comparison: Comparison


def evaluate(request: Request, parent: Path, bank: Path, work: Workspace, evaluation: Path) -> None:
    progress.stage("Evaluating")
    grown, seed = serialization.load(bank), request.settings.seed
    expert = grown.expert(request.task)
    samples = {split: embed.held_out(work, split) for split in ("val", "test")}
    scores = {
        split: _score(grown, expert, sample, seed)
        for split, sample in samples.items()
        if len(sample.targets)
    }
    champion = serialization.load(parent) if manifest.holds_bank(parent) else None
    regression = Regression.measure(request.policy.regression_set, champion, grown)
    comparison = replace(
        compare(champion, grown, expert, samples["val"]),
        regression_losses=regression.losses,
        region_is_unsearched=is_unsearched(grown, request.policy),
    )

    metrics = {f"val_skill/{request.task}": comparison.skill or 0.0}
    metrics |= {f"regression_loss/{task}": loss for task, loss in regression.losses.items()}
    metrics |= {f"regression_accuracy/{task}": now for task, now in regression.after.items()}
    for split, score in scores.items():
        records.write(score, evaluation / f"{split}.json")
        metrics |= _measured(score, split, request.task)
    # Drawn features say nothing of what backbones would make of an old task.
    old = [each for each in grown.experts if each is not expert and not each.task.as_published]
    metrics |= _estimated(grown, old, seed)
    metrics |= _calibrated(grown)
    records.write(Assessment(metrics, comparison), evaluation / ASSESSMENT)

    split, score = list(scores.items())[-1]
    title = f"{request.task}, {split} split"
    plots.accuracy_by_continuum(score, title, evaluation / "accuracy.png")
    plots.confusion(score, title, evaluation / "confusion.png")
    plots.reliability(score, title, evaluation / "calibration.png")
    if len(grown.experts) > 1:
        _draw_noise_region(grown, request.task, samples["val"], seed, evaluation)


def _draw_noise_region(bank: Bank, task: str, validation: Sample, seed: int, folder: Path) -> None:
    routing, simulation = bank.routing, routers.Simulation(bank, {task: validation}, seed)
    continua, right = simulation.continua(MAPPED_SIZE)
    chosen = routing.calibration_for(MAPPED_SIZE).region
    alike = [
        each for each in noise_region.candidates() if each.normalisation == chosen.normalisation
    ]
    accuracies = noise_region.accuracies(alike, routing.opinions(continua.logits), right)
    basis = "The new task's" if routing.as_published else "Estimated task"
    plots.region_map(
        {(region.alpha, region.beta): value for region, value in accuracies.items()},
        [chosen],
        f"{basis} accuracy, {MAPPED_SIZE} images",
        folder / "noise-region.png",
    )

    size = CONTINUUM_SIZES[-1]
    region = routing.calibration_for(size).region
    opinions = routing.opinions(simulation.of(task, size)[0].logits[:1])
    experts = (each[0].tolist() for each in opinions.read(region.normalisation)[0])
    ends = list(map(float, region.ends(opinions)))
    by_task = dict(zip(bank.tasks, experts, strict=True))
    plots.logits(by_task, task, ends, region.normalisation, folder / "logits.png")


def _score(bank: Bank, expert: Expert, sample: Sample, seed: int) -> Evaluation:
    classes = [expert.task.classes[target] for target in sample.targets.tolist()]
    return scoring.score(bank, sample.evidence(bank), classes, seed, [expert.task.name])


def _measured(score: Evaluation, split: str, task: str) -> Iterator[tuple[str, float]]:
    yield f"{split}_accuracy/{task}", score.of().accuracy
    yield f"{split}_unknown_rate/{task}", score.unknown_rate
    yield f"{split}_calibration_error/{task}", score.calibration_error or 0.0
    for row in score.accuracies:
        if row.images in (1, MAPPED_SIZE):
            kind = f"{row.router}_{row.images}/{task}"
            yield f"{split}_accuracy_{kind}", row.accuracy
            yield f"{split}_task_accuracy_{kind}", row.task_accuracy


def _estimated(bank: Bank, experts: Sequence[Expert], seed: int) -> Iterator[tuple[str, float]]:
    """Drawn features are kinder than real images, so these figures run high."""
    count = min(DRAWN_FEATURES, ALL_DRAWN_FEATURES // max(len(experts), 1) + 1)
    samples = [routers.drawn_sample(expert, count, seed + 1) for expert in experts]
    if samples:
        evidence = bank.weigh(torch.cat([each.features for each in samples]), alone=True)
        given = bank.routing.decide_alone(evidence).label.split(count)
        for expert, sample, labels in zip(experts, samples, given, strict=True):
            right = labels == sample.labels(bank, expert)
            yield f"estimated_accuracy/{expert.task.name}", float(right.double().mean())


def _calibrated(bank: Bank) -> Iterator[tuple[str, float]]:
    for size, each in bank.routing.calibration.items() if len(bank.experts) > 1 else ():
        yield f"noise_region.alpha_{size}", each.region.alpha
        yield f"noise_region.beta_{size}", each.region.beta
        yield f"noise_region.weight_{size}", each.region_in_blend
        yield f"density.weight_{size}", each.density
