"""Measures the new bank: on the new task's held-out images, and on features drawn for the old."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch

from expertbank import progress, records
from expertbank.bank.bank import Bank
from expertbank.bank.calibration.folds import Fold, Trial, trials_of
from expertbank.bank.calibration.routing import Observed, Simulation, observe
from expertbank.bank.prediction import predict
from expertbank.bank.routing import noise_region
from expertbank.bank.storage import manifest
from expertbank.bank.storage.serialization import load_bank
from expertbank.bank.task import Task
from expertbank.evaluation import recall, scoring
from expertbank.evaluation.comparison import Comparison, compare
from expertbank.evaluation.metrics import mean
from expertbank.evaluation.scoring import Evaluation
from expertbank.held_out.regression import Regression
from expertbank.reports import plots
from expertbank.settings import CONTINUUM_SIZES
from expertbank.steps.learn import embed
from expertbank.steps.learn.cross_validate import CrossValidation
from expertbank.steps.request import LearnRequest
from expertbank.steps.workspace import Workspace

GATE_INPUT = "assessment.json"
DRAWN_FEATURES, ALL_DRAWN_FEATURES = 600, 3000
MAPPED_SIZE = 5


@dataclass(frozen=True)
class GateInput:
    """The metrics that the run logs, and the comparison on which the gate decides."""

    metrics: dict[str, float]
    comparison: Comparison

    @classmethod
    def read(cls, folder: Path) -> Self:
        return records.read(cls, folder / GATE_INPUT)


def evaluate(
    request: LearnRequest, parent: Path, work: Workspace, bank: Path, folder: Path
) -> None:
    """Write the figures, the plots and the gate's input into `folder`."""
    progress.announce("Evaluating")
    grown, seed = load_bank(bank), request.settings.seed
    task, folds = grown.expert(request.task).task, CrossValidation(work).folds()
    trials, test = trials_of(grown, task.name, folds), embed.load_test(work)
    validation = observe(trials, scoring.run_networks)
    scores = {"val": _score(grown, task, validation, seed)}
    if len(test.targets):
        tested = observe([Trial(grown, test)], scoring.run_networks)
        scores["test"] = _score(grown, task, tested, seed)
    recalls = _recalls(grown, task, validation, folds)
    records.write(recalls, folder / recall.RECALLS)

    champion = load_bank(parent) if manifest.holds_bank(parent) else None
    regression = Regression.measure(request.policy, champion, grown)
    comparison = regression.add_to(compare(champion, task.name, trials))
    comparison = replace(comparison, rarest=min(recalls, key=lambda each: each.groups))

    metrics = {f"val_skill/{request.task}": comparison.skill or 0.0}
    metrics |= {f"val_folds/{task.name}": len(trials)}
    metrics |= {f"val_least_recall/{task.name}": min(each.value for each in recalls)}
    metrics |= {f"regression_loss/{task}": loss for task, loss in regression.losses.items()}
    metrics |= {f"regression_accuracy/{task}": now for task, now in regression.after.items()}
    for split, score in scores.items():
        records.write(score, folder / f"{split}.json")
        metrics |= _measured(score, split, request.task)
    metrics |= _estimated(grown, request.task, seed)
    metrics |= _calibrated(grown)
    records.write(GateInput(metrics, comparison), folder / GATE_INPUT)

    split, score = list(scores.items())[-1]
    title = f"{task.name}, {'test split' if split == 'test' else 'cross-validation'}"
    plots.accuracy_by_continuum(score, title, folder / "accuracy.png")
    plots.confusion(score, title, folder / "confusion.png")
    plots.reliability(score, title, folder / "calibration.png")
    if len(grown.experts) > 1:
        _draw_noise_region(grown, task.name, validation, seed, folder)


def _draw_noise_region(
    bank: Bank, task: str, validation: Observed, seed: int, folder: Path
) -> None:
    routing, simulation = bank.routing, Simulation(bank, {task: validation}, seed)
    continua, right = simulation.continua(MAPPED_SIZE)
    chosen = routing.calibration_for(MAPPED_SIZE).region
    alike = [
        each for each in noise_region.candidates() if each.normalisation == chosen.normalisation
    ]
    accuracies = noise_region.accuracies(alike, routing.expert_logits(continua), right)
    basis = "Estimated task" if len(simulation.tasks) > 1 else "The new task's"
    plots.region_map(
        {(region.alpha, region.beta): value for region, value in accuracies.items()},
        [chosen],
        f"{basis} accuracy, {MAPPED_SIZE} images",
        folder / "noise-region.png",
    )

    size = CONTINUUM_SIZES[-1]
    region = routing.calibration_for(size).region
    logits = routing.expert_logits(simulation.of_task(task, size)[0][:1])
    experts = (each[0].tolist() for each in logits.normalised(region.normalisation)[0])
    thresholds = list(map(float, region.thresholds(logits)))
    by_task = dict(zip(bank.tasks, experts, strict=True))
    plots.logits(by_task, task, thresholds, region.normalisation, folder / "logits.png")


def _score(bank: Bank, task: Task, observed: Observed, seed: int) -> Evaluation:
    classes = [task.classes[target] for target in observed.targets.tolist()]
    return scoring.score(bank, observed.evidence, classes, seed, [task.name])


def _recalls(
    bank: Bank, task: Task, validation: Observed, folds: Sequence[Fold]
) -> list[recall.Recall]:
    evidence, targets = validation
    right = scoring.predict_alone(bank, evidence).label == bank.labels_of(task.name, targets)
    groups = torch.cat([fold.groups[fold.unseen_by(bank.expert(task.name))] for fold in folds])
    return recall.recalls(task.name, task.classes, targets, right, groups)


def _measured(score: Evaluation, split: str, task: str) -> Iterator[tuple[str, float]]:
    yield f"{split}_accuracy/{task}", score.of().accuracy
    yield f"{split}_unknown_rate/{task}", score.unknown_rate
    yield f"{split}_calibration_error/{task}", score.calibration_error or 0.0
    for row in score.accuracies:
        if row.images in (1, MAPPED_SIZE):
            kind = f"{row.router}_{row.images}/{task}"
            yield f"{split}_accuracy_{kind}", row.accuracy
            yield f"{split}_task_accuracy_{kind}", row.task_accuracy


def _estimated(bank: Bank, new_task: str, seed: int) -> Iterator[tuple[str, float]]:
    """Estimate the old tasks' accuracy. Drawn features are easier than images, so it runs high."""
    count = min(DRAWN_FEATURES, ALL_DRAWN_FEATURES // max(len(bank.tasks) - 1, 1) + 1)
    samples = {
        task: sample
        for task, expert, recipe in zip(bank.tasks, bank.experts, bank.recipes, strict=True)
        if task != new_task and (sample := recipe.draw_sample(expert, count, seed + 1))
    }
    if samples:
        features = torch.cat([sample.features for sample in samples.values()])
        predicted = predict(bank, features=features).label.split(count)
        for (task, sample), labels in zip(samples.items(), predicted, strict=True):
            yield f"estimated_accuracy/{task}", mean(labels == bank.labels_of(task, sample.targets))


def _calibrated(bank: Bank) -> Iterator[tuple[str, float]]:
    for size, each in bank.routing.calibration.items() if len(bank.experts) > 1 else ():
        yield f"noise_region.alpha_{size}", each.region.alpha
        yield f"noise_region.beta_{size}", each.region.beta
        yield f"noise_region.weight_{size}", each.region_in_blend
        yield f"density.weight_{size}", each.density
