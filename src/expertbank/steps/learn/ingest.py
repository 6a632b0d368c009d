"""Reads a source, decodes each file once, and makes the missing splits."""

import shutil
import time

from expertbank import records
from expertbank.data.dataset import Dataset
from expertbank.data.layouts.listing import Selection
from expertbank.data.sources import locations
from expertbank.errors import OutageError
from expertbank.steps.request import LearnRequest
from expertbank.steps.workspace import Workspace


def ingest(request: LearnRequest, work: Workspace) -> None:
    records.write(request.asked_at or time.time(), work.asked_at)
    shutil.rmtree(work.dataset, ignore_errors=True)  # An earlier attempt may have left one.
    Dataset.ingest(
        request.source, Selection(request.classes), request.settings, work.dataset, request.layout,
        confined=request.confined,
    )  # fmt: skip
    expected = request.signature
    if expected and expected != locations.signature(locations.list_stamps(request.source)):
        raise OutageError("The task's files changed while they were read.", anonymous=True)
