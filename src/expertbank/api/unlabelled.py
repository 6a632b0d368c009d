"""Opens the files that `predict`, `explain`, `drift` and `suggest` are given, and the bank."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from random import Random
from typing import TypedDict, Unpack

from expertbank import progress
from expertbank.bank.bank import Bank
from expertbank.data.layouts.listing import Listing
from expertbank.data.source import Source
from expertbank.data.sources import archives, s3
from expertbank.data.sources.choices import Columns, Layout
from expertbank.errors import DataError
from expertbank.inference.files import EmbeddedImages, Input, Skipped, embedded
from expertbank.registry.references import load_model
from expertbank.scratch import scratch
from expertbank.settings import CHAMPION, DEFAULT_BANK
from expertbank.spelling import printable

Paths = Path | str | Sequence[Path | str]
PACKED = (*archives.SUFFIXES, ".npz")


class PredictOptions(TypedDict, total=False):
    """How a table is read, and which version answers. `domain` is the images' kind, if known."""

    table: str | None
    columns: Columns | None
    images: Path | str | None
    domain: str | None
    model: Path | str | int
    bank: str
    home: Path | str | None


@dataclass(frozen=True)
class Files:
    names: Sequence[str]
    listings: Sequence[tuple[str, Listing]]
    """Each source's listing, with the path or address at which its items' names start."""
    bank: Bank
    version: int | None
    skipped: Skipped

    @property
    def columns(self) -> list[str]:
        return [name for _, listing in self.listings for name in listing.account.columns]

    @property
    def count(self) -> int:
        return sum(listing.count for _, listing in self.listings)

    def advise_on_learning(self) -> None:
        """Say so if a spreadsheet's paths do not lead to files on this disk."""
        if any(s3.is_s3_uri(name) or name.lower().endswith(PACKED) for name in self.names):
            progress.announce(
                "To learn the spreadsheet, unpack or download its images, and pass their folder "
                "as --images."
            )

    def batches(
        self, bank: Bank | None = None, *, continuum: bool = False, most_files: int | None = None
    ) -> Iterator[EmbeddedImages]:
        """Read the files, or a draw of them. With `continuum`, each folder's images form one."""
        inputs: Iterator[Input] = chain.from_iterable(
            _inputs(*each, continuum) for each in self.listings
        )
        total, is_empty = min(self.count, most_files or self.count), True
        if total < self.count:
            drawn = set(Random(0).sample(range(self.count), total))
            inputs = (each for number, each in enumerate(inputs) if number in drawn)
        tracked = progress.track(inputs, "Labelling files", total)
        for batch in embedded(bank or self.bank, tracked, self.skipped):
            is_empty = False
            yield batch
        if is_empty and not self.skipped.unreadable:
            raise DataError(f"There is no image or video in {', '.join(self.names)}.")


@contextmanager
def opened(paths: Paths, **options: Unpack[PredictOptions]) -> Iterator[Files]:
    if unknown := options.keys() - PredictOptions.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    names = [str(path) for path in ([paths] if isinstance(paths, Path | str) else paths)]
    layout = Layout.given(options.get("table"), options.get("columns"), options.get("images"))
    with scratch() as folder:
        sources = [Source.fetch(name, folder, layout) for name in names]
        listings, skipped = [(printable(s.base), s.unlabelled()) for s in sources], Skipped()
        for base, listing in listings:
            for note in listing.account.notes:
                progress.announce(note)
            for name, kind in listing.account.passed_over.items():
                skipped.passed_over[os.path.join(base, name)] = kind
        model, name = options.get("model", CHAMPION), options.get("bank", DEFAULT_BANK)
        bank, version = load_model(model, name, options.get("home"), folder)
        if domain := options.get("domain"):
            bank = bank.of_domain(domain)
        yield Files(names, listings, bank, version, skipped)


def _inputs(base: str, listing: Listing, continuum: bool) -> Iterator[Input]:
    for item in listing.items:
        path = os.path.join(base, item.name) if item.name else base
        folder = os.path.dirname(path if s3.is_s3_uri(base) else os.path.abspath(path))
        yield Input(path, item, folder if continuum else None)
