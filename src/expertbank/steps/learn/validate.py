"""Stops bad data before it trains."""

from dataclasses import replace
from pathlib import Path

from expertbank import progress, records
from expertbank.bank.storage import manifest
from expertbank.data.dataset import Dataset
from expertbank.data.sources import locations
from expertbank.data.validation import expectations
from expertbank.data.validation.findings import Validation
from expertbank.errors import DataError, UsageError
from expertbank.reports import pages
from expertbank.steps.request import Request

FINDINGS = "findings.json"


def validate(request: Request, dataset: Path, parent: Path, findings: Path) -> bool:
    """Raises if the data is refused. Returns whether there is anything new to learn."""
    validation = inspect(request, dataset, parent)
    anonymous = validation.anonymous()
    if validation.refused:
        raise DataError(validation.refusal(), anonymous=anonymous.refusal())
    for finding in anonymous.findings:
        progress.stage(f"  {finding.title} ({len(finding.cases):,} in the data report)")
    if anonymous.passed_over:
        progress.stage(f"  Files passed over, as they are not images: {anonymous.passed_over:,}")
    records.write(anonymous, findings / FINDINGS)
    (findings / "report.html").write_bytes(pages.validation(anonymous, request.task))
    asked = (request.task, validation.digest, request.settings.of_task())
    return all((task.name, task.digest, task.settings) != asked for task in manifest.tasks(parent))


def inspect(request: Request, dataset: Path, parent: Path) -> Validation:
    """Run the suite, and leave the user's report."""
    progress.stage("Validating")
    others = [task for task in manifest.tasks(parent) if task.name != request.task]
    labels = {label for task in others for label in task.classes}
    validation = expectations.validate(Dataset.open(dataset), request.suite, labels)
    if request.report:
        try:
            locations.write(request.report, pages.validation(validation, request.task))
        except OSError as error:
            raise UsageError(
                f"Cannot write the data report {request.report}: {error.strerror}. "
                "Name another file with --report."
            ) from error
    return replace(validation, report=request.report)
