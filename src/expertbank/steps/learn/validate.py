"""Stops a run before it trains, if its data is bad, does not fit the bank, or is not new."""

from dataclasses import replace
from pathlib import Path

from expertbank import progress, records
from expertbank.bank.storage import manifest
from expertbank.data.dataset import Dataset
from expertbank.data.findings import Validation
from expertbank.data.sources import locations
from expertbank.data.validation import expectations
from expertbank.errors import DataError, UsageError
from expertbank.reports import pages
from expertbank.settings import TrunkSettings
from expertbank.steps.learn import names
from expertbank.steps.request import LearnRequest
from expertbank.steps.workspace import Workspace

FINDINGS = "findings.json"


def validate(request: LearnRequest, parent: Path, work: Workspace, findings: Path) -> bool:
    """Raise an error if the task is refused, and return whether there is anything new to learn."""
    if manifest.holds_bank(parent):
        _require_same_trunk(request.settings.trunk, parent)
    validation = run_suite(request, parent, data := Dataset.open(work.dataset))
    anonymous = validation.anonymous()
    if validation.refused:
        raise DataError(validation.refusal(), anonymous=anonymous.refusal())
    if request.digest not in (None, validation.digest):
        raise DataError(
            f"{request.source} has the digest {validation.digest}, and not the expected "
            f"{request.digest}.",
            anonymous=True,
        )
    names.require_free_name(request, data, parent)
    for line in anonymous.reading:
        progress.announce(f"  {line}")
    for finding in anonymous.findings:
        progress.announce(f"  {finding.title} ({len(finding.cases):,} in the data report)")
    records.write(anonymous, findings / FINDINGS)
    (findings / "report.html").write_bytes(pages.validation(anonymous, request.task))
    return not names.is_learned(request, data, parent)


def run_suite(request: LearnRequest, parent: Path, data: Dataset) -> Validation:
    """Run the Great Expectations suite, and write the user's data report."""
    progress.announce("Validating")
    labels = {c for task in names.others_in_domain(request, data, parent) for c in task.classes}
    validation = expectations.validate(data, request.suite, labels)
    if request.report:
        page = pages.validation(validation, request.task)
        try:
            locations.write(request.report, page, private=request.has_private_report)
        except OSError as error:
            raise UsageError(
                f"Cannot write the data report {request.report}: {error.strerror}. "
                "Name another file with --report.",
                anonymous=True,
            ) from error
    return replace(validation, report=request.report)


def _require_same_trunk(asked: TrunkSettings, parent: Path) -> None:
    """Refuse settings that ask for another trunk than the bank has, whether the task is new or not.

    The weights file may be gone, as the bank has a copy. If it is there, it must hold that trunk.
    """
    name = manifest.trunk_name(parent)
    for held, wanted in ((name, asked.name), (manifest.precision(parent), asked.precision)):
        if wanted not in (None, held):
            raise _other_trunk(f"is {held}, and cannot become {wanted}")
    if asked.weights and Path(asked.weights).is_file():
        from expertbank.bank.storage.serialization import load_trunk

        if not load_trunk(parent).has_weights_in(asked.weights):
            raise _other_trunk(f"has other weights than {asked.weights}, and cannot change")


def _other_trunk(difference: str) -> UsageError:
    return UsageError(
        f"The bank's trunk, its pretrained network, {difference}: its experts depend on it. "
        "Start another bank with --bank NAME.",
        anonymous=True,
    )
