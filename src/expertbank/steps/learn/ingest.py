"""Reads a source, decodes each file once, and makes the missing splits."""

import shutil
from pathlib import Path

from expertbank.data.dataset import Dataset
from expertbank.data.sources import locations
from expertbank.data.sources.listing import Selection
from expertbank.errors import OutageError
from expertbank.steps.request import Request


def ingest(request: Request, dataset: Path) -> None:
    shutil.rmtree(dataset, ignore_errors=True)  # Of an earlier attempt
    Dataset.ingest(request.source, Selection(request.classes), request.settings, dataset)
    if request.signature and request.signature != locations.signature(
        locations.stamps(request.source)
    ):
        raise OutageError("The task's files changed while they were read.")
