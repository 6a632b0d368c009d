"""Routes images and continua within a domain, by the noise region, the density or their blend."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from expertbank.bank.routing.class_index import ClassIndex
from expertbank.bank.routing.evidence import Evidence, FullEvidence
from expertbank.bank.routing.noise_region import CENTRED, ExpertLogits, NoiseRegion
from expertbank.bank.routing.rule import RoutingRule
from expertbank.settings import CONTINUUM_SIZES, Router

DISAGREES_ABOVE = 0.9  # An image this sure of another task disagrees with its continuum.
UNLIKELY_NATS = 12.0  # A task this far behind the likeliest has a probability under 0.00001.


@dataclass(frozen=True)
class RouterCalibration:
    """For one continuum size. Each weight is an inverse temperature for one image's score."""

    region: NoiseRegion = NoiseRegion(normalisation=CENTRED)
    region_alone: float = 2.0
    region_in_blend: float = 0.02
    density: float = 0.2
    density_in_blend: float | None = None
    """The density's weight beside the noise region, if that differs from its weight alone."""

    def weights(self, router: Router) -> tuple[float, float]:
        """Return the weights that a router gives to the noise region and to the density."""
        return {
            "blend": (self.region_in_blend, self.density_in_blend or self.density),
            "density": (0.0, self.density),
            "noise-region": (self.region_alone, 0.0),
        }[router]


@dataclass(frozen=True, eq=False)
class Routes:
    """Where each of M images goes. An image that is in several continua has a row for each."""

    image: Tensor  # (M,): the image's row in the evidence
    committee: Tensor  # (M,): the committee whose backbones are to run
    probabilities: Tensor  # (M, T): of each committee
    allowed: Tensor  # (M, L): a mask of the labels that the image may get
    disagrees: Tensor  # (M,): whether the image alone would go elsewhere than its continuum

    @classmethod
    def in_order(cls, parts: Sequence[Self]) -> Self:
        """Join routes that hold each image once, and put their rows in the order of the images."""
        order = torch.cat([part.image for part in parts]).argsort()
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(torch.cat(field)[order] for field in fields))


@dataclass(frozen=True, eq=False)
class Routing:
    """Turns the experts' evidence into a choice of committee, under a domain's calibration."""

    classes: ClassIndex
    calibration: Mapping[int, RouterCalibration]
    """The routers' calibration, by continuum size."""
    logit_counts: Sequence[int]
    """How many of the logits that the noise region reads are each committee's."""
    logit_quantiles: Tensor  # (C, KNOTS): only experts' own logits have them
    rule: RoutingRule

    def route(self, evidence: Evidence, groups: Tensor, router: Router) -> Routes:
        """Choose one committee for each continuum, which is a row of the (G, n) indices `groups`.

        Each image is also routed by itself, and leaves its continuum if it is sure enough.
        """
        continua, classes = evidence[groups], self.classes
        images, positions = groups.unique(return_inverse=True)
        alone = self.probabilities(evidence[images[:, None]], router)
        labels_alone = classes.sum_by_label(classes.joint(evidence.probabilities[images], alone))
        allowed = self._allowed_alone(labels_alone)[positions]
        probabilities, disagrees = alone[positions], torch.zeros_like(groups, dtype=torch.bool)

        if groups.shape[1] > 1:
            together = self.probabilities(continua, router)
            joint = classes.joint(continua.probabilities.mean(dim=1), together)
            shared = classes.labels_of_likeliest_committee(classes.sum_by_label(joint))[:, None]
            elsewhere = (labels_alone[positions] * ~shared).sum(dim=2)
            disagrees = (elsewhere > DISAGREES_ABOVE) & ~continua.unknown
            leaves = (elsewhere > self.rule.leaves_continuum_above)[..., None]
            probabilities = torch.where(leaves, probabilities, together[:, None])
            allowed = torch.where(leaves, allowed, shared)

        column = classes.choose(classes.joint(continua.probabilities, probabilities), allowed)
        fields = (groups, classes.committee_of[column], probabilities, allowed, disagrees)
        return Routes(*(field.flatten(0, 1) for field in fields))

    def probabilities(self, continua: Evidence, router: Router) -> Tensor:
        """Return each committee's probability (G, T), for evidence of shape (G, n, ...)."""
        size = continua.distance.shape[1]
        region_weight, density_weight = self._weights(router, size)
        scores = density_weight * continua.continuum_log_likelihoods()
        if region_weight:
            assert isinstance(continua, FullEvidence), "Callers ask `needs_logits` first."
            scores += region_weight * size * self._region_scores(continua)
        return scores.softmax(dim=1)

    def needs_logits(self, router: Router) -> bool:
        """Tell whether the router uses the noise region for a single image."""
        return self._weights(router, 1)[0] > 0

    def likely_committees(self, log_likelihoods: Tensor, router: Router) -> Tensor:
        """Return a mask (N, T) of the committees to which each single image might be routed."""
        region_weight, density_weight = self._weights(router, 1)
        behind = log_likelihoods.amax(dim=1, keepdim=True) - log_likelihoods
        # The noise region's scores are shares, so they close a gap of `region_weight` at most.
        return density_weight * behind - region_weight < UNLIKELY_NATS

    def expert_logits(self, continua: FullEvidence) -> ExpertLogits:
        return ExpertLogits(continua.logits, self.logit_counts, self.logit_quantiles)

    def calibration_for(self, size: int) -> RouterCalibration:
        if not self.calibration:
            return RouterCalibration()
        nearest = min(self.calibration, key=lambda known: max(known / size, size / known))
        return self.calibration[nearest]

    def _allowed_alone(self, label_probabilities: Tensor) -> Tensor:
        """Return a mask (N, L) of the labels of the committee that each single image goes to."""
        if not self.rule.picks_task_first:
            # A bonus of 1 makes the committee that holds the likeliest label win.
            is_likeliest = one_hot(label_probabilities.argmax(dim=1), len(self.classes.labels))
            label_probabilities = label_probabilities + is_likeliest
        return self.classes.labels_of_likeliest_committee(label_probabilities)

    def _weights(self, router: Router, size: int) -> tuple[float, float]:
        if len(self.classes.counts) == 1:  # There is nothing to choose.
            return 0.0, 0.0
        used = self.rule.default_router if router == "blend" else router
        return self.calibration_for(size).weights(used)

    def _region_scores(self, continua: FullEvidence) -> Tensor:
        """α and β are calibrated for up to 15 images, so a longer continuum is split into parts."""
        count, size = continua.distance.shape
        part_size = min(size, CONTINUUM_SIZES[-1])
        parts = math.ceil(size / part_size)
        members = (torch.arange(parts * part_size) % size).view(part_size, parts).T
        logits = self.expert_logits(continua)
        logits = replace(logits, values=logits.values[:, members].flatten(0, 1))
        return self.calibration_for(size).region.scores(logits).view(count, parts, -1).mean(dim=1)


def seems_mixed(disagrees: Tensor) -> bool:
    """Tell whether so many of a continuum's images disagree that it probably mixes tasks."""
    return int(disagrees.sum()) >= max(2, 0.15 * disagrees.numel())
