"""What validation found in a task."""

from dataclasses import dataclass, field, replace
from typing import Self

from expertbank.errors import DataError

SHOWN = 3
LEFT_OUT, PASSED_OVER = "Left out", "Files passed over"
"""The sentences of `Validation.reading` that the model card repeats start with these."""


@dataclass(frozen=True)
class Case:
    """One row, file or class that a finding is about."""

    detail: str
    row: int | None = None
    """The table's row, the array's index, or the file's place in a folder's sorted listing."""
    file: str | None = None

    def __str__(self) -> str:
        if self.row is None:
            return self.detail
        where = f"{self.file} (row {self.row})" if self.file else f"row {self.row}"
        return f"{where} {self.detail}".strip()


@dataclass(frozen=True)
class Finding:
    """One expectation that the data did not meet, with its cases."""

    title: str
    refuses: bool
    cases: list[Case]

    def anonymous(self) -> Self:
        """Return the finding with only row numbers, as details may quote files and patients.

        The "classes" of refused data may be patients' folders, so their names are dropped too.
        """
        if self.refuses and any(case.row is None for case in self.cases):
            return replace(self, cases=[Case(f"{len(self.cases):,} in all")])
        cases = [case if case.row is None else Case("", case.row) for case in self.cases]
        return replace(self, cases=cases)

    def lines(self) -> list[str]:
        more = len(self.cases) - SHOWN
        shown = [f"  {case}" for case in self.cases[:SHOWN]]
        return [f"{self.title}:", *shown, *([f"  and {more:,} more"] if more > 0 else [])]


def refuse(title: str, cases: list[Case]) -> None:
    """Raise a `DataError` that lists the cases, if there are any."""
    if cases:
        finding = Finding(title, True, cases)
        message, anonymous = ("\n".join(each.lines()) for each in (finding, finding.anonymous()))
        raise DataError(message, anonymous=anonymous)


@dataclass(frozen=True)
class Validation:
    """The result of validating a task."""

    digest: str
    counts: dict[str, dict[str, int]]
    """The number of images, by class and then by split."""
    made_splits: list[str]
    patients: int
    findings: list[Finding]
    passed_over: int
    passed_over_files: list[str]
    report: str | None = None
    """Where the page that names every file was written."""
    reading: list[str] = field(default_factory=list)
    """Sentences that say how the source was read."""
    groups: int = 0
    """The number of sets of images that were each kept in one split."""
    passed_over_kinds: dict[str, list[str]] = field(default_factory=dict)
    """The files that were passed over, by what they are."""

    @property
    def refused(self) -> bool:
        return any(finding.refuses for finding in self.findings)

    @property
    def left_out_notes(self) -> list[str]:
        return [line for line in self.reading if line.startswith(LEFT_OUT)]

    @property
    def passed_over_notes(self) -> list[str]:
        return [line for line in self.reading if line.startswith(PASSED_OVER)]

    def anonymous(self) -> Self:
        """Return only the counts and row numbers, which may go to MLflow and to logs."""
        findings = [finding.anonymous() for finding in self.findings]
        reading = [] if self.refused else self.reading
        unnamed = replace(self, passed_over_files=[], passed_over_kinds={}, report=None)
        return replace(unnamed, findings=findings, reading=reading)

    def refusal(self) -> str:
        lines = [line for finding in self.findings if finding.refuses for line in finding.lines()]
        where = [f"Every finding is in {self.report}"] if self.report else []
        if self.reading:
            lines += ["It was read in this way:", *(f"  {each}" for each in self.reading)]
        return "\n".join(["The data was refused.", *lines, *where])
