from kfp.dsl import Artifact, Input, Model, Output

from expertbank.components import component


@component
def evaluate(
    request: str, workspace: str, bank: Input[Model], evaluation: Output[Artifact]
) -> None:
    """Measures the new bank, and draws the run's plots."""
    from pathlib import Path

    from expertbank.steps import evaluate, failure

    with failure.reported(request) as asked:
        evaluate.evaluate(
            asked, Path(bank.path), Path(workspace, "features"), Path(evaluation.path)
        )
