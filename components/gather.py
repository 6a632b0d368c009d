from kfp.dsl import Artifact, Input, Model

from expertbank.components import component


@component
def gather(folder: str, findings: Input[Artifact], new_expert: Input[Model]) -> None:
    """Leaves a trained task in the workspace, where the end of a backfill finds it."""
    import shutil

    from expertbank.steps import failure
    from expertbank.steps.workspace import Workspace

    with failure.reported_to(None):
        work = Workspace(folder)
        shutil.copytree(findings.path, work.findings, dirs_exist_ok=True)
        shutil.copytree(new_expert.path, work.new_expert, dirs_exist_ok=True)
