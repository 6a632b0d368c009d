from kfp.dsl import Markdown, Output

from expertbank.components import component


@component
def register_all(
    requests: list[str], workspace: str, run_id: str, mlflow_run: Output[Markdown]
) -> None:
    """Adds every gathered expert to the champion, and registers one version."""
    from pathlib import Path

    from expertbank.steps import failure, links
    from expertbank.steps.request import LearnRequest

    with failure.reported(LearnRequest, requests[0]) as first:
        from expertbank.steps.learn import register

        tasks = register.find_trained(map(LearnRequest.from_json, requests), workspace)
        version = register.register(tasks, None, links.tags(first, run_id)) if tasks else None
        links.write(first, version, Path(mlflow_run.path))
