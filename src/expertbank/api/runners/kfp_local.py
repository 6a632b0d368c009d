"""Runs the compiled graph under KFP's own local runner, with one process for each component."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kfp import local

from expertbank import progress
from expertbank.data.sources import s3
from expertbank.errors import ExpertbankError
from expertbank.pipelines.graphs import graph_for
from expertbank.settings import REPORTS
from expertbank.steps import failure
from expertbank.steps.request import Request


class _Log(io.TextIOWrapper):
    """Takes all that KFP prints, and shows the steps' own lines as progress."""

    def __init__(self, file: Path) -> None:
        super().__init__(file.open("wb"), "utf-8", "backslashreplace", line_buffering=True)

    def write(self, text: str) -> int:
        if text.startswith(progress.MARK):
            progress.announce(text.removeprefix(progress.MARK).rstrip())
        return super().write(text)


def run(requests: Sequence[Request], folder: Path) -> None:
    workspace = folder / "workspace"
    workspace.mkdir()
    local.init(local.SubprocessRunner(use_venv=False), str(folder / "artifacts"), str(workspace))
    error_files = [str(folder / f"error-{index}.json") for index in range(len(requests))]
    requests = [replace(r, error_file=f) for r, f in zip(requests, error_files, strict=True)]
    graph, arguments = graph_for(requests, cluster=None)
    file = _log_file(requests[0])
    progress.announce(f"KFP's log goes to {file}")
    try:
        with _Log(file) as log, progress.quiet_output(log), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You may be attemping")  # This is KFP's spelling.
            graph(**arguments)
    except RuntimeError as error:
        unexpected = ExpertbankError(f"A step of the pipeline failed. Its log is in {file}.")
        raise next(filter(None, map(failure.recover, error_files)), unexpected) from error


def _log_file(request: Request) -> Path:
    """Make the file, beside the data report if that is on this machine. It names the source."""
    is_local = request.report and not s3.is_s3_uri(request.report)
    folder = Path(str(request.report)).parent if is_local else REPORTS
    folder.mkdir(parents=True, exist_ok=True)
    (file := folder / f"{request.task}-kfp.log").touch(mode=0o600)
    return file
