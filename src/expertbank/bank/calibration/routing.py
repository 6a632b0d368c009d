"""Chooses a domain's noise region, and weighs it against the density."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from statistics import geometric_mean
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from expertbank.bank.bank import Bank
from expertbank.bank.calibration.simulation import Observed, Simulation
from expertbank.bank.calibration.temperatures import fit_weights, log_losses
from expertbank.bank.domains.committee import Committee
from expertbank.bank.domains.domain import Domain
from expertbank.bank.routing import noise_region
from expertbank.bank.routing.noise_region import ALPHAS, BETAS, CENTRED, NoiseRegion
from expertbank.bank.routing.routing import RouterCalibration
from expertbank.settings import CONTINUUM_SIZES

LEAST_REGION_GAIN = 0.01
"""α and β stay at the paper's values unless others route this much more of the continua right."""
REGION_IN_BLEND = 1.0
"""The region's weight, where it helps. It is fixed, as only one task has images to fit it on."""


def calibrate_routing(
    bank: Bank, observed: Mapping[str, Observed], seed: int, *, search: bool = True
) -> Bank:
    """Calibrate each domain that has changed, for each continuum size.

    `observed` may name any of the tasks, or none. Without `search`, the region is the paper's.
    """
    for domain in filter(needs_calibration, bank.domains):
        simulation = Simulation(domain, observed, seed)
        density = geometric_mean(_density_weight(domain, c, simulation) for c in domain.committees)
        calibration = {
            size: _weigh(domain, simulation, size, region, density)
            for size, region in _regions(domain, simulation, search=search and len(simulation) > 0)
        }
        bank = bank.with_domain(replace(domain, calibration=calibration))
    return bank


def needs_calibration(domain: Domain) -> bool:
    return len(domain.committees) > 1 and not domain.calibration


def _regions(
    domain: Domain, simulation: Simulation, *, search: bool
) -> Iterator[tuple[int, NoiseRegion]]:
    """Yield each continuum size with its region. Experts' own logits need one for each size."""
    if domain.network:
        region = _stable_region(domain, simulation)
        yield from ((size, region) for size in CONTINUUM_SIZES)
        return
    ranking = noise_region.candidates()
    for size in CONTINUUM_SIZES:
        if search:
            continua, right = simulation.continua(size)
            yield size, noise_region.rank(ranking, domain.routing.expert_logits(continua), right)
        else:
            yield size, NoiseRegion()


def _stable_region(domain: Domain, simulation: Simulation) -> NoiseRegion:
    """Return one region for all sizes. Each is judged with its neighbours, so no lucky one wins."""
    regions, accuracies = noise_region.candidates([CENTRED]), []
    for size in CONTINUUM_SIZES:
        continua, right = simulation.continua(size)
        found = noise_region.accuracies(regions, domain.routing.expert_logits(continua), right)
        accuracies.append([found[region] for region in regions])
    grid = torch.tensor(accuracies).mean(dim=0).view(1, len(ALPHAS), len(BETAS))
    smooth = functional.avg_pool2d(grid, 3, 1, padding=1, count_include_pad=False).flatten()
    smooth[regions.index(NoiseRegion(normalisation=CENTRED))] += LEAST_REGION_GAIN
    return regions[int(smooth.argmax())]


def _weigh(
    domain: Domain, simulation: Simulation, size: int, region: NoiseRegion, density: float
) -> RouterCalibration:
    """Fit the region's weights. It joins the blend only if it helps on real, held-out images."""
    prior = RouterCalibration(region, region_in_blend=0, density=density)
    if not len(simulation):
        return prior

    def scores(*, real_only: bool) -> tuple[Tensor, Tensor]:
        continua, right = simulation.continua(size, real_only=real_only)
        of_region = size * region.scores(domain.routing.expert_logits(continua))
        return torch.stack([of_region, continua.continuum_log_likelihoods()], dim=2), right

    both, right = scores(real_only=False)
    (alone,) = fit_weights(both[..., :1], right, [prior.region_alone])
    calibration = replace(prior, region_alone=alone)
    if not simulation.real:
        return calibration
    real, right = scores(real_only=True)
    blend, plain = (
        _best_fit(real @ real.new_tensor([weight, density]), right)
        for weight in (REGION_IN_BLEND, 0)
    )
    if blend.loss >= plain.loss:
        return calibration
    scale = min(blend.weight / plain.weight, 1)  # The two mostly agree, and must not count twice.
    return replace(
        calibration, region_in_blend=scale * REGION_IN_BLEND, density_in_blend=scale * density
    )


class _Fit(NamedTuple):
    weight: float
    loss: float


def _best_fit(scores: Tensor, right: Tensor) -> _Fit:
    """Return the best inverse temperature for scores (G, T), and the log loss under it."""
    (weight,) = fit_weights(scores[..., None], right, [1.0])
    return _Fit(weight, float(log_losses(weight * scores, right).mean()))


def _density_weight(domain: Domain, committee: Committee, simulation: Simulation) -> float:
    """Return the density's inverse temperature on one committee's real images.

    Drawn features are exactly Gaussian, and would give a weight about three times too high. So an
    old committee contributes the value that was fitted when its tasks were learned.
    """
    stored = committee.density_alone_weight
    if committee not in simulation.real:
        return stored
    evidence, labels = simulation.real[committee]
    right = domain.classes.holds.T[labels]
    return fit_weights(evidence.log_likelihoods[..., None], right, [stored])[0]
