from kfp.dsl import Markdown, Output

from expertbank.components import component


@component
def register_all(
    requests: list[str], workspace: str, run_id: str, mlflow_run: Output[Markdown]
) -> None:
    """Adds every gathered expert to the champion, and registers one version."""
    from pathlib import Path

    from expertbank.steps import failure, links
    from expertbank.steps.learn import register
    from expertbank.steps.request import Request

    with failure.reported(requests[0]) as first:
        arrivals = register.gathered(map(Request.from_json, requests), workspace)
        version = register.register(arrivals, None, links.tags(first, run_id)) if arrivals else None
        links.write(first, version, Path(mlflow_run.path))
