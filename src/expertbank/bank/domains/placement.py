"""Finds the domain to which a task belongs, from nothing but the experts' statistics."""

import math
from collections.abc import Sequence

from expertbank import spelling
from expertbank.bank.domains.committee import linked_groups
from expertbank.bank.domains.domain import Domain
from expertbank.bank.experts.expert import Expert
from expertbank.bank.recipes import recipe_of
from expertbank.errors import DataError

ALIKE, APART = 0.15, 0.6
"""Tasks are plainly of one kind below the first distance, and of two kinds above the second."""


def distance(first: Expert, second: Expert) -> float:
    """Return how far each expert finds the other's nearest class mean, as a geometric mean."""
    if first.task.scale.size != second.task.scale.size:
        return math.inf  # Their features cannot be compared.
    pairs = (first, second), (second, first)
    ours, theirs = (float(one.distance(other.statistics.means).min()) for one, other in pairs)
    return math.sqrt(max(ours, 0) * max(theirs, 0))


def choose_domain(expert: Expert, domains: Sequence[Domain], if_unsure: str | None = None) -> str:
    """Return the name of the domain that a new expert joins or starts.

    Where its images leave that open, it is `if_unsure`, and without that the user is asked.
    """
    task = expert.task
    if task.named_domain:
        return task.named_domain
    if not recipe_of(task).routing.finds_domains:
        return next((each.name for each in domains if each.size == task.scale.size), task.name)

    distances = {each: min(distance(expert, other) for other in each.experts) for each in domains}
    alike = [each for each in domains if distances[each] < ALIKE]
    if len(alike) == 1:
        return alike[0].name
    possible = alike or [
        each
        for each in sorted(domains, key=distances.__getitem__)
        if distances[each] < APART or _may_belong_from_afar(expert, each)
    ]
    if not possible:
        return task.name
    if if_unsure:
        return if_unsure
    names = " or ".join(repr(each.name) for each in possible)
    raise DataError(
        f"It is not clear whether the images of {task.name} are of the same kind as those of the "
        f"domain {names}. If they are, name that domain with --domain. If they are not, give a new "
        "name. In a source's task.yaml, or in DVC's params.yaml, the key is 'domain'.",
        anonymous=True,
    )


def group_by_kind(experts: Sequence[Expert]) -> list[list[Expert]]:
    """Split the experts of a bank that has no domains yet, wherever they are plainly apart."""

    def may_be_one_kind(first: Expert, second: Expert) -> bool:
        if first.task.scale.size != second.task.scale.size:
            return False
        return (
            not recipe_of(first.task).routing.finds_domains
            or _share_two_classes(first.task.classes, second.task.classes)
            or distance(first, second) < APART
        )

    return linked_groups(experts, may_be_one_kind)


def _may_belong_from_afar(expert: Expert, domain: Domain) -> bool:
    """Tell whether a task may belong to a domain although it lies far from it.

    One class shows too little of its kind, and the same class names may come from another scanner.
    """
    task = expert.task
    has_one_class = min(len(task.classes), len(domain.labels)) == 1
    is_known = spelling.key(task.classes[0]) in map(spelling.key, domain.labels)
    return (
        (has_one_class and (domain.size == task.scale.size or is_known))
        or _share_two_classes(task.classes, domain.labels)
        or task.name.casefold() == domain.name.casefold()
    )


def _share_two_classes(first: Sequence[str], second: Sequence[str]) -> bool:
    return len(set(map(spelling.key, first)) & set(map(spelling.key, second))) >= 2
