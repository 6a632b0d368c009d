"""The code that a version came from."""

import json
import os
import subprocess
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import expertbank

PACKAGE = Path(expertbank.__file__).resolve().parent


def tags() -> dict[str, str]:
    """`git_commit` is expertbank's. `project_commit` is the working folder's, as with DVC data."""
    commit = os.environ.get("EXPERTBANK_COMMIT") or _checked_out() or _installed()
    found = {
        "code_version": f"{expertbank.__version__}+{commit}" if commit else expertbank.__version__,
        "git_commit": commit,
        "mlflow.source.git.commit": commit.removesuffix("-dirty"),
        "project_commit": _head(Path.cwd()),
    }
    return {key: value for key, value in found.items() if value}


def _checked_out() -> str:
    """Not the commit of some other project, within whose folder the package was installed."""
    return _head(PACKAGE) if _git(PACKAGE, "ls-files", "__init__.py") else ""


def _installed() -> str:
    """pip records the commit of `pip install git+...`."""
    try:
        origin = json.loads(distribution("expertbank").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        return ""
    return str(origin.get("vcs_info", {}).get("commit_id", ""))


def _head(folder: Path) -> str:
    return _git(folder, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", *arguments]
    try:
        return subprocess.check_output(
            command, cwd=folder, stderr=subprocess.DEVNULL, text=True
        ).strip()
    except (FileNotFoundError, subprocess.CalledProcessError):
        return ""
