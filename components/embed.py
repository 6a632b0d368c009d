from expertbank.components import component


@component
def embed(request: str, workspace: str, part: str) -> None:
    """Computes the features of the test split, or of one shard of the other images and views."""
    from expertbank.steps import failure
    from expertbank.steps.request import LearnRequest
    from expertbank.steps.workspace import Workspace

    with failure.reported(LearnRequest, request) as asked:
        from expertbank.steps.learn import embed

        embed.embed(Workspace.of(workspace, asked.task), part)
