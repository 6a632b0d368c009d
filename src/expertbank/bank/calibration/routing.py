"""Calibrates the routers without any old image.

The new task is represented by its validation split, and each old task by features that are drawn
from its class statistics.
"""

from collections.abc import Mapping
from itertools import accumulate, pairwise
from statistics import geometric_mean

import torch
from torch import Tensor

from expertbank.bank.bank import Bank
from expertbank.bank.calibration.temperatures import fit_weights
from expertbank.bank.experts.expert import Expert, Sample
from expertbank.bank.prediction import run_all_experts
from expertbank.bank.routing import noise_region
from expertbank.bank.routing.evidence import FullEvidence
from expertbank.bank.routing.noise_region import NoiseRegion
from expertbank.bank.routing.routing import RouterCalibration
from expertbank.settings import CONTINUUM_SIZES

EXPERT_RUNS_PER_SIZE = 5400
"""The number of continua times the experts that run on each, so a large bank takes no longer."""
FEWEST_CONTINUA_PER_TASK = 12
LEAST_REGION_WEIGHT = 0.1
"""A smaller weight becomes 0: it would hardly move an answer, and would make every expert run."""


def calibrate_routing(
    bank: Bank, validation: Mapping[str, Sample], seed: int, *, search: bool = True
) -> Bank:
    """Search for the best noise region, and weigh it against the density, for each continuum size.

    `validation` may name any of the tasks, or none. Without `search`, the region is the paper's.
    """
    if len(bank.experts) == 1 or not (samples := with_drawn_samples(bank, validation, seed)):
        return bank
    simulation = Simulation(bank, samples, seed)
    prior, calibration = RouterCalibration(), {}
    density = geometric_mean(_density_weight(bank, expert, validation) for expert in bank.experts)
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


def with_drawn_samples(
    bank: Bank, validation: Mapping[str, Sample], seed: int
) -> dict[str, Sample]:
    """Return a sample for each task that has one in `validation`, or can have one drawn."""
    count = _continua_per_task(bank)
    samples = {
        task: validation.get(task) or recipe.draw_sample(expert, count, seed)
        for task, expert, recipe in zip(bank.tasks, bank.experts, bank.recipes, strict=True)
    }
    return {task: sample for task, sample in samples.items() if sample}


class Simulation:
    """Draws continua from the samples of a bank's tasks, as many from each task."""

    def __init__(self, bank: Bank, samples: Mapping[str, Sample], seed: int) -> None:
        self._count, self._holds = _continua_per_task(bank), bank.classes.holds
        self._evidence = dict(zip(samples, _run_experts(bank, list(samples.values())), strict=True))
        self._labels = {t: bank.labels_of(t, sample.targets) for t, sample in samples.items()}
        self._generators = {task: bank.expert(task).generator(seed) for task in samples}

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


def _run_experts(bank: Bank, samples: list[Sample]) -> list[FullEvidence]:
    if all(sample.images for sample in samples):
        return [run_all_experts(bank, sample.features, sample.images) for sample in samples]
    # A large bank has many small drawn samples, which run far faster as one batch.
    evidence = run_all_experts(bank, torch.cat([sample.features for sample in samples]))
    bounds = accumulate((len(sample.targets) for sample in samples), initial=0)
    return [evidence[start:stop] for start, stop in pairwise(bounds)]


def _density_weight(bank: Bank, expert: Expert, validation: Mapping[str, Sample]) -> float:
    """Return the density's inverse temperature on one task's real images.

    Drawn features are exactly Gaussian, and would give a weight about three times too high. So an
    old task contributes the value that was fitted on its own validation split.
    """
    stored, task = expert.calibration.density_alone_weight, expert.task.name
    if (sample := validation.get(task)) is None:
        return stored
    right = bank.classes.holds.T[bank.labels_of(task, sample.targets)]
    return fit_weights(bank.log_likelihoods(sample.features)[..., None], right, [stored])[0]
