"""The gate's policy belongs to the bank. A tag of the registered model holds it."""

import json
from dataclasses import asdict

from expertbank.errors import UsageError
from expertbank.registry.store import Registry
from expertbank.registry.version import POLICY, UNREADABLE_TAG
from expertbank.settings import Policy


def stored(registry: Registry) -> Policy:
    """Return the bank's policy. A bank of release 0.1.0 has that of its newest version."""
    if (model := registry.model()) is None:
        return Policy(manual_approval=False)
    if POLICY not in model.tags:
        used = (version.policy for version in reversed(registry.versions()))
        return Policy().changed_by(next(filter(None, used), None))
    try:
        return Policy.restore(json.loads(model.tags[POLICY]))
    except UNREADABLE_TAG as error:
        raise UsageError(
            f"The tag {POLICY!r} of the registered model {registry.name} is not a policy. Delete "
            "it in MLflow, and the bank takes the policy of its newest version.",
            anonymous=True,
        ) from error


def store(registry: Registry, policy: Policy) -> None:
    registry.set_model_tag(POLICY, json.dumps(asdict(policy)))


def differences(old: Policy, new: Policy) -> str:
    """Say which keys differ, with their values as a policy file would have them."""
    before = asdict(old)
    return ", ".join(
        f"{key} from {_written(before[key], 'one source')} to {_written(value, 'a new source')}"
        for key, value in asdict(new).items()
        if value != before[key]
    )


def _written(value: object, for_path: str) -> str:
    """A move is shown on the model card, which names no file."""
    return for_path if isinstance(value, str) else json.dumps(value)
