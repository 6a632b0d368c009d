"""The lock under which a bank's aliases move.

Aliases have no compare-and-swap, so two runs that extended one champion at once would lose an
expert. On a server, the registered model records the lock's folder, and all clients must use it.
"""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from expertbank import leases, progress
from expertbank.data.sources import conditions, locations, s3
from expertbank.errors import ExpertbankError, UsageError
from expertbank.registry.store import Registry

TAG = "lock"
PROOF = "README"
PROOF_TEXT = b"The lock of an expert bank lives here. Clients that cannot see this file refuse.\n"


@contextmanager
def locked(registry: Registry) -> Iterator[leases.Confirm]:
    """Hold the bank's lock. The registered model is created if it is missing."""
    if registry.embedded:
        require_usable(registry)
        registry.home.mkdir(parents=True, exist_ok=True)
        file = str(registry.home / f"{registry.name}.lock")
        with leases.hold(file) as confirm:
            registry.ensure_model({TAG: f"{registry.name}.lock, beside the database"})
            yield confirm
        return
    if recorded(registry) is None:
        folder = locations.join(
            require_usable(registry), f"{registry.name}-{uuid.uuid4().hex[:12]}"
        )
        if not s3.is_s3_uri(folder):
            progress.announce(
                f"The bank's lock goes in {folder}. "
                "For other machines to change the bank, see EXPERTBANK_LOCK."
            )
        locations.write(locations.join(folder, PROOF), PROOF_TEXT)
        registry.ensure_model({TAG: folder})  # If two first runs race, the first tag stays.
    with leases.hold(locations.join(reachable_folder(registry), "lock")) as confirm:
        yield confirm


def require_usable(registry: Registry) -> str:
    """Refuse a registry whose lock could not be taken, and return where that is or will be."""
    if registry.embedded:
        with registry.explain_errors():
            registry.embedded.require_writable()
        return str(registry.home)
    folder = reachable_folder(registry) or proposed(registry)
    if s3.is_s3_uri(folder):
        conditions.prove(s3.Address.parse(folder))
    return folder


def recorded(registry: Registry) -> str | None:
    model = registry.model()
    return model.tags.get(TAG) if model and not registry.embedded else None


def proposed(registry: Registry) -> str:
    """Return where a new bank's lock goes. Without S3, only this machine can change the bank."""
    if chosen := os.environ.get("EXPERTBANK_LOCK"):
        return chosen if s3.is_s3_uri(chosen) else os.path.abspath(chosen)
    if s3.is_s3_uri(artifacts := registry.artifact_root()):
        return f"s3://{s3.Address.parse(artifacts).bucket}/expertbank-locks"
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return str(Path(state, "expertbank", "locks"))


def reachable_folder(registry: Registry) -> str:
    """Return the lock's folder, or refuse if this client cannot reach it.

    Another store or machine may have a folder of the same name, so a file in it is the proof.
    """
    if (folder := recorded(registry)) is None:
        return ""
    refusal = f"The lock of the bank {registry.name!r} is at {folder}, which cannot be reached"
    try:
        found = locations.read(locations.join(folder, PROOF))
    except ExpertbankError as error:
        raise type(error)(
            f"{refusal}. {error}", anonymous=f"{refusal}. {error.anonymous}"
        ) from error
    if found is None:
        raise UsageError(
            f"{refusal} from here. Use the same store or machine. If the lock is gone for good, "
            f"stop all runs and delete the registered model's tag {TAG!r}.",
            anonymous=True,
        )
    return folder
