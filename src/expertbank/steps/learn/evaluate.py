"""Measures the new bank on the new task's held-out images, and gathers what the gate reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self

import torch

from expertbank import progress, records
from expertbank.bank.bank import Bank
from expertbank.bank.calibration.folds import Trial, trials_of
from expertbank.bank.calibration.simulation import Observed, Simulation
from expertbank.bank.domains.domain import Domain
from expertbank.bank.experts.expert import Sample
from expertbank.bank.routing import noise_region
from expertbank.bank.storage import manifest
from expertbank.bank.storage.serialization import load_bank
from expertbank.evaluation import estimate, recall, scoring
from expertbank.evaluation.comparison import Comparison, compare
from expertbank.evaluation.outputs import Outputs
from expertbank.evaluation.scoring import Evaluation
from expertbank.evaluation.truth import Truth
from expertbank.held_out.regression import Regression
from expertbank.reports import plots
from expertbank.settings import CONTINUUM_SIZES
from expertbank.steps.learn import embed
from expertbank.steps.learn.calibrate import ESTIMATE
from expertbank.steps.learn.cross_validate import CrossValidation
from expertbank.steps.request import LearnRequest
from expertbank.steps.workspace import Workspace

GATE_INPUT = "assessment.json"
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
    request: LearnRequest,
    parent: Path,
    work: Workspace,
    bank: Path,
    folder: Path,
    trials: Sequence[Trial] = (),
    finished: Path | None = None,
) -> None:
    """Write the figures, the plots and the gate's input into `folder`.

    The gate compares `bank` with its parent. In a backfill, later tasks have joined it since, and
    the figures are those of the `finished` bank.
    """
    progress.announce("Evaluating")
    grown, task = load_bank(bank), request.task
    trials = trials or trials_of(grown, task, CrossValidation(work).folds())
    comparison, metrics = _compare_with_parent(request, parent, work, grown, trials)
    if finished and finished != bank:
        trials = trials_of(grown := load_bank(finished), task, CrossValidation(work).folds())
    recalls, measured = _measure(
        grown, trials, embed.load_test(work), request.settings.seed, folder
    )
    comparison = replace(comparison, rarest=min(recalls, key=lambda each: each.groups))
    records.write(GateInput(metrics | measured, comparison), folder / GATE_INPUT)


def _compare_with_parent(
    request: LearnRequest, parent: Path, work: Workspace, grown: Bank, trials: Sequence[Trial]
) -> tuple[Comparison, dict[str, float]]:
    """Return what the gate reads, and the metrics that come with it."""
    task, champion = request.task, load_bank(parent) if manifest.holds_bank(parent) else None
    regression = Regression.measure(request.policy, champion, grown)
    effect = records.read(estimate.Estimate, work.features / ESTIMATE)
    losses = estimate.by_task(grown.domain_of(task), effect.losses)
    losses.pop(task, None)
    comparison = replace(
        regression.add_to(compare(champion, trials)),
        estimated_losses=losses,
        loss_on_known_classes=effect.on_known_classes,
        shortfall=effect.shortfall,
    )
    metrics = {} if comparison.skill is None else {f"val_skill/{task}": comparison.skill}
    metrics |= {f"regression_loss/{old}": loss.value for old, loss in regression.losses.items()}
    metrics |= {f"regression_accuracy/{old}": now for old, now in regression.after.items()}
    metrics |= {f"estimated_loss/{old}": loss for old, loss in losses.items()}
    return comparison, metrics


def _measure(
    bank: Bank, trials: Sequence[Trial], test: Sample, seed: int, folder: Path
) -> tuple[list[recall.Recall], dict[str, float]]:
    """Write the trials' task's scores and plots, and return its recalls and its metrics."""
    domain = bank.domain_of(task := trials[0].task)
    validation = Outputs.join(
        [Outputs.of(t.bank, t.sample.features, t.sample.images) for t in trials]
    )
    truth = Truth.of_task(bank, task, torch.cat([trial.sample.targets for trial in trials]))
    scores = {"val": scoring.score(bank, validation, truth, seed)}
    if len(test.targets):
        tested = Outputs.of(bank, test.features, test.images)
        scores["test"] = scoring.score(bank, tested, Truth.of_task(bank, task, test.targets), seed)
    recalls = _recalls(bank, trials, validation.predict_alone(bank).label == truth.labels)
    records.write(recalls, folder / recall.RECALLS)

    metrics = {f"val_least_recall/{task}": min(each.value for each in recalls)}
    metrics |= {f"val_folds/{task}": len(trials)}
    metrics |= chain(_estimated(bank, task), _calibrated(domain))
    for split, score in scores.items():
        records.write(score, folder / f"{split}.json")
        metrics |= _measured(score, split, task)

    split, score = list(scores.items())[-1]
    title = f"{task}, {'test split' if split == 'test' else 'cross-validation'}"
    plots.accuracy_by_continuum(score, title, folder / "accuracy.png")
    plots.confusion(score, title, folder / "confusion.png")
    plots.reliability(score, title, folder / "calibration.png")
    if len(domain.committees) > 1 and (index := bank.domains.index(domain)) in validation.evidence:
        labels = torch.cat([trial.labels for trial in trials])[validation.domain == index]
        _draw_noise_region(domain, task, Observed(validation.evidence[index], labels), seed, folder)
    return recalls, metrics


def _draw_noise_region(
    domain: Domain, task: str, validation: Observed, seed: int, folder: Path
) -> None:
    routing, simulation = domain.routing, Simulation(domain, {task: validation}, seed)
    continua, right = simulation.continua(MAPPED_SIZE)
    chosen = routing.calibration_for(MAPPED_SIZE).region
    alike = noise_region.candidates([chosen.normalisation])
    accuracies = noise_region.accuracies(alike, routing.expert_logits(continua), right)
    basis = "Simulated task" if simulation.drawn else "The new task's"
    plots.region_map(
        {(region.alpha, region.beta): value for region, value in accuracies.items()},
        [chosen],
        f"{basis} accuracy, {MAPPED_SIZE} images",
        folder / "noise-region.png",
    )

    size = CONTINUUM_SIZES[-1]
    region = routing.calibration_for(size).region
    logits = routing.expert_logits(simulation.continua(size, real_only=True)[0][:1])
    experts = (each[0].tolist() for each in logits.normalised(region.normalisation)[0])
    thresholds = list(map(float, region.thresholds(logits)))
    names = [task if task in each.tasks else each.tasks[0] for each in domain.committees]
    by_task = dict(zip(names, experts, strict=True))
    plots.logits(by_task, task, thresholds, region.normalisation, folder / "logits.png")


def _recalls(bank: Bank, trials: Sequence[Trial], right: torch.Tensor) -> list[recall.Recall]:
    task = bank.expert(trials[0].task).task
    targets = torch.cat([trial.sample.targets for trial in trials])
    groups = torch.cat([trial.groups for trial in trials])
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


def _estimated(bank: Bank, new_task: str) -> Iterator[tuple[str, float]]:
    for domain in bank.domains:
        for task, accuracy in estimate.by_task(domain, domain.recalls).items():
            if task != new_task:
                yield f"estimated_accuracy/{task}", accuracy


def _calibrated(domain: Domain) -> Iterator[tuple[str, float]]:
    for size, each in domain.calibration.items():
        yield f"noise_region.alpha_{size}", each.region.alpha
        yield f"noise_region.beta_{size}", each.region.beta
        yield f"noise_region.weight_{size}", each.region_in_blend
        yield f"density.weight_{size}", each.weights("blend")[1]
