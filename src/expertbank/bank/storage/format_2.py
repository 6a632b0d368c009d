"""Gives domains to a bank of format 2, which had none."""

from collections.abc import Mapping, Sequence

import torch

from expertbank.bank.domains.committee import Committee
from expertbank.bank.domains.domain import Domain
from expertbank.bank.domains.placement import group_by_kind
from expertbank.bank.experts.expert import Expert
from expertbank.bank.routing.density import Density
from expertbank.bank.routing.routing import RouterCalibration


def split_into_domains(
    experts: Sequence[Expert], density: Density, calibration: Mapping[int, RouterCalibration]
) -> list[Domain]:
    """Return a domain for each kind of image, named after its first task.

    Each keeps the bank's whitening and calibration, and its batches stay apart. So it answers as
    the bank did, until a task joins it or leaves it.
    """
    domains = []
    for group in group_by_kind(experts):
        own = torch.tensor([expert in group for expert in experts for _ in expert.task.classes])
        part = Density(density.whitening, density.centres[own], density.mean_noise[own])
        name, committees = group[0].task.name, [Committee([expert]) for expert in group]
        if len(group) == 1:
            domains.append(Domain(name, committees))
        else:
            domains.append(
                Domain(name, committees, part, calibration=calibration, picks_task_first=True)
            )
    return domains
