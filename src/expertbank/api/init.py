"""The command `init`, which makes a folder a DVC project that builds a bank."""

import subprocess
import sys
from dataclasses import dataclass
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from expertbank import __version__
from expertbank.errors import ExpertbankError, UsageError

STAGES, PARAMS = "dvc.yaml", "params.yaml"


@dataclass(frozen=True)
class Project:
    written: list[str]
    kept: list[str]
    """What was there already, and was left as it is."""


def init(folder: Path | str = ".") -> Project:
    """Write `dvc.yaml` and `params.yaml`, and start DVC there. No file is ever replaced."""
    folder, templates = Path(folder), files("expertbank.api") / "project"
    stages = (templates / STAGES).read_bytes().replace(b"RELEASE", __version__.encode())
    if (folder / STAGES).exists() and (folder / STAGES).read_bytes() != stages:
        raise UsageError(
            f"{folder / STAGES} has other stages than expertbank {__version__} would write. Move "
            "it away and run this again, or run this in a folder of its own."
        )
    if find_spec("dvc") is None:
        raise UsageError("DVC is not installed beside expertbank. Run: pip install 'dvc[s3]'")
    folder.mkdir(parents=True, exist_ok=True)
    kept = [name for name in (".dvc", STAGES, PARAMS) if (folder / name).exists()]
    if ".dvc" not in kept:
        _start_dvc(folder)
    texts = {STAGES: stages, PARAMS: (templates / PARAMS).read_bytes()}
    for name in texts.keys() - kept:
        (folder / name).write_bytes(texts[name])
    return Project([name for name in (".dvc", *texts) if name not in kept], kept)


def _start_dvc(folder: Path) -> None:
    """Start DVC, with its usage reports and its check for updates turned off."""
    in_git = any((each / ".git").exists() for each in (folder, *folder.resolve().parents))
    kind = [] if (folder / ".git").exists() else ["--subdir" if in_git else "--no-scm"]
    quiet = (["config", f"core.{key}", "false"] for key in ("analytics", "check_update"))
    for arguments in (["init", *kind], *quiet):
        command = [sys.executable, "-m", "dvc", *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise ExpertbankError(f"'dvc {' '.join(arguments)}' failed: {done.stderr.strip()}")
