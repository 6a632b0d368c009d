"""Reads a source, decodes each file once, and makes the missing splits."""

from pathlib import Path

from expertbank.data.dataset import Dataset
from expertbank.data.listing import Selection
from expertbank.steps.request import Request


def ingest(request: Request, dataset: Path) -> None:
    Dataset.ingest(request.source, Selection(request.classes), request.settings, dataset)
