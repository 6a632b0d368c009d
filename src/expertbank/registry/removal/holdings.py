"""Which experts each version holds. A task that was learned twice has had two of them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from expertbank.registry.lineage import ancestors, promoted_from
from expertbank.registry.version import Version


class ExpertId(NamedTuple):
    task: str
    version: int
    """The first version that held it."""

    def __str__(self) -> str:
        return f"{self.task}, from version {self.version}"


class Holdings:
    def __init__(self, versions: Sequence[Version]) -> None:
        """`versions` are all that the bank has, oldest first."""
        self._held: dict[int, dict[str, ExpertId]] = {}
        for version in versions:
            parent = next(ancestors(version, versions), None)
            promoted = promoted_from(version, versions)
            self._held[version.number] = {
                task: self._expert(version, task, promoted if task in version.learned else parent)
                for task in version.tasks
            }

    def held_by(self, versions: Iterable[Version]) -> set[ExpertId]:
        """Return the experts of those of the versions that have their weights."""
        return {
            e for each in versions if each.has_weights for e in self._held[each.number].values()
        }

    def learned_by(self, version: Version) -> set[ExpertId]:
        return {self._held[version.number][task] for task in version.learned}

    def _expert(self, version: Version, task: str, source: Version | None) -> ExpertId:
        if source and source.digests.get(task) == version.digests[task]:
            return self._held[source.number][task]
        return ExpertId(task, version.number)
