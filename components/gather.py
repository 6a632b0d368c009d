from kfp.dsl import Artifact, Input, Model

from expertbank.components import component


@component
def gather(folder: str, findings: Input[Artifact], newcomer: Input[Model]) -> None:
    """Leaves a trained task in the workspace, where the end of a backfill finds it."""
    import shutil

    from expertbank.steps.workspace import Workspace

    work = Workspace(folder)
    shutil.copytree(findings.path, work.findings, dirs_exist_ok=True)
    shutil.copytree(newcomer.path, work.newcomer, dirs_exist_ok=True)
