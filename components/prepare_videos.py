from kfp.dsl import Input, Model

from expertbank.components import component


@component
def prepare_videos(request: str, workspace: str, parent: Input[Model]) -> list[str]:
    """Checks the held-out videos, and runs the main model on them. Returns the smoothers to try."""
    from pathlib import Path

    from expertbank.steps import failure, pod
    from expertbank.steps.request import VideoRequest
    from expertbank.steps.workspace import Workspace

    with failure.reported(VideoRequest, request) as asked:
        from expertbank.steps.video.prepare_videos import prepare_videos

        pod.start(asked)
        return prepare_videos(asked, Path(parent.path), Workspace.of(workspace, asked.task))
