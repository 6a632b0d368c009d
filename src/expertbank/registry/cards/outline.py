"""What a model card shows of a bank. It is stored beside the weights, and outlives them."""

from dataclasses import dataclass, field, replace
from typing import Self

from expertbank.bank.bank import Bank
from expertbank.bank.domains.domain import Domain
from expertbank.bank.task import Task
from expertbank.evaluation import estimate
from expertbank.reports.model_card import DomainOutline


@dataclass(frozen=True)
class Outline:
    trunk: str
    tasks: list[Task]
    domains: list[DomainOutline]
    smoothed: list[str]
    """The tasks that have a smoother."""
    estimates: dict[str, float]
    """Each task's estimated accuracy in this version, for the tasks that have one."""
    erased: list[str] = field(default_factory=list)
    """The tasks that the version held, and that its card no longer shows."""

    @classmethod
    def of(cls, bank: Bank) -> Self:
        estimates = (estimate.by_task(domain, domain.recalls) for domain in bank.domains)
        return cls(
            trunk=f"{bank.trunk.name}, in {bank.trunk.precision}",
            tasks=[expert.task for expert in bank.experts],
            domains=list(map(_outline_of, bank.domains)),
            smoothed=[expert.task.name for expert in bank.experts if expert.smoother],
            estimates={task: value for each in estimates for task, value in each.items()},
        )

    def domain_of(self, task: str) -> DomainOutline:
        return next(domain for domain in self.domains if task in domain.tasks)

    def without(self, erased: str) -> Self:
        tasks, domains = [task for task in self.tasks if task.name != erased], []
        for domain in self.domains:
            classes = {name for task in tasks if task.name in domain.tasks for name in task.classes}
            if labels := [name for name in domain.labels if name in classes]:
                domains.append(replace(domain, labels=labels))
        return replace(
            self,
            tasks=tasks,
            domains=domains,
            smoothed=[task for task in self.smoothed if task != erased],
            estimates={task: value for task, value in self.estimates.items() if task != erased},
            erased=sorted({*self.erased, erased}),
        )


def _outline_of(domain: Domain) -> DomainOutline:
    return DomainOutline(
        domain.name,
        domain.tasks,
        domain.labels,
        list(domain.thresholds),
        dict(domain.calibration),
        domain.recipe.routing.default_router,
    )
