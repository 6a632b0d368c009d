from expertbank.components import component


@component
def clean_up(workspace: str) -> None:
    """Removes the run's images, features and file names, however the run ended."""
    from pathlib import Path

    from expertbank.steps.workspace import empty

    empty(Path(workspace))
