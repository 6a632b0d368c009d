"""What a user says about a source, in a command's options or in the source's `task.yaml`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from expertbank.errors import DataError, SettingError, UsageError
from expertbank.sections import Section
from expertbank.settings import require_name

TASK_FILE = "task.yaml"
NO_TABLE = "none"
Columns = Mapping[str, str | None]
ROLES = (
    "path",
    "label",
    "patient",
    "case",
    "split",
    "first_frame",
    "last_frame",
    "start_s",
    "end_s",
)


@dataclass(frozen=True, kw_only=True)
class Layout(Section):
    """How a source is laid out, where that is not plain."""

    table: str | None = None
    """The label table within a folder, or `NO_TABLE` if its folders give the labels."""
    columns: dict[str, str | None] = field(default_factory=dict)
    """The table's name for each of some `ROLES`. An empty name says that no column has the role."""
    images: str | None = None
    """The folder that holds the table's images."""

    def __post_init__(self) -> None:
        if unknown := self.columns.keys() - set(ROLES):
            raise SettingError(
                f"columns takes {', '.join(ROLES)}, and not {min(unknown)!r}", anonymous=True
            )

    @classmethod
    def given(cls, table: str | None, columns: Columns | None, images: Path | str | None) -> Self:
        """Take a function's arguments."""
        return cls(table=table, columns=dict(columns or {}), images=str(images) if images else None)

    def over(self, other: "Layout") -> "Layout":
        """Return this layout, with what it leaves open taken from the other."""
        return Layout(
            table=self.table or other.table,
            columns=other.columns | self.columns,
            images=self.images or other.images,
        )


@dataclass(frozen=True)
class Choices(Layout):
    """The keys of `task.yaml`."""

    domain: str | None = None
    classes: tuple[str | int, ...] = ()
    replace: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.domain is not None:
            object.__setattr__(self, "domain", require_name("domain", self.domain))

    @classmethod
    def within(cls, folder: Path, *, confined: bool) -> Self:
        """Read a folder's file, if it has one. A fault in it is a fault of the data."""
        if not (file := folder / TASK_FILE).is_file():
            return cls()
        if confined and not file.resolve().is_relative_to(folder.resolve()):
            raise DataError(f"{TASK_FILE} leads outside the task's folder.", anonymous=True)
        try:
            return cls.read(file)
        except UsageError as error:
            raise DataError(str(error), anonymous=f"The source's {TASK_FILE} is wrong.") from error
