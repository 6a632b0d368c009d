from kfp.dsl import Input, Model, OutputPath

from expertbank.components import component


@component
def plan(
    request: str,
    workspace: str,
    parent: Input[Model],
    folder: OutputPath(str),  # type: ignore[valid-type]
    content: OutputPath(str),  # type: ignore[valid-type]
) -> list[str]:
    """Settles the trunk and the input size. Returns the parts whose features to compute."""
    from pathlib import Path

    from expertbank.steps import failure
    from expertbank.steps.learn import embed, plan
    from expertbank.steps.workspace import Workspace

    with failure.reported(request) as asked:
        work = Workspace.of(workspace, asked.task)
        planned = plan.plan(asked, work.dataset, Path(parent.path), work.features)
        Path(folder).write_text(str(work.folder))
        Path(content).write_text(planned.content)
        return embed.parts(planned)
