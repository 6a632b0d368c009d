from kfp.dsl import Artifact, Input, Model, Output

from expertbank.components import component


@component
def evaluate(
    request: str,
    workspace: str,
    parent: Input[Model],
    bank: Input[Model],
    evaluation: Output[Artifact],
) -> None:
    """Measures the new bank, and draws the run's plots."""
    from pathlib import Path

    from expertbank.steps import failure
    from expertbank.steps.request import LearnRequest
    from expertbank.steps.workspace import Workspace

    with failure.reported(LearnRequest, request) as asked:
        from expertbank.steps.learn import evaluate

        work = Workspace.of(workspace, asked.task)
        evaluate.evaluate(asked, Path(parent.path), work, Path(bank.path), Path(evaluation.path))
