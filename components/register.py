from kfp.dsl import Artifact, Input, Model

from expertbank.components import component


@component
def register(
    request: str,
    workspace: str,
    findings: Input[Artifact],
    parent: Input[Model],
    newcomer: Input[Model],
    bank: Input[Model],
    evaluation: Input[Artifact],
) -> None:
    """Logs the run, registers the new version, and lets the gate decide on it."""
    from pathlib import Path

    from expertbank.steps import failure, register

    with failure.reported(request) as asked:
        register.register(
            asked,
            Path(findings.path),
            Path(parent.path),
            Path(newcomer.path),
            Path(workspace, "features"),
            Path(bank.path),
            Path(evaluation.path),
        )
