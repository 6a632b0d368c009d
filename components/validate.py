from kfp.dsl import Artifact, Input, Model, Output

from expertbank.components import component


@component
def validate(
    request: str, workspace: str, parent: Input[Model], findings: Output[Artifact]
) -> bool:
    """Runs the Great Expectations suite. Returns whether there is anything new to learn."""
    from pathlib import Path

    from expertbank.steps import failure
    from expertbank.steps.learn import validate
    from expertbank.steps.request import LearnRequest
    from expertbank.steps.workspace import Workspace

    with failure.reported(LearnRequest, request) as asked:
        work = Workspace.of(workspace, asked.task)
        return validate.validate(asked, Path(parent.path), work, Path(findings.path))
