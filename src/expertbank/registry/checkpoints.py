"""Where fine-tuning keeps a task's weights, so that a killed run can go on."""

from pathlib import Path

from expertbank import records

FOLDER = "checkpoints"


def folder(root: Path, bank: str, task: str, *, is_video: bool) -> Path:
    return root.resolve() / records.digest([bank, task, is_video])[:12]
