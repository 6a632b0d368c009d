from expertbank.components import component


@component
def ingest(request: str, workspace: str) -> None:
    """Reads and decodes the source into the workspace."""
    from expertbank.steps import failure, pod
    from expertbank.steps.learn import ingest
    from expertbank.steps.request import LearnRequest
    from expertbank.steps.workspace import Workspace

    with failure.reported(LearnRequest, request) as asked:
        pod.start(asked)
        ingest.ingest(asked, Workspace.of(workspace, asked.task))
