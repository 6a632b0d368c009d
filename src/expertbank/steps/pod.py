"""What the first step of a run does when it is a pod, whose own disk ends with it."""

import os

from expertbank.cluster import IN_POD
from expertbank.data.sources import locations, s3
from expertbank.errors import UsageError
from expertbank.steps.request import Request


def start(request: Request) -> None:
    """Tell the submitter that the run has started, and refuse one whose work would be lost."""
    if request.start_file:
        locations.write(request.start_file, b"")
    if os.environ.get(IN_POD) and not request.home:
        _require_lasting_registry(request)


def _require_lasting_registry(request: Request) -> None:
    # These import MLflow, which reading the images does not need.
    from expertbank.registry import lock
    from expertbank.registry.store import Registry

    registry = Registry(request.bank)
    if registry.embedded:
        raise UsageError(
            "The pods know no MLflow server, so the bank would vanish with them. Put "
            "MLFLOW_TRACKING_URI into their Secret.",
            anonymous=True,
        )
    if not s3.is_s3_uri(lock.require_usable(registry)):
        raise UsageError(
            "The bank's lock would vanish with this pod. Put EXPERTBANK_LOCK, an s3:// prefix, "
            "into the pods' Secret.",
            anonymous=True,
        )
