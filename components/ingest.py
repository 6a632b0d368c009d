from expertbank.components import component


@component
def ingest(request: str, workspace: str) -> None:
    """Reads and decodes the source into the workspace."""
    from expertbank.steps import failure
    from expertbank.steps.learn import ingest
    from expertbank.steps.workspace import Workspace

    with failure.reported(request) as asked:
        work = Workspace.of(workspace, asked.task)
        ingest.ingest(asked, work.dataset)
