"""Measures the new bank on the new task's held-out images, and gathers what the gate reads."""

from collections.abc import Iterator, Mapping, Sequence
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
from expertbank.bank.routing import noise_region
from expertbank.bank.storage.serialization import load_bank
from expertbank.evaluation import estimate, scoring
from expertbank.evaluation.clinical.answers import Answers
from expertbank.evaluation.clinical.measurement import BASES, MEASUREMENTS, Measurement
from expertbank.evaluation.comparison import Comparison, compare
from expertbank.evaluation.curation.audit import are_suspect
from expertbank.evaluation.scoring import Evaluation
from expertbank.held_out.regression import Regression
from expertbank.reports import plots
from expertbank.settings import CONTINUUM_SIZES
from expertbank.steps.checkout import policy_of
from expertbank.steps.learn.calibrate import ESTIMATE, Calibrated
from expertbank.steps.learn.measure import Split, measure
from expertbank.steps.request import LearnRequest
from expertbank.steps.workspace import Workspace

GATE_INPUT = "assessment.json"
MAPPED_SIZE = 5


@dataclass(frozen=True)
class GateInput:
    """The metrics that the run logs, and the comparison on which the gate decides."""

    metrics: dict[str, float]
    comparison: Comparison
    regression_set: str | None

    @classmethod
    def read(cls, folder: Path) -> Self:
        return records.read(cls, folder / GATE_INPUT)


def evaluate(
    request: LearnRequest,
    parent: Path,
    work: Workspace,
    bank: Path,
    folder: Path,
    calibrated: Calibrated | None = None,
    finished: Path | None = None,
) -> None:
    """Write the figures, the plots and the gate's input into `folder`.

    The gate compares `bank` with its parent. In a backfill, later tasks have joined it since, and
    the figures are those of the `finished` bank.
    """
    progress.announce("Evaluating")
    task, policy = request.task, policy_of(request)
    champion, grown, folded, trials = calibrated or Calibrated.load(task, parent, work, bank)
    regression = Regression.measure(policy, champion, grown)
    comparison, metrics = _compare_with_parent(
        champion, grown.domain_of(task), work, trials, regression
    )
    if finished and finished != bank:
        trials = trials_of(grown := load_bank(finished), task, folded.folds)

    # After a backfill's first task, the parent is not the champion.
    splits, figures = measure(grown, trials, folded, work, None if request.earlier else champion)
    if (on_old_images := regression.measurement) and finished in (None, bank):
        against = None if request.earlier else on_old_images.against
        figures["regression"] = replace(on_old_images, against=against)
    records.write(figures, folder / MEASUREMENTS)
    metrics |= _score_routers(grown, trials, splits, request.settings.seed, folder)
    metrics |= _clinical({split: figures[split] for split in splits}, task)
    metrics[f"val_suspect_labels/{task}"] = _suspect_labels(splits["val"].answers)
    comparison = replace(comparison, rarest=min(figures["val"].classes, key=lambda c: c.groups))
    records.write(GateInput(metrics, comparison, policy.regression_set), folder / GATE_INPUT)


def _compare_with_parent(
    champion: Bank | None,
    domain: Domain,
    work: Workspace,
    trials: Sequence[Trial],
    regression: Regression,
) -> tuple[Comparison, dict[str, float]]:
    """Return what the gate reads, and the metrics that come with it."""
    task = trials[0].task
    effect = records.read(estimate.Estimate, work.features / ESTIMATE)
    losses = estimate.by_task(domain, effect.losses)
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


def _score_routers(
    bank: Bank, trials: Sequence[Trial], splits: Mapping[str, Split], seed: int, folder: Path
) -> dict[str, float]:
    """Write the scores of each router and continuum size, and their plots. Return the metrics."""
    domain, validation = bank.domain_of(task := trials[0].task), splits["val"].outputs
    scores = {name: scoring.score(bank, e.outputs, e.truth, seed) for name, e in splits.items()}
    metrics: dict[str, float] = {f"val_folds/{task}": len(trials)}
    metrics |= chain(_estimated(bank, task), _calibrated(domain))
    for split, score in scores.items():
        records.write(score, folder / f"{split}.json")
        metrics |= _measured(score, split, task)

    split, score = list(scores.items())[-1]
    title = f"{task}, {BASES[split]}"
    plots.accuracy_by_continuum(score, title, folder / "accuracy.png")
    plots.confusion(score, title, folder / "confusion.png")
    plots.reliability(score, title, folder / "calibration.png")
    if len(domain.committees) > 1 and (index := bank.domains.index(domain)) in validation.evidence:
        labels = torch.cat([trial.labels for trial in trials])[validation.domain == index]
        _draw_noise_region(domain, task, Observed(validation.evidence[index], labels), seed, folder)
    return metrics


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


def _clinical(figures: Mapping[str, Measurement], task: str) -> Iterator[tuple[str, float]]:
    for split, each in figures.items():
        yield f"{split}_balanced_accuracy/{task}", each.balanced_accuracy.value or 0.0
    yield (
        f"val_least_recall/{task}",
        min(c.sensitivity.value or 0.0 for c in figures["val"].classes),
    )


def _suspect_labels(answers: Answers) -> int:
    """Count the labels that cross-validation contradicts with another of the task's classes."""
    labels, own = torch.tensor(answers.truth).unique(return_inverse=True)
    return int(are_suspect(torch.tensor(answers.probabilities)[:, labels], own).sum())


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
