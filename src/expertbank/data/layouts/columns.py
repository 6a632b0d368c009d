"""Finds what each column of a table holds, from its name, its values, or the user's word."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from expertbank.data.layouts import words
from expertbank.data.layouts.sheets import Cells, Sheet
from expertbank.data.sources.choices import ROLES
from expertbank.errors import DataError, NoLabelsError


def _ids(things: str, endings: str) -> list[str]:
    return [" ".join(thing + ending for ending in endings.split()) for thing in things.split()]


NAMES = {
    "path": [
        "path",
        "filename file image filepath imagepath",
        "imagename imagefile imagefilename imgname imgpath img fname video videopath",
        "imageid imageindex imgid idcode isicid videoid sopinstanceuid",
        "id name",
    ],
    "label": [
        "label",
        "class diagnosis",
        "dx findinglabels findinglabel finding choice labels classname category target level",
    ],
    "patient": [
        "patient",
        "patientid",
        *_ids("patient subject participant person pat", "id no nr num number uid code name"),
        "subject participant mrn pid",
    ],
    "case": [
        *_ids("case lesion slide", "id no nr number uid"),
        *_ids("study exam series video clip group", "id uid instanceuid"),
        "accessionnumber",
        "fold kfold",
    ],
    "split": ["split", "set subset partition datasplit splitname traintest"],
    "first_frame": ["firstframe"],
    "last_frame": ["lastframe"],
    "start_s": ["starts"],
    "end_s": ["ends"],
}  # fmt: skip
"""Each role's names, without case, spaces or punctuation. An earlier line wins over a later."""
MAY_BE_IDS = ("case", "lesion", "study", "exam", "slide", "group")
"""A column of such a name holds ids if it has `MANY_IDS` values, and otherwise a kind."""
MANY_IDS = 10
FLAGS = {
    "isvalid": ("train", "val"),
    "isval": ("train", "val"),
    "istest": ("train", "test"),
    "istrain": ("test", "train"),
}
"""The splits that a no and a yes stand for, in a column of such a name."""
ONE_HOT_SHARE = 0.9
Named = Mapping[str, str | None]


def header_score(cells: Cells, named: Named) -> int:
    """Score a row as the header: best with a path and a label, and otherwise by its cells."""
    names = set(map(plain, cells))
    has_path, has_label = (
        any(names.intersection(line.split()) for line in NAMES[role])
        or plain(named.get(role) or "?") in names - {""}
        for role in ("path", "label")
    )
    filled = sum(bool(cell.strip()) for cell in cells)
    return 2**20 if has_path and has_label else filled + 2 * has_path * max(filled, 1)


@lru_cache(maxsize=64)
def mark(cell: str) -> bool | None:
    """Return whether a cell says yes or no, as 1 and 0 do, or None if it says something else."""
    text = {"true": "1", "false": "0", "": "0"}.get(cell.casefold(), cell)
    with suppress(ValueError):
        return {0.0: False, 1.0: True}.get(float(text.replace(",", ".")))
    return None


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


@dataclass(frozen=True)
class ColumnRoles:
    """The places of a sheet's columns, by their roles."""

    sheet: Sheet
    places: dict[str, int]
    one_hot: list[int]
    """Each of these is a class, if no column holds the labels."""

    @classmethod
    def of(cls, sheet: Sheet, named: Named, *, needs_labels: bool) -> Self:
        if needs_labels:
            return cls._of(sheet, named, needs_labels=True)
        # Only the paths must be there. Patients are taken if their column is plain. Labels are not
        # guessed, since columns such as "category", or "male" and "female", may mean anything.
        labels = ["label"] if named.get("label") or "label" in map(plain, sheet.header) else []
        for roles in (["patient", "case", *labels], ["patient", "case"]):
            with suppress(DataError):
                return cls._of(sheet, _only(named, "path", *roles), needs_labels=False)
        return cls._of(sheet, _only(named, "path"), needs_labels=False)

    @classmethod
    def _of(cls, sheet: Sheet, named: Named, *, needs_labels: bool) -> Self:
        places, one_hot = {}, []
        for role, name in named.items():
            if name and len(found := _named(sheet, name, several=role == "label")) > 1:
                one_hot = found
            elif name:
                places[role] = found[0]
        settled = {*named, "case"} if "patient" in named else set(named)
        for role in (role for role in NAMES if role not in settled):
            free = [at for at in range(len(sheet.header)) if at not in [*places.values(), *one_hot]]
            if (place := _find(sheet, role, free)) is not None:
                places[role] = place
        if {"case", "split"} <= places.keys() and "fold" in plain(sheet.header[places["case"]]):
            del places["case"]  # Folds may divide the given splits, and are then no cases.
        if needs_labels and "label" not in places:
            one_hot = one_hot or _one_hot(sheet, set(places.values()))
        columns = cls(sheet, places, one_hot)
        columns._check(needs_labels)
        return columns

    @property
    def others(self) -> dict[str, int]:
        """The named columns that have no role."""
        used = {*self.places.values(), *self.one_hot}
        return {name: at for at, name in enumerate(self.sheet.header) if name and at not in used}

    @property
    def to_copy(self) -> list[str]:
        """The columns that a spreadsheet of predictions copies. It has its own path and patient."""
        header = self.sheet.header
        own = [at for role, at in self.places.items() if role == plain(header[at]) != "label"]
        return [name for at, name in enumerate(header) if name and at not in own]

    def note(self) -> str:
        header = self.sheet.header
        roles = {role: header[at] for role, at in self.places.items()}
        if self.one_hot:
            roles["label"] = "+".join(header[at] for at in self.one_hot)
        told = ", ".join(f"{role}={roles[role]}" for role in ROLES if role in roles)
        note = f"The table is {self.sheet.name}, with the columns {told}."
        return (
            f"{note} These are not used for learning: {_some([*self.others])}."
            if self.others
            else note
        )

    def _check(self, needs_labels: bool) -> None:
        sheet, needed = self.sheet, ["path", "label"] if needs_labels else ["path"]
        found = {*self.places, "label"} if self.one_hot else set(self.places)
        if lacking := [role for role in needed if role not in found]:
            option = ",".join(f"{role}=NAME" for role in lacking)
            advice = f"Say which does with --columns {option}, or with 'columns' in task.yaml."
            if "label" in lacking:
                advice += " Name columns of 0 and 1 as label=A+B+C."
            fault = f"has no column that is known to hold the {' or the '.join(lacking)}."
            raise _refusal(sheet, fault, advice)
        names = set(map(plain, sheet.header))
        if (
            needs_labels
            and not self.places.keys() & {"first_frame", "start_s"}
            and {"startframe", "endframe"} & names
        ):
            raise DataError(
                f"{sheet.name} has a start or end frame. Call them first_frame and last_frame, "
                "which count from 0 and include both ends, or name them so with --columns.",
                anonymous=True,
            )
        for pair in (("first_frame", "last_frame"), ("start_s", "end_s")):
            if sum(role in self.places for role in pair) == 1:
                raise DataError(
                    f"{sheet.name} has only one of the columns {' and '.join(pair)}.",
                    anonymous=True,
                )


