"""A version of a bank, and the tags in which MLflow keeps it."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import batched, count, takewhile
from typing import Literal, Self, get_args

from mlflow.entities.model_registry import ModelVersion

from expertbank.bank.task import Task
from expertbank.bank.threshold import Threshold
from expertbank.errors import UsageError
from expertbank.registry import keys
from expertbank.registry.move import Move
from expertbank.settings import Policy

VerdictKind = Literal["passed", "waiting", "refused"]

DIGEST, DOMAIN, MOVE, THRESHOLD = "data_digest/", "domain/", "move/", "threshold/"
"""The prefixes of the tags for each task's digest and domain, each move and each threshold."""
REQUEST, PROMOTED_FROM, POLICY, USER = "request", "promoted_from", "policy", "mlflow.user"
WEIGHTS = "weights"
"""The tag of a version whose weights were `pruned` or `erased`."""
UNREADABLE_TAG = (KeyError, ValueError, TypeError, AttributeError)
LINES_PER_TAG = 12  # A tag holds 8,000 characters, so more reasons or warnings go in further tags.


@dataclass(frozen=True)
class Verdict:
    """What the gate decided on a version, and why."""

    outcome: VerdictKind
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Version:
    """A registered version, as its tags describe it."""

    number: int
    title: str
    created: str
    aliases: list[str]
    tasks: list[str]
    learned: list[str]
    """The tasks whose experts it added to its parent's."""
    parent: int | None
    verdict: str
    """The gate's verdict. `aliases` says whether the version is the champion now."""
    reasons: list[str]
    warnings: list[str]
    policy: Policy | None
    moves: list[Move]
    git_commit: str | None
    project_commit: str | None
    digests: dict[str, str]
    run_id: str
    source: str
    promoted_from: int | None
    """The version whose experts this one took over, when that was promoted or tuned."""
    domains: dict[str, str]
    """Each task's domain. Release 0.1.0 recorded none."""
    user: str | None
    """Who asked for it."""
    thresholds: list[Threshold]
    weights: str
    """`kept`, or how they were removed: `pruned` or `erased`."""

    @property
    def has_weights(self) -> bool:
        return self.weights == "kept"

    @property
    def was_approved(self) -> bool:
        """Whether a person promoted it, as it is or by adding its experts to a later champion."""
        return any(move.is_approval for move in self.moves)

    @property
    def was_champion(self) -> bool:
        return self.verdict == "passed" or any(move.is_promotion for move in self.moves)

    def require_weights(self) -> None:
        if not self.has_weights:
            raise UsageError(
                f"The weights of version {self.number} were {self.weights}, and only its history "
                "and its report are left. 'expertbank history' shows which versions have theirs.",
                anonymous=True,
            )

    def artifact_folder(self, kind: str, task: str) -> str:
        return artifact_folder(kind, task, self.learned)

    @staticmethod
    def tags(
        title: str, tasks: Sequence[Task], learned: list[str], parent: int | None, verdict: Verdict
    ) -> dict[str, str]:
        lists = {
            "tasks": [task.name for task in tasks],
            "learned": learned,
            **_spread("reasons", verdict.reasons),
            **_spread("warnings", verdict.warnings),
        }
        return {
            "title": title,
            "parent": str(parent or "none"),
            "verdict": verdict.outcome,
            **{key: json.dumps(value, ensure_ascii=False) for key, value in lists.items()},
            **{DIGEST + task.name: task.digest for task in tasks},
        }

    @classmethod
    def of(
        cls,
        version: ModelVersion,
        aliases: Sequence[str] = (),
        run_tags: Mapping[str, str] | None = None,
    ) -> Self:
        """Read a version's tags, or raise one of `UNREADABLE_TAG`.

        `run_tags` are the copies on the version's run, which take the place of edited ones.
        """
        tags = keys.restored({**version.tags, **(run_tags or {})})
        number, verdict = int(version.version), tags["verdict"]
        tasks, learned = _texts(tags["tasks"]), _texts(tags["learned"])
        reasons, warnings = _gathered("reasons", tags), _gathered("warnings", tags)
        parent = None if tags["parent"] == "none" else int(tags["parent"])
        promoted_from = int(tags[PROMOTED_FROM]) if PROMOTED_FROM in tags else None
        policy = Policy.restore(json.loads(tags[POLICY])) if learned or POLICY in tags else None
        if verdict not in get_args(VerdictKind) or max(parent or 0, promoted_from or 0) >= number:
            raise ValueError("A version has a verdict, and comes from earlier versions.")
        created = datetime.fromtimestamp(version.creation_timestamp / 1000, UTC)
        return cls(
            number=number,
            title=tags.get("title") or version.description or "",  # Release 0.1.0 had no tag.
            created=created.isoformat(timespec="seconds"),
            aliases=list(aliases),
            tasks=tasks,
            learned=learned,
            parent=parent,
            verdict=verdict,
            reasons=reasons,
            warnings=warnings,
            policy=policy,
            moves=_moves(tags),
            git_commit=tags.get("git_commit"),
            project_commit=tags.get("project_commit"),
            digests={task: tags[DIGEST + task] for task in tasks},
            run_id=version.run_id or "",
            source=version.source or "",
            promoted_from=promoted_from,
            domains={task: tags[DOMAIN + task] for task in tasks if DOMAIN + task in tags},
            user=tags.get(USER),
            thresholds=[
                Threshold(**json.loads(tags[key]))
                for key in sorted(tags)
                if key.startswith(THRESHOLD)
            ],
            weights=tags.get(WEIGHTS, "kept"),
        )


def artifact_folder(kind: str, task: str, learned: Sequence[str]) -> str:
    """Return where a run that learned these tasks keeps one task's `data` or `evaluation`."""
    return f"{kind}/{task}" if len(learned) > 1 else kind


def _texts(tag: str) -> list[str]:
    texts = json.loads(tag)
    if not isinstance(texts, list) or not all(isinstance(each, str) for each in texts):
        raise TypeError(f"{tag} is not a list of texts.")
    return texts


def _moves(tags: Mapping[str, str]) -> list[Move]:
    """Return the moves, oldest first. A tag that someone typed by hand is not one."""
    moves = []
    for key in sorted(key for key in tags if key.startswith(MOVE)):
        with suppress(*UNREADABLE_TAG):
            moves.append(Move(**json.loads(tags[key])))
    return moves


def _spread(key: str, lines: list[str]) -> dict[str, list[str]]:
    """Deal lines among the tags `key`, `key/2`, `key/3` and so on."""
    first, *others = list(map(list, batched(lines, LINES_PER_TAG))) or [[]]
    return {key: first} | {f"{key}/{number}": each for number, each in enumerate(others, start=2)}


def _gathered(key: str, tags: Mapping[str, str]) -> list[str]:
    further = takewhile(tags.__contains__, (f"{key}/{number}" for number in count(2)))
    return [line for each in (key, *further) for line in _texts(tags[each])]
