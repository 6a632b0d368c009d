from kfp.dsl import Model, Output

from expertbank.components import component


@component
def train(folder: str, content: str, newcomer: Output[Model]) -> None:
    """Trains the task's DisMax expert. `content` is there to be the key of KFP's cache."""
    from pathlib import Path

    from expertbank.steps import train
    from expertbank.steps.workspace import Workspace

    work = Workspace(folder)
    train.train(work.dataset, work.features, Path(newcomer.path))
