from kfp.dsl import Input, Model, Output

from expertbank.components import component


@component
def calibrate(
    request: str,
    workspace: str,
    parent: Input[Model],
    new_expert: Input[Model],
    bank: Output[Model],
) -> None:
    """Adds the expert to the bank, and calibrates the noise region, the density and their blend."""
    from pathlib import Path

    from expertbank.steps import failure
    from expertbank.steps.request import LearnRequest
    from expertbank.steps.workspace import Workspace

    with failure.reported(LearnRequest, request) as asked:
        from expertbank.steps.learn import calibrate

        work = Workspace.of(workspace, asked.task)
        calibrate.calibrate(asked, Path(parent.path), work, Path(new_expert.path), Path(bank.path))
