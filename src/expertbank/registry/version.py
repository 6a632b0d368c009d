"""A version of a bank, and the tags in which MLflow keeps it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import ClassVar, Literal, Self

from mlflow.entities.model_registry import ModelVersion

from expertbank.bank.storage.manifest import Task
from expertbank.errors import UsageError
from expertbank.sections import parse
from expertbank.settings import Policy

DIGEST = "data_digest/"
MOST_REASONS = 12  # A tag holds 8,000 characters.


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["passed", "waiting", "refused"]
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Move:
    """A promotion or a rollback."""

    PREFIX: ClassVar[str] = "move/"

    action: str
    reason: str | None
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


@dataclass(frozen=True)
class Version:
    number: int
    title: str
    created: str
    aliases: list[str]
    tasks: list[str]
    learned: list[str]
    """The tasks whose experts it added to its parent's."""
    parent: int | None
    verdict: str
    """The gate's. Whether it is the champion is for `aliases` to say."""
    reasons: list[str]
    warnings: list[str]
    policy: Policy | None
    moves: list[Move]
    git_commit: str | None
    project_commit: str | None
    digests: dict[str, str]
    run_id: str
    source: str

    @staticmethod
    def tags(
        tasks: Sequence[Task], learned: list[str], parent: int | None, verdict: Verdict
    ) -> dict[str, str]:
        lists = {
            "tasks": [task.name for task in tasks],
            "learned": learned,
            "reasons": _shortened(verdict.reasons),
            "warnings": _shortened(verdict.warnings),
        }
        return {
            "parent": str(parent or "none"),
            "verdict": verdict.outcome,
            **{key: json.dumps(value, ensure_ascii=False) for key, value in lists.items()},
            **{DIGEST + task.name: task.digest for task in tasks},
        }

    @classmethod
    def of(cls, version: ModelVersion, aliases: Sequence[str] = ()) -> Self:
        tags = version.tags
        if "verdict" not in tags:
            raise UsageError(f"Version {version.version} of {version.name} is not an expert bank.")
        tasks = json.loads(tags["tasks"])
        created = datetime.fromtimestamp(version.creation_timestamp / 1000, UTC)
        return cls(
            number=int(version.version),
            title=version.description or "",
            created=created.isoformat(timespec="seconds"),
            aliases=list(aliases),
            tasks=tasks,
            learned=json.loads(tags["learned"]),
            parent=int(tags["parent"]) if tags["parent"].isdigit() else None,
            verdict=tags["verdict"],
            reasons=json.loads(tags["reasons"]),
            warnings=json.loads(tags["warnings"]),
            policy=parse(Policy, json.loads(tags["policy"]), "The version's policy")
            if "policy" in tags
            else None,
            moves=[
                Move(**json.loads(tags[key])) for key in sorted(tags) if key.startswith(Move.PREFIX)
            ],
            git_commit=tags.get("git_commit"),
            project_commit=tags.get("project_commit"),
            digests={task: tags[DIGEST + task] for task in tasks},
            run_id=version.run_id or "",
            source=version.source or "",
        )


def _shortened(lines: list[str]) -> list[str]:
    more = len(lines) - MOST_REASONS
    return lines[:MOST_REASONS] + ([f"And {more} more."] if more > 0 else [])
