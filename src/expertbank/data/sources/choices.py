"""`task.yaml`, in which a source's folder makes the choices that a command's options would."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from expertbank.errors import DataError, UsageError
from expertbank.sections import Section
from expertbank.settings import require_name

TASK_FILE = "task.yaml"


@dataclass(frozen=True)
class Choices(Section):
    domain: str | None = None
    classes: tuple[str | int, ...] = ()
    replace: bool = False

    def __post_init__(self) -> None:
        if self.domain is not None:
            require_name("domain", self.domain)

    @classmethod
    def within(cls, folder: Path) -> Self:
        """Read a folder's file, if it has one. A fault in it is a fault of the data."""
        if not (file := folder / TASK_FILE).is_file():
            return cls()
        if not file.resolve().is_relative_to(folder.resolve()):
            raise DataError(f"{TASK_FILE} leads outside the task's folder.", anonymous=True)
        try:
            return cls.read(file)
        except UsageError as error:
            raise DataError(str(error), anonymous=f"The source's {TASK_FILE} is wrong.") from error
