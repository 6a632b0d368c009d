"""Ways to run the steps of a request."""

import contextlib
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from expertbank.errors import ExpertbankError
from expertbank.steps import failure
from expertbank.steps.checkout import checkout
from expertbank.steps.ingest import ingest
from expertbank.steps.request import Request
from expertbank.steps.validate import validate


def in_process(request: Request, scratch: Path) -> None:
    names = ("dataset", "parent", "findings", "features", "newcomer", "bank", "evaluation")
    dataset, parent, findings, features, newcomer, bank, evaluation = (scratch / n for n in names)
    checkout(request, parent)
    ingest(request, dataset)
    if not validate(request, dataset, parent, findings):
        return

    # Only now, so that refused or known data never waits for torch.
    from expertbank.steps.calibrate import calibrate
    from expertbank.steps.evaluate import evaluate
    from expertbank.steps.register import register
    from expertbank.steps.train import train

    train(request, dataset, parent, features, newcomer)
    calibrate(request, parent, newcomer, features, bank)
    evaluate(request, bank, features, evaluation)
    register(request, findings, parent, newcomer, features, bank, evaluation)


def kfp_local(request: Request, scratch: Path) -> None:
    """The compiled graph, under KFP's own runner, with one process a component."""
    from kfp import local

    from expertbank.pipelines.learn import learn

    error_file, workspace = scratch / "error.json", scratch / "workspace"
    workspace.mkdir()
    runner = local.SubprocessRunner(use_venv=False)
    local.init(runner, str(scratch / "artifacts"), str(workspace))
    try:
        with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You may be attemping")  # KFP's own spelling
            learn(request=replace(request, error_file=str(error_file)).to_json())
    except RuntimeError as error:
        unexpected = ExpertbankError("A step of the pipeline failed. Its log is above.")
        raise failure.recover(error_file) or unexpected from error


RUNNERS: dict[str, Callable[[Request, Path], None]] = {"local": in_process, "kfp-local": kfp_local}
