"""The commands `status`, `history` and `report`, which only read the registry."""

import webbrowser
from dataclasses import dataclass
from pathlib import Path

from expertbank.bank.storage import manifest
from expertbank.bank.storage.layout import domains_by_task
from expertbank.bank.threshold import Threshold
from expertbank.data.sources import locations
from expertbank.registry import policies
from expertbank.registry.artifacts import REPORT
from expertbank.registry.cards import approvals
from expertbank.registry.store import Registry
from expertbank.registry.version import Version
from expertbank.scratch import scratch
from expertbank.settings import CHALLENGER, CHAMPION, DEFAULT_BANK, REPORTS, Policy


@dataclass(frozen=True)
class Status:
    bank: str
    version: int
    tasks: list[str]
    domains: dict[str, str]
    classes: dict[str, list[str]]
    digests: dict[str, str]
    challenger: int | None
    registry: str
    policy: Policy
    thresholds: list[Threshold]


def history(*, bank: str = DEFAULT_BANK, home: Path | str | None = None) -> list[Version]:
    """Return every version with its verdict, oldest first."""
    registry = Registry(bank, home)
    registry.require_model()
    return registry.versions()


def status(*, bank: str = DEFAULT_BANK, home: Path | str | None = None) -> Status:
    """Return the champion and its tasks."""
    registry = Registry(bank, home)
    champion, challenger = registry.get(), registry.find(CHALLENGER)
    with scratch() as folder:
        # Release 0.1.0 recorded no domains, so there they must be found from the weights.
        stored = registry.download(champion, folder, with_weights=not champion.domains)
        tasks, domains = manifest.tasks(stored), domains_by_task(stored)
    return Status(
        bank=bank,
        version=champion.number,
        tasks=champion.tasks,
        domains=domains,
        classes={task.name: list(task.classes) for task in tasks},
        digests={task.name: task.digest for task in tasks},
        challenger=challenger.number if challenger else None,
        registry=str(registry),
        policy=policies.stored(registry),
        thresholds=champion.thresholds,
    )


def report(
    version: int | str = CHAMPION,
    *,
    folder: Path | str = REPORTS,
    browser: bool = False,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> str:
    """Write a version's model card into `folder`, with its present state, and return the file.

    `browser` also opens it. A version without a stored card gets one from what its run holds.
    """
    registry = Registry(bank, home)
    chosen = registry.get(version)
    with scratch() as private:
        artifacts = registry.artifacts(chosen)
        page = artifacts.fetch(REPORT, private).read_bytes() if artifacts.has(REPORT) else b""
        if not approvals.has_place_in(page):
            from expertbank.registry.cards import reporting

            outline = reporting.outline_of(registry, chosen, private)
            page = reporting.render(registry, chosen, outline, private)
    file = Path(folder, f"{bank}-version-{chosen.number}.html")
    locations.write(str(file), approvals.added_to(page, registry, chosen))
    if browser:
        webbrowser.open(file.resolve().as_uri())
    return str(file)
