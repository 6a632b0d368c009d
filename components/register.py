from kfp.dsl import Artifact, Input, Markdown, Model, Output

from expertbank.components import component


@component
def register(
    request: str,
    workspace: str,
    run_id: str,
    findings: Input[Artifact],
    parent: Input[Model],
    newcomer: Input[Model],
    bank: Input[Model],
    evaluation: Input[Artifact],
    mlflow_run: Output[Markdown],
) -> None:
    """Logs the run, registers the new version, and lets the gate decide on it."""
    from pathlib import Path

    from expertbank.steps import failure, links
    from expertbank.steps.learn import register
    from expertbank.steps.workspace import Workspace

    with failure.reported(request) as asked:
        work = Workspace.of(workspace, asked.task)
        arrival = register.Arrival(asked, Path(findings.path), Path(newcomer.path), work)
        candidate = register.Candidate(Path(parent.path), Path(bank.path), [Path(evaluation.path)])
        version = register.register([arrival], candidate, links.tags(asked, run_id))
        links.write(asked, version, Path(mlflow_run.path))
