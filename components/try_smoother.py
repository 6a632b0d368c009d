from expertbank.components import component


@component
def try_smoother(request: str, workspace: str, name: str) -> None:
    """Tunes and tests one smoother on the videos, after training any auxiliary model for it."""
    from expertbank.steps import failure
    from expertbank.steps.request import VideoRequest
    from expertbank.steps.workspace import Workspace

    with failure.reported(VideoRequest, request) as asked:
        from expertbank.steps.video.try_smoother import try_smoother

        try_smoother(asked, Workspace.of(workspace, asked.task), name)
