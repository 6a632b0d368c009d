"""Fits what turns evidence into probabilities, without any old image.

A new task speaks through its validation split, and each old task through features drawn from its
class statistics.
"""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from statistics import geometric_mean

import torch
from torch import Tensor

from expertbank.bank.bank import Bank
from expertbank.bank.experts.expert import Expert, ExpertCalibration, second_opinions
from expertbank.bank.images import Pixels
from expertbank.bank.routing import noise_region
from expertbank.bank.routing.noise_region import NoiseRegion
from expertbank.bank.routing.routing import Evidence, RouterCalibration
from expertbank.settings import CONTINUUM_SIZES

REACH_PERCENTILE = 0.995
REACH_IN_MEDIANS = (3, 5)
EXPECTED_NETWORK_WEIGHT = 2.0
WORK = 5400  # Continua times the experts that see each, so that a large bank takes no longer
FEWEST_CONTINUA = 12  # A task
LEAST_REGION_WEIGHT = 0.1  # Less moves a probability by about a point, and needs every expert.
LOG_WEIGHT_RANGE = 10  # Keeps the line search from overflowing.


@dataclass(frozen=True, eq=False)
class Sample:
    """Features (N, D) of one task's images, and their (N,) indices into its classes."""

    features: Tensor
    targets: Tensor
    images: Sequence[Pixels] = ()
    """For the backbones. Drawn features have none."""

    def evidence(self, bank: Bank) -> Evidence:
        return bank.consult(bank.weigh(self.features), self.images)

    def labels(self, bank: Bank, expert: Expert) -> Tensor:
        """The targets as indices into the bank's labels."""
        indices = [bank.routing.labels.index(name) for name in expert.task.classes]
        return torch.tensor(indices)[self.targets]


def calibrate_expert(expert: Expert, validation: Sample) -> Expert:
    """Fit the expert's temperatures and its threshold for unknown images."""
    evidence, distances = expert.opinions(validation.features)
    right = torch.nn.functional.one_hot(validation.targets, evidence.shape[1]).bool()
    expected = expected_sharpness(int(expert.statistics.counts.sum()))
    network, density = fit_weights(evidence, right, [EXPECTED_NETWORK_WEIGHT, expected / 2])
    (sharpness,) = fit_weights(evidence[..., 1:], right, [expected])
    fitted = ExpertCalibration(network, density, sharpness, reach=reach(distances))
    scores, routing = evidence @ evidence.new_tensor([network, density]), evidence[..., 0]
    if expert.backbone:
        logits = expert.backbone.logits(validation.images)
        evidence = second_opinions(scores.softmax(dim=1), logits)
        if expert.task.as_published:
            weights, routing = [*fit_weights(evidence[..., :1], right, [1.0]), 0.0], logits
        else:
            weights = fit_weights(evidence, right, [0.5, 0.5])
        scores = evidence @ evidence.new_tensor(weights)
        fitted = replace(fitted, backbone_weight=weights[0], fast_weight=weights[1])
    accuracy = float((scores.argmax(dim=1) == validation.targets).double().mean())
    usual = noise_region.usual_logits(routing).tolist()
    return replace(expert, calibration=replace(fitted, accuracy=accuracy, usual_logits=usual))


def expected_sharpness(images: int) -> float:
    """What validation splits tend to ask for: a density from fewer images deserves less trust."""
    return min(0.0145 * math.cbrt(images), 0.35)


def reach(distances: Tensor) -> float:
    """A high percentile, held near the median so that one wild image cannot switch unknown off."""
    low, high = (factor * distances.median() for factor in REACH_IN_MEDIANS)
    return max(float(distances.quantile(REACH_PERCENTILE).clamp(low, high)), 1.0)


def calibrate_routing(
    bank: Bank, validation: Mapping[str, Sample], seed: int, *, search: bool = True
) -> Bank:
    """Search the noise region and weigh it against the density, for each continuum size.

    `validation` may name any of the tasks, or none. Without `search`, the region is the paper's.
    """
    if len(bank.experts) == 1 or (bank.routing.as_published and not validation):
        return bank
    simulation = Simulation(bank, validation, seed)
    prior, calibration = RouterCalibration(), {}
    sharpness = geometric_mean(_sharpness(bank, expert, validation) for expert in bank.experts)
    ranking = noise_region.candidates() if search else [NoiseRegion()]
    if bank.routing.usual_logits is None:
        ranking = [each for each in ranking if each.normalisation != noise_region.PERCENTILE]
    for size in CONTINUUM_SIZES:
        continua, right = simulation.continua(size)
        logits = bank.routing.opinions(continua.logits)
        region = noise_region.rank(ranking, logits, right)
        evidence = torch.stack([size * region.evidence(logits), continua.density_votes()], dim=2)
        (alone,) = fit_weights(evidence[..., :1], right, [prior.region_alone])
        of_region, of_density = fit_weights(evidence, right, [prior.region_in_blend, sharpness])
        in_blend = sharpness * of_region / of_density
        in_blend = in_blend if in_blend >= LEAST_REGION_WEIGHT else 0.0
        calibration[size] = RouterCalibration(region, alone, in_blend, sharpness)
    return Bank(bank.trunk, bank.experts, calibration, bank.density)


