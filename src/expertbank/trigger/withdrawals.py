"""Tells which tasks a person has taken out of the bank, so that no watcher brings one back."""

import json
import threading
import unicodedata
from contextlib import suppress
from datetime import datetime
from typing import Literal, NamedTuple

from expertbank.registry import keys
from expertbank.registry.store import Registry
from expertbank.registry.version import ERASED, UNREADABLE_TAG, Version
from expertbank.settings import CHAMPION


class Withdrawal(NamedTuple):
    state: Literal["retired", "erased"]
    time: float
    """When it was retired or erased. It is 0 for a task that left the champion in another way."""


class Withdrawals:
    """The versions are read again only when the registered model has changed."""

    def __init__(self, registry: Registry) -> None:
        self._registry, self._turn = registry, threading.Lock()
        self._seen: object = None
        self._by_task: dict[str, Withdrawal] = {}

    def refresh(self) -> None:
        with self._turn:
            model = self._registry.model()
            if (state := model and (model.aliases, model.tags)) != self._seen:
                found = _find(self._registry.versions(), keys.restored(model.tags)) if model else {}
                self._by_task, self._seen = found, state

    def of(self, task: str) -> Withdrawal | None:
        return self._by_task.get(unicodedata.normalize("NFC", task))


def _find(versions: list[Version], tags: dict[str, str]) -> dict[str, Withdrawal]:
    in_use = {task for each in versions if CHAMPION in each.aliases for task in each.tasks}
    found = {task: Withdrawal("retired", 0) for v in versions if v.was_champion for task in v.tasks}
    for move in (move for version in versions for move in version.moves):
        if (task := move.action.removeprefix("retired ")) != move.action:
            found[task] = Withdrawal("retired", _seconds(move.time))
    learned_again = {task for each in versions if each.has_weights for task in each.tasks}
    for key, value in tags.items():
        if (task := key.removeprefix(ERASED)) != key and task not in learned_again:
            with suppress(*UNREADABLE_TAG):
                found[task] = Withdrawal("erased", _seconds(json.loads(value)["time"]))
    return {task: each for task, each in found.items() if task not in in_use}


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp() + 1  # The registry records whole seconds.
