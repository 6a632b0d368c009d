"""Finds the git commits that a version came from."""

import json
import os
import subprocess
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import expertbank

PACKAGE = Path(expertbank.__file__).resolve().parent


def tags() -> dict[str, str]:
    """Return the tags. `git_commit` is expertbank's, and `project_commit` the working folder's."""
    commit = os.environ.get("EXPERTBANK_COMMIT") or _checked_out() or _installed()
    found = {
        "code_version": f"{expertbank.__version__}+{commit}" if commit else expertbank.__version__,
        "git_commit": commit,
        "mlflow.source.git.commit": commit.removesuffix("-dirty"),
        "project_commit": _head(Path.cwd()),
    }
    return {key: value for key, value in found.items() if value}


def _checked_out() -> str:
    """Return the clone's commit, but not that of another project that holds an installed copy."""
    return _head(PACKAGE) if _git(PACKAGE, "ls-files", "__init__.py") else ""


def _installed() -> str:
    """Return the commit that pip recorded for `pip install git+...`."""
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
    except FileNotFoundError, subprocess.CalledProcessError:
        return ""
