"""Names whoever runs a command, for the record of versions and approvals."""

import getpass
import os
from contextlib import suppress


def current() -> str:
    """Return the name by which an MLflow server knows the user, or else the login name."""
    if name := os.environ.get("EXPERTBANK_USER") or os.environ.get("MLFLOW_TRACKING_USERNAME"):
        return name
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return getpass.getuser()
    return f"user {os.getuid()}"
