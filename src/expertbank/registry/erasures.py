"""The record of each erasure. The registered model holds it, as versions can be deleted."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from expertbank.errors import DataError
from expertbank.registry import keys
from expertbank.registry.store import Registry
from expertbank.registry.version import UNREADABLE_TAG

PREFIX = "erased/"


def record(registry: Registry, task: str, user: str, reason: str | None) -> None:
    values = {"time": datetime.now(UTC).isoformat(), "user": user, "reason": reason}
    for key, text in keys.escaped({PREFIX + task: json.dumps(values, ensure_ascii=False)}).items():
        registry.set_model_tag(key, text)


def times(tags: Mapping[str, str]) -> dict[str, float]:
    """Return when each task was last erased, from the registered model's tags."""
    found = {}
    for key, value in keys.restored(tags).items():
        if key.startswith(PREFIX):
            with suppress(*UNREADABLE_TAG):
                erased_at = datetime.fromisoformat(json.loads(value)["time"])
                found[key.removeprefix(PREFIX)] = erased_at.timestamp()
    return found


def require_none_since(registry: Registry, task: str, asked_at: float) -> None:
    """Refuse a run that would bring back what was erased while it worked."""
    if (model := registry.model()) and times(model.tags).get(task, 0) > asked_at:
        raise DataError(
            f"{task} was erased after this run was asked for, so nothing is registered. If this "
            "data may be kept, learn it again.",
            anonymous=True,
        )
