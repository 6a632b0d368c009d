from expertbank.components import component


@component
def adaptify(request: str, workspace: str, method: str) -> None:
    """Trains one auxiliary model, or takes one filter, and tunes and tests it on the videos."""
    from expertbank.steps import failure
    from expertbank.steps.video import try_smoother
    from expertbank.steps.workspace import Workspace

    with failure.reported(request) as asked:
        try_smoother.adaptify(asked, Workspace.of(workspace, asked.task), method)
