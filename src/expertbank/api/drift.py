"""The command `drift`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from expertbank.api import unlabelled
from expertbank.api.unlabelled import Paths, PredictOptions
from expertbank.errors import DataError
from expertbank.evaluation.curation.drift import FEWEST_IMAGES, Drift
from expertbank.inference.files import Skipped
from expertbank.reports import pages
from expertbank.results.sample import MOST_IMAGES, Reservoir


@dataclass(frozen=True)
class DriftReport(Drift):
    version: int | None
    skipped: Skipped
    report: str | None


def drift(
    paths: Paths, *, report: Path | str | None = None, **options: Unpack[PredictOptions]
) -> DriftReport:
    """Say whether unlabelled images differ from those that their domain learned, and how.

    Of more than 2,000 images, a random sample is examined. A page with plots goes to `report`.
    """
    pages.require_name(report)
    with unlabelled.opened(paths, **options) as files:
        sample = Reservoir(files.bank, runs_backbones=True)
        for batch in files.batches(most_files=MOST_IMAGES):
            sample.add(batch)
    if not ((found := sample.drift()).domains or found.drifted):
        need = f"A check for drift needs {FEWEST_IMAGES} images of one domain"
        if files.skipped.unreadable:
            files.skipped.refuse(f"{need}, and some files could not be read")
        raise DataError(f"{need}. There are {found.images:,} in all.")
    page = pages.render("drift.html", drift=found, sources=files.names, version=files.version)
    file = Path(report or pages.usual_file("drift-of", files.names[0]))
    written = pages.try_to_write_private(page, file)
    return DriftReport(**vars(found), version=files.version, skipped=files.skipped, report=written)