def _only(named: Named, *roles: str) -> Named:
    """Return the user's choices for some roles, with every other role turned off."""
    others = dict.fromkeys(NAMES.keys() - set(roles))
    return others | {role: named[role] for role in roles if role in named}


def _named(sheet: Sheet, name: str, *, several: bool) -> list[int]:
    """Return the column that the user named, or the one-hot columns of `A+B+C`."""
    for same in (str.strip, plain):
        if found := [at for at, each in enumerate(sheet.header) if same(each) == same(name) != ""]:
            return found[:1]
    if several and "+" in name:
        return [_named(sheet, part, several=False)[0] for part in name.split("+")]
    raise _refusal(sheet, f"has no column {name!r}.", "Check --columns.")


def _find(sheet: Sheet, role: str, free: list[int]) -> int | None:
    names = {at: plain(sheet.header[at]) for at in free}
    for line in NAMES[role]:
        found = [at for at in free if names[at] in line.split()]
        if len(found) > 1:
            first, second = (sheet.header[at] for at in found[:2])
            raise DataError(
                f"{sheet.name} has the columns {first!r} and {second!r}, and either could be the "
                f"{role}. Choose one with --columns {role}=NAME.",
                anonymous=True,
            )
        if found and (role not in ("patient", "case", "split") or any(sheet.column(found[0]))):
            return found[0]
    if role == "case":
        bare = (at for name in MAY_BE_IDS for at in free if names[at] == name)
        return next((at for at in bare if len(set(sheet.column(at))) >= MANY_IDS), None)
    if role == "split":
        return next((at for at in free if names[at] in FLAGS or _holds_splits(sheet, at)), None)
    return None


def _holds_splits(sheet: Sheet, at: int) -> bool:
    """Tell whether a column of any name says which images are for training, and which are not."""
    values = set(sheet.column(at))
    return len(values) < MANY_IDS and (
        "train" in map(words.split_named, values)
        and len(set(map(words.split_mentioned, values - {""}))) > 1
    )


def _one_hot(sheet: Sheet, taken: set[int]) -> list[int]:
    """Return the columns of zeros and ones, if nearly all rows have a one in just one of them."""

    def is_binary(at: int) -> bool:
        """An odd cell, such as -1 for "uncertain", is a fault of its row."""
        marks = [mark(cell) for cell in sheet.column(at) if cell]
        return bool(marks) and marks.count(None) <= (1 - ONE_HOT_SHARE) * len(marks)

    binary = [
        at for at, name in enumerate(sheet.header) if name and at not in taken and is_binary(at)
    ]
    ones = (sum(mark(cells[at]) is True for at in binary) for _, cells in sheet.rows)
    is_one_hot = len(binary) > 1 and list(ones).count(1) >= ONE_HOT_SHARE * len(sheet.rows) > 0
    return binary if is_one_hot else []


def _some(names: list[str], most: int = 30) -> str:
    more = f", and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _refusal(sheet: Sheet, fault: str, advice: str) -> NoLabelsError:
    """A table without a header has a file's name or a patient's id there, so logs do not get it."""
    found = _some([repr(name) for name in sheet.header if name]) or "none"
    return NoLabelsError(
        f"{sheet.name} {fault} Its columns: {found}. {advice}",
        anonymous=f"{sheet.name} {fault} {advice}",
    )
