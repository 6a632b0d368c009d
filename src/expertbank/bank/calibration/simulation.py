"""Continua on which a domain's routers can be calibrated without any old image.

A new task is represented by its cross-validation, and each old committee by features that are
drawn from its class statistics.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from expertbank.bank.calibration.folds import Trial
from expertbank.bank.domains.classification import run_all_experts, run_networks
from expertbank.bank.domains.committee import Committee
from expertbank.bank.domains.domain import Domain
from expertbank.bank.routing.evidence import FullEvidence

EXPERT_RUNS_PER_SIZE = 5400
"""Continua times committees stays near this, so that a large domain is calibrated as quickly."""
FEWEST_CONTINUA = 12


class Observed(NamedTuple):
    """What a domain's experts made of images of one task, which they had not learned from."""

    evidence: FullEvidence
    labels: Tensor  # (N,): indices into the domain's labels


def observe(trials: Sequence[Trial]) -> Observed:
    parts = [run_networks(t.domain, t.sample.features, t.sample.images) for t in trials]
    return Observed(FullEvidence.join(parts), torch.cat([trial.labels for trial in trials]))


class Simulation:
    """Draws equally many continua for each committee, from its real or its simulated features."""

    def __init__(self, domain: Domain, observed: Mapping[str, Observed], seed: int) -> None:
        """`observed` is by task. It may name any of the domain's tasks, or none."""
        self._holds, self._generator = domain.classes.holds, torch.Generator().manual_seed(seed)
        self._count = max(EXPERT_RUNS_PER_SIZE // len(domain.committees) ** 2, FEWEST_CONTINUA)
        self.real = {domain.committee_of(t): observed[t] for t in domain.tasks if t in observed}
        unseen = [committee for committee in domain.committees if committee not in self.real]
        can_draw = unseen and not domain.recipe.calibrates_on_old_images
        self.drawn = self._observe_drawn(domain, unseen) if can_draw else []

    def __len__(self) -> int:
        return len(self.real) + len(self.drawn)

    def continua(self, size: int, *, real_only: bool = False) -> tuple[FullEvidence, Tensor]:
        """Return evidence (G, size, ...), and a mask (G, T) of each continuum's right committees.

        A committee is right if it holds the labels of all the continuum's images.
        """
        parts, right = [], []
        for evidence, labels in [*self.real.values(), *(() if real_only else self.drawn)]:
            images = torch.randint(len(labels), (self._count, size), generator=self._generator)
            parts.append(evidence[images])
            right.append(self._holds.T[labels[images]].all(dim=1))
        return FullEvidence.join(parts), torch.cat(right)

    def _observe_drawn(self, domain: Domain, committees: Sequence[Committee]) -> list[Observed]:
        samples = [each.statistics.draw(self._count, self._generator) for each in committees]
        # A large domain has many small samples, which run far faster as one batch.
        evidence = run_all_experts(domain, torch.cat([features for features, _ in samples]))
        rows = torch.arange(len(evidence)).split(self._count)
        return [
            Observed(evidence[own], domain.classes.label_indices(committee.classes)[targets])
            for committee, (_, targets), own in zip(committees, samples, rows, strict=True)
        ]
