from expertbank.components import component


@component
def clean_up(workspace: str) -> None:
    """Removes the run's images, features and file names, however the run ended."""
    import shutil
    from pathlib import Path

    for private in Path(workspace).iterdir():
        shutil.rmtree(private, ignore_errors=True)
