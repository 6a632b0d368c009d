from kfp.dsl import Input, Model

from expertbank.components import component


@component
def screen(request: str, workspace: str, parent: Input[Model]) -> list[str]:
    """Checks the held-out videos, and runs the main model on them. Returns the methods to try."""
    from pathlib import Path

    from expertbank.steps import failure
    from expertbank.steps.video import prepare_videos
    from expertbank.steps.workspace import Workspace

    with failure.reported(request) as asked:
        return prepare_videos.screen(asked, Path(parent.path), Workspace.of(workspace, asked.task))
