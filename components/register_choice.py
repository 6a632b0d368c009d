from kfp.dsl import Markdown, Output

from expertbank.components import component


@component
def register_choice(
    request: str, workspace: str, run_id: str, mlflow_run: Output[Markdown]
) -> None:
    """Chooses among the methods, logs their figures, and registers the choice with its expert."""
    from pathlib import Path

    from expertbank.steps import failure, links
    from expertbank.steps.video import register_smoother
    from expertbank.steps.workspace import Workspace

    with failure.reported(request) as asked:
        work, tags = Workspace.of(workspace, asked.task), links.tags(asked, run_id)
        links.write(
            asked, register_smoother.register_choice(asked, work, tags), Path(mlflow_run.path)
        )
