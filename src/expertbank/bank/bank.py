"""A trunk and its domains: all that one version needs to predict."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from expertbank import spelling
from expertbank.bank import input_size, recipes
from expertbank.bank.domains.domain import Domain
from expertbank.bank.domains.placement import choose_domain
from expertbank.bank.experts.expert import Expert
from expertbank.bank.experts.smoother import SmootherSpec
from expertbank.bank.routing.evidence import is_unknown
from expertbank.bank.threshold import Threshold, missing
from expertbank.bank.trunk.trunk import Trunk
from expertbank.errors import UsageError
from expertbank.pixels import Pixels, select


class Label(NamedTuple):
    """A class is a name within a domain."""

    domain: str
    name: str


class Bank:
    """A bank never changes. The methods that add or remove an expert return a new one."""

    def __init__(
        self, trunk: Trunk, domains: Sequence[Domain] = (), arrival: Sequence[str] = ()
    ) -> None:
        """`arrival` orders the tasks. It may name some that have left, and omit the newest."""
        self.trunk, self.domains = trunk, tuple(domains)
        by_task = {expert.task.name: expert for each in domains for expert in each.experts}
        self.tasks = [task for task in dict.fromkeys([*arrival, *by_task]) if task in by_task]
        self.experts = tuple(by_task[task] for task in self.tasks)
        self.labels = [Label(each.name, name) for each in domains for name in each.labels]

    @property
    def has_backbones(self) -> bool:
        return any(expert.backbone for expert in self.experts)

    @property
    def thresholds(self) -> list[Threshold]:
        return [threshold for domain in self.domains for threshold in domain.thresholds]

    def expert(self, task: str) -> Expert:
        if task not in self.tasks and (task := spelling.tidy(task)) not in self.tasks:
            raise UsageError(
                f"The bank has no task {task!r}. It holds: {', '.join(self.tasks)}.", anonymous=True
            )
        return self.experts[self.tasks.index(task)]

    def domain_of(self, task: str) -> Domain:
        expert = self.expert(task)
        return next(domain for domain in self.domains if expert in domain.experts)

    def find_domain(self, name: str) -> Domain | None:
        """Return the domain of this name, in any letter case."""
        wanted = spelling.tidy(name).casefold()
        return next((each for each in self.domains if each.name.casefold() == wanted), None)

    def label_indices(self, domain: Domain, names: Sequence[str]) -> Tensor:
        """Return the index in `labels` of some of a domain's classes."""
        first = self.labels.index(Label(domain.name, domain.labels[0]))
        return first + domain.classes.label_indices(names)

    def of_domain(self, name: str) -> Self:
        """Return the part of the bank that answers for images whose domain is known."""
        if (domain := self.find_domain(name)) is None:
            held = ", ".join(each.name for each in self.domains)
            raise UsageError(f"The bank has no domain {name!r}. It holds: {held}.", anonymous=True)
        return type(self)(self.trunk, [domain], self.tasks)

    def of_task(self, task: str) -> Self:
        """Return the part that answers for a known task: its expert, and those of its batches."""
        task = self.expert(task).task.name  # The user may have typed its accents in another way.
        domain, classes = self.domain_of(task), set(self.expert(task).task.classes)
        batches = [e for e in domain.committee_of(task).experts if set(e.task.classes) <= classes]
        batches.sort(key=lambda expert: expert.task.name != task)
        kept = [each for each in domain.thresholds if each.label in (None, *classes)]
        part = replace(Domain.of(domain.name, batches), thresholds=kept)
        return type(self)(self.trunk, [part], self.tasks)

    def of_expert(self, task: str) -> Self:
        """Return a bank of one expert."""
        return type(self)(self.trunk, [Domain.of(self.domain_of(task).name, [self.expert(task)])])

    def without(self, task: str) -> Self:
        """Remove an expert. Its domain is derived again, and so must be calibrated again."""
        domain, leaving = self.domain_of(task), self.expert(task)
        if not (kept := [expert for expert in domain.experts if expert is not leaving]):
            return type(self)(self.trunk, [d for d in self.domains if d is not domain], self.tasks)
        smaller = Domain.of(domain.name, _by_name(kept))
        if len(kept) > 1 and domain.recipe.calibrates_on_old_images:  # Those may be gone by now.
            smaller = replace(smaller, calibration=domain.calibration)
        return self.with_domain(smaller)

    def with_expert(self, expert: Expert, trunk: Trunk, if_unsure: str | None = None) -> Self:
        """Add an expert that was trained on `trunk` to its domain, which must then be calibrated.

        It takes the place of any expert for the same task and, unless it names one, its domain.
        Its classes take the domain's spelling.
        `if_unsure` names the domain for a task whose images leave that open.
        """
        if not self.trunk.equals(trunk):
            raise UsageError(
                "The bank has another pretrained network than this expert. Learn the task again.",
                anonymous=True,
            )
        task, bank = expert.task, self
        recipes.require_compatible(task, (e.task for e in self.experts if e.task.name != task.name))
        if task.name in self.tasks:
            name = task.named_domain or self.domain_of(task.name).name
            stays = self.find_domain(name) is self.domain_of(task.name)
            bank = self if stays else self.without(task.name)
        else:
            name = choose_domain(expert, self.domains, if_unsure)
        domain = bank.find_domain(name)
        others = [e for e in domain.experts if e.task.name != task.name] if domain else []
        input_size.require_same(name, task.scale, [each.task.scale for each in others])
        if domain:
            known = spelling.as_known(task.classes, domain.labels)
            expert = replace(expert, task=replace(task, classes=tuple(known.values())))
        name, existing = (domain.name, domain.committees) if domain else (name, ())
        grown = bank.with_domain(Domain.of(name, _by_name([*others, expert]), existing))
        return type(self)(self.trunk, grown.domains, self.tasks)

    def with_domain(self, domain: Domain) -> Self:
        """Add a domain, in place of any of the same name."""
        by_name = {each.name: each for each in (*self.domains, domain)}
        return type(self)(self.trunk, list(by_name.values()), self.tasks)

    def with_stand_in(self, stand_in: Expert) -> Self:
        return self.with_domain(self.domain_of(stand_in.task.name).with_stand_in(stand_in))

    def with_smoother(self, task: str, smoother: SmootherSpec) -> Self:
        """Give an expert a smoother. Batches whose classes are all among its own lose theirs."""
        domain, chosen = self.domain_of(task), self.expert(task)
        for expert in domain.committee_of(task).experts:
            if set(expert.task.classes) <= set(chosen.task.classes):
                kept = smoother if expert is chosen else None
                domain = domain.with_swapped(replace(expert, smoother=kept))
        return self.with_domain(domain)

    def with_thresholds(self, new: Sequence[Threshold]) -> Self:
        """Add thresholds, in place of any that have the same purpose."""
        every = [*missing(self.thresholds, new), *new]
        domains = [
            replace(domain, thresholds=[each for each in every if each.domain == domain.name])
            for domain in self.domains
        ]
        return type(self)(self.trunk, domains, self.tasks)

    def embeds_like(self, other: Self) -> bool:
        """Tell whether the two banks are sure to give any image the same features."""
        sizes = {domain.size for domain in (*self.domains, *other.domains)}
        return len(sizes) == 1 and self.trunk.equals(other.trunk)

    def choose_domains(self, features: Tensor) -> Tensor:
        """Return the index (N,) of the domain to which each image is nearest."""
        if len(self.domains) == 1:
            return torch.zeros(len(features), dtype=torch.long)
        return torch.stack([domain.distance(features) for domain in self.domains]).argmin(dim=0)

    def embed(self, images: Sequence[Pixels]) -> Tensor:
        """Return the trunk's features (N, D).

        Where domains differ in input size, an image is embedded at the sizes that suit its side,
        and at the others only if it is unknown there. The features that lie nearest are kept.
        """
        scales = [expert.task.scale for expert in self.experts]
        sizes = sorted({scale.size for scale in scales})
        if len(sizes) == 1:
            return self.trunk.embed(images, len(images), sizes[0])

        sides = (input_size.side_of(*image.shape[:2]) for image in images)
        suitable = [input_size.sizes_for(side, scales) for side in sides]
        features = torch.empty(len(images), self.trunk.width)
        least = torch.full((len(images),), torch.inf, dtype=torch.float64)
        for is_retry in (False, True):
            for size in sizes:
                suits = torch.tensor([size in each for each in suitable], dtype=torch.bool)
                rows = (~suits & is_unknown(least) if is_retry else suits).nonzero()[:, 0]
                embedded = self.trunk.embed(select(images, rows.tolist()), len(rows), size)
                distance = self._distance_at(size, embedded)
                better = distance < least[rows]
                features[rows[better]], least[rows[better]] = embedded[better], distance[better]
        return features

    def _distance_at(self, size: int, features: Tensor) -> Tensor:
        domains = (domain for domain in self.domains if domain.size == size)
        return torch.stack([domain.distance(features) for domain in domains]).amin(dim=0)


def _by_name(experts: Sequence[Expert]) -> list[Expert]:
    """Order a domain's experts, so that the order of their arrival does not matter."""
    return sorted(experts, key=lambda expert: expert.task.name)
