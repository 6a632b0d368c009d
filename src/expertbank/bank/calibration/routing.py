"""Calibrates the routers without any old image.

The new task is represented by its cross-validation, and each old task by features that are drawn
from its class statistics.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import geometric_mean
from typing import NamedTuple

import torch
from torch import Tensor

from expertbank.bank.bank import Bank
from expertbank.bank.calibration.folds import Trial
from expertbank.bank.calibration.temperatures import fit_weights
from expertbank.bank.experts.expert import Expert
from expertbank.bank.prediction import run_all_experts
from expertbank.bank.routing import noise_region
from expertbank.bank.routing.evidence import FullEvidence
from expertbank.bank.routing.noise_region import NoiseRegion
from expertbank.bank.routing.routing import RouterCalibration
from expertbank.pixels import Pixels
from expertbank.settings import CONTINUUM_SIZES

EXPERT_RUNS_PER_SIZE = 5400
"""The number of continua times the experts that run on each, so a large bank takes no longer."""
FEWEST_CONTINUA_PER_TASK = 12
LEAST_REGION_WEIGHT = 0.1
"""A smaller weight becomes 0: it would hardly move an answer, and would make every expert run."""


class Observed(NamedTuple):
    """What a bank's experts made of images of one task, which they had not learned from."""

    evidence: FullEvidence
    targets: Tensor


def observe(
    trials: Sequence[Trial],
    run: Callable[[Bank, Tensor, Sequence[Pixels]], FullEvidence] = run_all_experts,
) -> Observed:
    """Run each trial's bank on its images, by default only as far as routing needs."""
    parts = [run(bank, sample.features, sample.images) for bank, sample in trials]
    return Observed(FullEvidence.join(parts), torch.cat([each.sample.targets for each in trials]))


def calibrate_routing(
    bank: Bank, observed: Mapping[str, Observed], seed: int, *, search: bool = True
) -> Bank:
    """Search for the best noise region, and weigh it against the density, for each continuum size.

    `observed` may name any of the tasks, or none. Without `search`, the region is the paper's.
    """
    if len(bank.experts) == 1 or not (simulation := Simulation(bank, observed, seed)).tasks:
        return bank
    prior, calibration = RouterCalibration(), {}
    density = geometric_mean(_density_weight(bank, expert, observed) for expert in bank.experts)
    ranking = noise_region.candidates() if search else [NoiseRegion()]
    for size in CONTINUUM_SIZES:
        continua, right = simulation.continua(size)
        logits = bank.routing.expert_logits(continua)
        region = noise_region.rank(ranking, logits, right)
        scores = [size * region.scores(logits), continua.continuum_log_likelihoods()]
        both = torch.stack(scores, dim=2)
        (alone,) = fit_weights(both[..., :1], right, [prior.region_alone])
        of_region, of_density = fit_weights(both, right, [prior.region_in_blend, density])
        # Drawn features give the ratio of the two weights, and real images give their scale.
        in_blend = density * of_region / of_density
        in_blend = in_blend if in_blend >= LEAST_REGION_WEIGHT else 0.0
        calibration[size] = RouterCalibration(region, alone, in_blend, density)
    return bank.with_calibration(calibration)


class Simulation:
    """Draws continua, as many from each task that was observed or can have features drawn."""

    def __init__(self, bank: Bank, observed: Mapping[str, Observed], seed: int) -> None:
        self._count, self._holds = _continua_per_task(bank), bank.classes.holds
        every = _observe_drawn(bank, set(bank.tasks) - set(observed), seed) | dict(observed)
        self.tasks = [task for task in bank.tasks if task in every]
        self._evidence = {task: every[task].evidence for task in self.tasks}
        self._labels = {task: bank.labels_of(task, every[task].targets) for task in self.tasks}
        self._generators = {task: bank.expert(task).generator(seed) for task in self.tasks}

    def continua(self, size: int) -> tuple[FullEvidence, Tensor]:
        """Return evidence (G, size, ...), and a mask (G, T) of the right tasks for each continuum.

        A task is right if it holds the labels of all the continuum's images.
        """
        parts, right = zip(*(self.of_task(task, size) for task in self._labels), strict=True)
        return FullEvidence.join(parts), torch.cat(right)

    def of_task(self, task: str, size: int) -> tuple[FullEvidence, Tensor]:
        labels, generator = self._labels[task], self._generators[task]
        images = torch.randint(len(labels), (self._count, size), generator=generator)
        return self._evidence[task][images], self._holds.T[labels[images]].all(dim=1)


def _continua_per_task(bank: Bank) -> int:
    return max(EXPERT_RUNS_PER_SIZE // len(bank.experts) ** 2, FEWEST_CONTINUA_PER_TASK)


def _observe_drawn(bank: Bank, tasks: Collection[str], seed: int) -> dict[str, Observed]:
    count = _continua_per_task(bank)
    samples = {
        task: sample
        for task, expert, recipe in zip(bank.tasks, bank.experts, bank.recipes, strict=True)
        if task in tasks and (sample := recipe.draw_sample(expert, count, seed))
    }
    if not samples:
        return {}
    # A large bank has many small drawn samples, which run far faster as one batch.
    evidence = run_all_experts(bank, torch.cat([each.features for each in samples.values()]))
    return {
        task: Observed(evidence[index * count : (index + 1) * count], sample.targets)
        for index, (task, sample) in enumerate(samples.items())
    }


def _density_weight(bank: Bank, expert: Expert, observed: Mapping[str, Observed]) -> float:
    """Return the density's inverse temperature on one task's real images.

    Drawn features are exactly Gaussian, and would give a weight about three times too high. So an
    old task contributes the value that was fitted when it was learned.
    """
    stored, task = expert.calibration.density_alone_weight, expert.task.name
    if task not in observed:
        return stored
    evidence, targets = observed[task]
    right = bank.classes.holds.T[bank.labels_of(task, targets)]
    return fit_weights(evidence.log_likelihoods[..., None], right, [stored])[0]
