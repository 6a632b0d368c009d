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
    error_file, workspace = str(folder / "error.json"), folder / "workspace"
    workspace.mkdir()
    local.init(local.SubprocessRunner(use_venv=False), str(folder / "artifacts"), str(workspace))
    requests = [replace(request, error_file=error_file) for request in requests]
    graph, arguments = graph_for(requests, cluster=None)
    try:
        with progress.quiet_output(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You may be attemping")  # This is KFP's spelling.
            graph(**arguments)
    except RuntimeError as error:
        unexpected = ExpertbankError("A step of the pipeline failed. Its log is above.")
        raise failure.recover(error_file) or unexpected from error
