from kfp.dsl import Model, Output

from expertbank.components import component


@component
def train(folder: str, cache_key: str, new_expert: Output[Model]) -> None:
    """Trains the task's DisMax expert and its stand-ins. Only KFP's cache reads `cache_key`."""
    from pathlib import Path

    from expertbank.steps import failure
    from expertbank.steps.workspace import Workspace

    with failure.reported_to(None):
        from expertbank.steps.learn import train
        from expertbank.steps.learn.plan import Plan

        planned = Plan.read(work := Workspace(folder))
    with failure.reported_to(planned.error_file):
        train.train(work, Path(new_expert.path))
