from kfp.dsl import Input, Model, Output

from expertbank.components import component


@component
def train(request: str, workspace: str, parent: Input[Model], newcomer: Output[Model]) -> None:
    """Trains the task's DisMax expert."""
    from pathlib import Path

    from expertbank.steps import failure, train

    with failure.reported(request) as asked:
        train.train(
            asked,
            Path(workspace, "dataset"),
            Path(parent.path),
            Path(workspace, "features"),
            Path(newcomer.path),
        )
