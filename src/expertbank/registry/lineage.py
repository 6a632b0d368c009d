"""Traces a version's experts and thresholds back to the runs that made them."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

from expertbank.bank.threshold import Threshold
from expertbank.registry import keys
from expertbank.registry.store import Registry
from expertbank.registry.version import Version

SPLITS = ("test", "val")


def ancestors(version: Version, among: Iterable[Version]) -> Iterator[Version]:
    """Yield a version's parent, the parent's parent, and so on.

    A version that was deleted in MLflow no longer tells its parent. The line then goes on at the
    earlier champion whose tasks are most like those after the gap.
    """
    by_number = {each.number: each for each in among}
    while number := version.parent:
        if number not in by_number:
            before = [v for v in by_number.values() if v.number < number and v.was_champion]
            if not before:
                return
            number = max(before, key=partial(_resemblance, version)).number
        yield (version := by_number[number])


def promoted_from(version: Version, among: Iterable[Version]) -> Version | None:
    """Return the version whose experts this one took over, if it did and that is still there."""
    # Release 0.1.0 recorded a promotion only as a move of the version that was promoted.
    for each in among:
        has_joined = any(move.joined_as(version.number) for move in each.moves)
        if each.number == version.promoted_from or has_joined:
            return each
    return None


def _resemblance(later: Version, earlier: Version) -> tuple[int, int, int]:
    shared = len(later.digests.items() & earlier.digests.items())
    return shared, shared - len(earlier.tasks), earlier.number


class Lineage:
    """A version, all earlier ones, and their runs' metrics and parameters, unless purged."""

    def __init__(self, registry: Registry, version: Version) -> None:
        self.earlier = {v.number: v for v in registry.versions() if v.number < version.number}
        self.earlier[version.number] = version
        runs = registry.runs(list(self.earlier.values()))
        self.metrics = {number: keys.restored(run.metrics) for number, run in runs.items()}
        self.parameters = {number: run.params for number, run in runs.items()}

    def line(self, version: Version) -> list[Version]:
        """Return a version and then its ancestors."""
        return [version, *ancestors(version, self.earlier.values())]

    def origin(self, version: Version, task: str) -> Version | None:
        """Return the version whose run trained a task's expert. A promotion only copies one."""
        origin = next((each for each in self.line(version) if task in each.learned), None)
        if origin and origin.digests[task] != version.digests[task]:
            return None  # The version that replaced this expert was deleted.
        while origin and not self.split(origin, task):
            origin = promoted_from(origin, self.earlier.values())
        return origin

    def split(self, version: Version, task: str) -> str | None:
        """Return the split on which the version's run measured the task, if it did."""
        measured = self.metrics.get(version.number, {})
        return next((split for split in SPLITS if f"{split}_accuracy/{task}" in measured), None)

    def tuner(self, threshold: Threshold) -> Version:
        """Return the version whose run set a threshold."""
        return next(each for each in self.earlier.values() if threshold in each.thresholds)

    def has_same_domain(self, then: Version, now: Version, tasks: Collection[str]) -> bool:
        """Tell whether the domain that has these tasks now had exactly the same experts then."""
        names = {then.domains[task] for task in tasks if task in then.domains}
        fellows = {task for task in then.tasks if then.domains.get(task) in names}
        # Release 0.1.0 recorded no domains, so any task that has left since may have been in it.
        left = set() if then.domains else set(then.tasks) - set(now.tasks)
        if not set(tasks) <= set(then.tasks) or (fellows | left) - set(tasks):
            return False
        return all(self.origin(then, task) is self.origin(now, task) for task in tasks)

    def smoothing(self, version: Version) -> tuple[str, Version] | None:
        """Return the task that a version gave a smoother, and the version whose run chose that."""
        if "chosen" in (parameters := self.parameters.get(version.number, {})):
            return parameters["task"], version  # Unlike tags, parameters cannot be edited.
        tuned = self.earlier.get(version.promoted_from or 0)
        return self.smoothing(tuned) if tuned else None
