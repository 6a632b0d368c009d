from kfp.dsl import Artifact, Input, Markdown, Model, Output

from expertbank.components import component


@component
def register(
    request: str,
    workspace: str,
    run_id: str,
    findings: Input[Artifact],
    parent: Input[Model],
    new_expert: Input[Model],
    bank: Input[Model],
    evaluation: Input[Artifact],
    mlflow_run: Output[Markdown],
) -> None:
    """Logs the run, registers the new version, and lets the gate decide on it."""
    from pathlib import Path

    from expertbank.steps import checkout, failure, links
    from expertbank.steps.request import LearnRequest
    from expertbank.steps.workspace import Workspace

    with failure.reported(LearnRequest, request) as asked:
        from expertbank.steps.learn import register

        work = Workspace.of(workspace, asked.task)
        task = register.TrainedTask(asked, work, Path(findings.path), Path(new_expert.path))
        number = checkout.version_of(Path(parent.path))
        candidate = register.Candidate(number, Path(bank.path), [Path(evaluation.path)])
        version = register.register([task], candidate, links.tags(asked, run_id))
        links.write(asked, version, Path(mlflow_run.path))
