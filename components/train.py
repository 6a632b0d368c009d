from kfp.dsl import Model, Output

from expertbank.components import component


@component
def train(folder: str, content: str, newcomer: Output[Model]) -> None:
    """Trains the task's DisMax expert. `content` is there to be the key of KFP's cache."""
    from pathlib import Path

    from expertbank.steps import failure
    from expertbank.steps.learn import train
    from expertbank.steps.learn.plan import Plan
    from expertbank.steps.workspace import Workspace

    work = Workspace(folder)
    with failure.reported_to(Plan.read(work.features).error_file):
        train.train(work.dataset, work.features, Path(newcomer.path))
