"""Decodes a listing into a table, in which all images share one spelling and one display range."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from expertbank import progress, spelling
from expertbank.data import grouping
from expertbank.data.decoding.depth import Display, shared_range
from expertbank.data.layouts.listing import Account, Listing
from expertbank.data.sampling import ImageRecord, Sampler
from expertbank.parallel import map_ahead, process_pool
from expertbank.pixels import OWN_RANGE, DisplayRange, Scaling

MANY_FILES = 1000  # With this many files, a pool of processes repays the time it takes to start.


class Reading(NamedTuple):
    table: pd.DataFrame
    """One row for each image, sampled frame or fault."""
    account: Account
    scaling: Scaling


def decode(
    list_source: Callable[[], Listing], sampler: Sampler, display: Display | None
) -> Reading:
    """Decode a source. Without a `display`, its images decide the range in which they are shown.

    That is known only once all are decoded, so those with another range are then decoded again.
    """
    listing = list_source()
    account, is_large = listing.account, listing.count >= MANY_FILES
    decoded = (
        map_ahead(sampler, listing.items, batch=64, pool=process_pool)
        if is_large
        else map_ahead(sampler, listing.items)
    )
    rows = _collect(progress.track(decoded, "Reading files", listing.count), account)

    scaling: Scaling = OWN_RANGE
    deep = [(row.file, DisplayRange(row.black, row.white)) for row in rows if row.is_deep]
    if deep and display is None:
        scaling = shared_range([own for _, own in deep])
        account.notes.append(
            f"Images of more than 8 bits, which are shown from {scaling.black:g} as black to "
            f"{scaling.white:g} as white: {len(deep):,}."
        )
    display = display or Display([scaling])
    if again := {file for file, own in deep if not display.keeps(own)}:
        items = (item for item in list_source().items if item.name in again)
        decoded = map_ahead(replace(sampler, display=display), items)
        rows = [row for row in rows if row.file not in again]
        rows += _collect(progress.track(decoded, "Scaling files", len(again)), account)
    table = grouping.identify(pd.DataFrame(rows, columns=ImageRecord._fields))
    return Reading(_with_one_spelling(table, account), account, scaling)


def _collect(
    decoded: Iterable[tuple[str, list[ImageRecord] | str]], account: Account
) -> list[ImageRecord]:
    rows = []
    for name, found in decoded:
        if isinstance(found, str):
            account.pass_over([name], found)
        else:
            rows += found
    return rows


def _with_one_spelling(table: pd.DataFrame, account: Account) -> pd.DataFrame:
    labels = spelling.commonest(table.label.tolist())
    for given, chosen in sorted(labels.items()):
        if given != chosen:
            account.notes.append(f"The label {given!r} is read as {chosen!r}.")
    ids = set(table.patient) | set(table.case)
    if merged := len(ids) - len(set(map(spelling.key, ids))):
        account.notes.append(f"Ids of patients that were merged with another spelling: {merged:,}.")
    return table.assign(label=table.label.map(labels))
