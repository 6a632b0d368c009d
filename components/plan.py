from kfp.dsl import Input, Model, OutputPath

from expertbank.components import component


@component
def plan(
    request: str,
    workspace: str,
    parent: Input[Model],
    folder: OutputPath(str),  # type: ignore[valid-type]
    cache_key: OutputPath(str),  # type: ignore[valid-type]
) -> list[str]:
    """Decides the trunk and the input size. Returns the parts whose features to compute."""
    from pathlib import Path

    from expertbank.steps import failure
    from expertbank.steps.request import LearnRequest
    from expertbank.steps.workspace import Workspace

    with failure.reported(LearnRequest, request) as asked:
        from expertbank.steps.learn import embed, plan

        work = Workspace.of(workspace, asked.task)
        planned = plan.plan(asked, Path(parent.path), work)
        Path(folder).write_text(str(work.folder))
        Path(cache_key).write_text(planned.cache_key)
        return embed.parts(planned)
