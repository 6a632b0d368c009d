from kfp.dsl import Markdown, Output

from expertbank.components import component


@component
def register_smoother(
    request: str, workspace: str, run_id: str, mlflow_run: Output[Markdown]
) -> None:
    """Chooses among the smoothers, logs their figures, and registers the winner with its expert."""
    from pathlib import Path

    from expertbank.steps import failure, links
    from expertbank.steps.request import VideoRequest
    from expertbank.steps.workspace import Workspace

    with failure.reported(VideoRequest, request) as asked:
        from expertbank.steps.video.choose_smoother import choose_smoother
        from expertbank.steps.video.register_smoother import register_smoother

        work, tags = Workspace.of(workspace, asked.task), links.tags(asked, run_id)
        version = register_smoother(asked, work, *choose_smoother(asked, work), tags)
        links.write(asked, version, Path(mlflow_run.path))
