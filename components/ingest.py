from expertbank.components import component


@component
def ingest(request: str, workspace: str) -> None:
    """Reads and decodes the source into the workspace."""
    from pathlib import Path

    from expertbank.steps import failure, ingest

    with failure.reported(request) as asked:
        ingest.ingest(asked, Path(workspace, "dataset"))
