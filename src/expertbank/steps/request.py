"""What a run was asked to do."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

from expertbank.data.validation.suite import Suite
from expertbank.sections import Section, parse
from expertbank.settings import DEFAULT_BANK, HEAD, Policy, Settings, require_name


@dataclass(frozen=True)
class Adaptation(Section):
    """What `adaptify` asks for, beside a source and a task."""

    videos: str | None = None
    auxiliaries: tuple[str, ...] = (HEAD,)
    window: int | None = None
    """For the paper's protocol: the frames to adapt on before each one that is evaluated."""

    def __post_init__(self) -> None:
        self._require("window", 1)


@dataclass(frozen=True)
class Request(Section):
    source: str
    task: str
    classes: tuple[str, ...] = ()
    bank: str = DEFAULT_BANK
    home: str | None = None
    """The embedded store's folder. Without it, the environment names the registry."""
    settings: Settings = Settings()
    suite: Suite = field(default_factory=Suite)
    policy: Policy = Policy()
    report: str | None = None
    """Where to leave the data report that names files."""
    id: str = ""
    """Tags the MLflow run, so that whoever asked can find it."""
    signature: str | None = None
    """Of the source's listing when it landed. If that changes while it is read, the run stops."""
    kfp_host: str | None = None
    error_file: str | None = None
    """Where a step in another process leaves the message of an expected failure."""
    checkpoints: str | None = None
    """A folder that outlives a killed run. Without it, only a retried pod can resume."""
    adaptation: Adaptation | None = None

    def __post_init__(self) -> None:
        require_name("task", self.task)
        require_name("bank", self.bank)

    def to_json(self) -> str:
        """KFP rewrites `python3`, placeholders and its workspace path in any parameter."""
        text = json.dumps(asdict(self))
        for rewritten in ("python3", "{{", "/kfp-workspace"):
            text = text.replace(rewritten, rf"{rewritten[:-1]}\u{ord(rewritten[-1]):04x}")
        return text

    @classmethod
    def from_json(cls, text: str) -> Self:
        return parse(cls, json.loads(text), origin="The request")
