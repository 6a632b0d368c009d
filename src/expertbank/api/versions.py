"""What the registry holds."""

from dataclasses import dataclass
from pathlib import Path

from expertbank.bank.storage import manifest
from expertbank.registry.store import CHALLENGER, Registry
from expertbank.registry.version import Version
from expertbank.scratch import scratch
from expertbank.settings import DEFAULT_BANK


@dataclass(frozen=True)
class Status:
    bank: str
    version: int
    tasks: list[str]
    classes: dict[str, list[str]]
    digests: dict[str, str]
    challenger: int | None
    registry: str


def history(*, bank: str = DEFAULT_BANK, home: Path | str | None = None) -> list[Version]:
    """Every version with its verdict, oldest first."""
    registry = Registry(bank, home)
    registry.require_model()
    return registry.versions()


def status(*, bank: str = DEFAULT_BANK, home: Path | str | None = None) -> Status:
    """The champion and its tasks."""
    registry = Registry(bank, home)
    champion, challenger = registry.get(), registry.find(CHALLENGER)
    with scratch() as folder:
        tasks = manifest.tasks(registry.download(champion, folder))
    return Status(
        bank=bank,
        version=champion.number,
        tasks=champion.tasks,
        classes={task.name: list(task.classes) for task in tasks},
        digests={task.name: task.digest for task in tasks},
        challenger=challenger.number if challenger else None,
        registry=str(registry),
    )