def _sharpness(bank: Bank, expert: Expert, validation: Mapping[str, Sample]) -> float:
    """How far to trust the density on one task's images.

    Drawn features are exactly Gaussian and would ask for about three times too much, so an old
    task answers with what its own validation split once showed.
    """
    if (sample := validation.get(expert.task.name)) is None:
        return expert.calibration.sharpness
    right = bank.routing.holds.T[sample.labels(bank, expert)]
    evidence = bank.density.evidence(sample.features, bank.routing.task_of)[..., None]
    return fit_weights(evidence, right, [expert.calibration.sharpness])[0]


def drawn_sample(expert: Expert, count: int, seed: int) -> Sample:
    return Sample(*expert.statistics.draw(count, _generator(expert, seed)))


class Simulation:
    """Continua of every task of a bank, in equal numbers.

    Features are drawn for a task without a sample. Where backbones route, it is left out.
    """

    def __init__(self, bank: Bank, validation: Mapping[str, Sample], seed: int) -> None:
        self._count = max(WORK // len(bank.experts) ** 2, FEWEST_CONTINUA)
        self._holds = bank.routing.holds
        self._tasks = {}
        for expert in bank.experts:
            sample = validation.get(expert.task.name)
            if not bank.routing.as_published:
                sample = sample or drawn_sample(expert, self._count, seed)
            if sample:
                self._tasks[expert.task.name] = (
                    sample,
                    sample.labels(bank, expert),
                    _generator(expert, seed),
                )
        samples = [sample for sample, _, _ in self._tasks.values()]
        if bank.routing.as_published:
            evidence = Evidence.join([sample.evidence(bank) for sample in samples])
        else:  # In one pass, as a large bank has many small samples
            evidence = bank.weigh(torch.cat([sample.features for sample in samples]))
        bounds = pairwise(accumulate((len(sample.targets) for sample in samples), initial=0))
        self._evidence = {
            task: evidence[a:b] for task, (a, b) in zip(self._tasks, bounds, strict=True)
        }

    def continua(self, size: int) -> tuple[Evidence, Tensor]:
        """Evidence (G, size, ...), and a (G, T) mask of the tasks that hold all their labels."""
        parts, right = zip(*(self.of(task, size) for task in self._tasks), strict=True)
        return Evidence.join(parts), torch.cat(right)

    def of(self, task: str, size: int) -> tuple[Evidence, Tensor]:
        _, labels, generator = self._tasks[task]
        images = torch.randint(len(labels), (self._count, size), generator=generator)
        return self._evidence[task][images], self._holds.T[labels[images]].all(dim=1)


def fit_weights(evidence: Tensor, right: Tensor, prior: Sequence[float]) -> list[float]:
    """Positive weights under which softmax(evidence @ weights) best predicts a right option.

    `evidence` is (N, options, sources), and `right` an (N, options) mask. A log-normal prior keeps
    the weights finite where the sample has no errors to learn from.
    """
    expected = evidence.new_tensor(prior)
    offsets = torch.zeros_like(expected, requires_grad=True)
    optimizer = torch.optim.LBFGS([offsets], max_iter=50, line_search_fn="strong_wolfe")

    def weights() -> Tensor:
        return expected * offsets.clamp(-LOG_WEIGHT_RANGE, LOG_WEIGHT_RANGE).exp()

    def closure() -> Tensor:
        optimizer.zero_grad()
        scores = (evidence @ weights()).log_softmax(dim=1)
        surprise = -scores.masked_fill(~right, -torch.inf).logsumexp(dim=1).sum()
        loss = surprise + offsets.square().sum() / 2
        loss.backward()
        return loss

    optimizer.step(closure)
    return weights().tolist()


def _generator(expert: Expert, seed: int) -> torch.Generator:
    """Follows the task, not its place in the bank, so that the order of arrival has no say."""
    return torch.Generator().manual_seed(zlib.crc32(expert.task.name.encode(), seed))
