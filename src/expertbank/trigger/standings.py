"""Tells which tasks a person has taken out of the bank, so that no watcher brings one back."""

import unicodedata
from datetime import datetime
from typing import NamedTuple

from expertbank.registry import erasures
from expertbank.registry.move import RETIRED
from expertbank.registry.store import Registry
from expertbank.registry.version import Version
from expertbank.settings import CHAMPION


class Standing(NamedTuple):
    """What has become of a task in the bank. A time is 0 for what never happened."""

    is_in_use: bool = False
    has_left: bool = False
    """Whether an earlier champion held it, and this one does not."""
    retired_at: float = 0
    erased_at: float = 0


class Standings:
    """The versions are read again only when the registered model has changed."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._seen: object = None
        self._by_task: dict[str, Standing] = {}

    def refresh(self) -> None:
        model = self._registry.model()
        if (state := model and (model.aliases, model.tags)) != self._seen:
            found = _find(self._registry.versions(), erasures.times(model.tags)) if model else {}
            self._by_task, self._seen = found, state

    def of(self, task: str) -> Standing:
        return self._by_task.get(unicodedata.normalize("NFC", task), Standing())


def _find(versions: list[Version], erased_at: dict[str, float]) -> dict[str, Standing]:
    in_use = {task for each in versions if CHAMPION in each.aliases for task in each.tasks}
    once_used = {task for each in versions if each.was_champion for task in each.tasks}
    moved_at = {
        move.action: datetime.fromisoformat(move.time).timestamp()
        for version in versions
        for move in version.moves
    }
    return {
        task: Standing(
            is_in_use=task in in_use,
            has_left=task in once_used - in_use,
            retired_at=moved_at.get(RETIRED.format(task=task), 0),
            erased_at=erased_at.get(task, 0),
        )
        for task in once_used | erased_at.keys()
    }
