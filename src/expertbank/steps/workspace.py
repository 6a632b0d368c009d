"""Where one task's files lie within a run's scratch space."""

import hashlib
import shutil
from pathlib import Path
from typing import Self

from expertbank.errors import UsageError

EMPTIED = "emptied"


def empty(scratch: Path) -> None:
    """Delete all that a run has in its scratch space, and leave a mark for any step run later."""
    for private in scratch.iterdir():
        shutil.rmtree(private, ignore_errors=True)
    (scratch / EMPTIED).touch()


class Workspace:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        if (self.folder.parent / EMPTIED).exists():
            raise UsageError(
                "This run has ended, and its images were deleted then, so Retry cannot go on with "
                "it. Use Clone run, or run the command again.",
                anonymous=True,
            )
        # These hold images, features and file names, and must not outlive the run.
        self.dataset = self.folder / "dataset"
        self.videos = self.folder / "videos"
        self.features = self.folder / "features"
        # These hold nothing of any single image.
        self.asked_at = self.folder / "asked-at"
        self.findings = self.folder / "findings"
        self.new_expert = self.folder / "new-expert"
        self.bank = self.folder / "bank"
        self.evaluation = self.folder / "evaluation"

    @classmethod
    def of(cls, scratch: Path | str, task: str) -> Self:
        """Return a task's workspace. Its name is a hash, as some disks ignore letter case."""
        return cls(Path(scratch, hashlib.sha256(task.encode()).hexdigest()[:12]))

    def beside(self, task: str) -> Self:
        """Return the workspace of another task of the same run."""
        return self.of(self.folder.parent, task)
