"""Runs the compiled graph under KFP's own local runner, with one process for each component."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kfp import local

from expertbank import progress
from expertbank.errors import ExpertbankError
from expertbank.pipelines.graphs import graph_for
from expertbank.steps import failure
from expertbank.steps.request import Request


def run(requests: Sequence[Request], folder: Path) -> None:
    workspace = folder / "workspace"
    workspace.mkdir()
    local.init(local.SubprocessRunner(use_venv=False), str(folder / "artifacts"), str(workspace))
    error_files = [str(folder / f"error-{index}.json") for index in range(len(requests))]
    requests = [replace(r, error_file=f) for r, f in zip(requests, error_files, strict=True)]
    graph, arguments = graph_for(requests, cluster=None)
    try:
        with progress.quiet_output(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You may be attemping")  # This is KFP's spelling.
            graph(**arguments)
    except RuntimeError as error:
        unexpected = ExpertbankError("A step of the pipeline failed. Its log is above.")
        raise next(filter(None, map(failure.recover, error_files)), unexpected) from error
