"""Adds a version's present state and its approvals to its model card, which never changes."""

import re
from datetime import UTC, datetime

from expertbank.registry import policies
from expertbank.registry.store import Registry
from expertbank.registry.version import Version
from expertbank.reports import pages

PLACE = re.compile(rb'<section id="state">.*?</section>', re.DOTALL)


def has_place_in(page: bytes) -> bool:
    """Tell whether a stored page is a model card. The reports of release 0.1.0 are not."""
    return bool(PLACE.search(page))


def added_to(card: bytes, registry: Registry, version: Version) -> bytes:
    # A rollback is recorded with the version that it restores, and names the one that it undoes.
    moves = [
        (move, other.number)
        for other in registry.versions()
        for move in other.moves
        if other.number == version.number or move.rolled_back(version.number)
    ]
    state = pages.render(
        "state.html",
        version=version,
        champion=registry.find(),
        moves=sorted(moves, key=lambda each: each[0].time),
        policy=policies.stored(registry),
        today=datetime.now(UTC).date(),
    )
    return PLACE.sub(lambda _: state, card, count=1)
