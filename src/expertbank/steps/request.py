"""What a run was asked to do."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from expertbank.data.sources import locations
from expertbank.data.sources.choices import Layout
from expertbank.data.validation.suite import Suite
from expertbank.errors import UsageError
from expertbank.sections import Section, parse
from expertbank.settings import DEFAULT_BANK, HEAD, Policy, Settings, require_name


@dataclass(frozen=True)
class Request(Section):
    """What every kind of run is told."""

    source: str
    task: str
    bank: str = DEFAULT_BANK
    home: str | None = None
    """The embedded store's folder. Without it, the environment names the registry."""
    settings: Settings = Settings()
    policy: Policy | None = None
    """A new policy for the bank. Without one, the bank's own is in force."""
    user: str | None = None
    """Who asked for the run, which a pod cannot tell by itself."""
    id: str = ""
    """A tag for the MLflow run, by which whoever asked can find it."""
    report: str | None = None
    """Where a run that validates data leaves the report that names files."""
    error_file: str | None = None
    """Where a step in another process leaves the full message of a failure."""
    start_file: str | None = None
    """Where the first step that has the workspace says so."""
    kubeflow_pages: str | None = None
    mlflow_pages: str | None = None
    """The addresses of Kubeflow and MLflow in a browser, for the links between their runs."""
    checkpoints: str | None = None
    """A folder that outlives a killed run. Without it, only a retried pod can resume."""
    layout: Layout = field(default_factory=Layout)

    def __post_init__(self) -> None:
        for kind in ("task", "bank"):
            object.__setattr__(self, kind, require_name(kind, getattr(self, kind)))

    @property
    def sources(self) -> list[str]:
        """The sources that the run reads, apart from any regression set."""
        return [self.source]

    @property
    def has_private_report(self) -> bool:
        return True

    def to_json(self) -> str:
        return _as_parameter(asdict(self))

    @property
    def own_file(self) -> str:
        """Where `by_reference` stores the request."""
        assert self.error_file, "Only a request for another process is stored."
        return f"{self.error_file}.request"

    def by_reference(self) -> str:
        """Store the request, and return a short one that stands for it.

        The digest keeps whoever else may write there from changing what is asked.
        """
        locations.write(self.own_file, data := self.to_json().encode())
        return _as_parameter({"stored": self.own_file, "digest": _digest(data)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Parse a request. `Request` itself takes either kind, and keeps the fields they share."""
        if "stored" in (values := json.loads(text)):
            if _digest(data := locations.read(values["stored"]) or b"") != values["digest"]:
                raise UsageError(
                    "The stored request is gone or has changed. Run the backfill again.",
                    anonymous=True,
                )
            values = json.loads(data)
        if cls is Request:
            values = {each.name: values[each.name] for each in fields(cls) if each.name in values}
        return parse(cls, values, origin="The request")


@dataclass(frozen=True)
class LearnRequest(Request):
    """Asks for one task to be learned."""

    classes: tuple[str, ...] = ()
    domain: str | None = None
    replace: bool = False
    """Whether other data may take the place of a task of the same name."""
    suite: Suite = field(default_factory=Suite)
    earlier: tuple[str, ...] = ()
    """The tasks that come before this one in the same backfill."""
    signature: str | None = None
    """The signature of the source's files when they landed. If they change, the run stops."""
    confined: bool = False
    """Whether the source's links must stay within it, as those of a landing zone must."""
    digest: str | None = None
    """The digest that the data must have."""
    asked_at: float | None = None
    """When the data was handed in, in seconds. The default is when the run starts to read it."""

    @property
    def has_private_report(self) -> bool:
        """In a landing zone, whoever uploaded the files must be able to read the report."""
        return self.signature is None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.domain is not None:
            object.__setattr__(self, "domain", require_name("domain", self.domain))


@dataclass(frozen=True)
class Adaptation(Section):
    """The options of `adaptify`."""

    videos: str | None = None
    auxiliaries: tuple[str, ...] = (HEAD,)
    window: int | None = None
    """How many frames the paper's protocol adapts on, before each frame that it evaluates."""
    layout: Layout | None = None
    """That of `videos`, if it is not the request's own."""

    def __post_init__(self) -> None:
        self._require("window", 1)


@dataclass(frozen=True)
class VideoRequest(Request):
    """Asks for a task's smoother to be chosen. `source` is empty if the task's data is gone."""

    adaptation: Adaptation = Adaptation()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.sources:
            raise UsageError(
                "Name the data that the task learned or, once that is gone, --videos.",
                anonymous=True,
            )

    @property
    def sources(self) -> list[str]:
        return [each for each in (self.source, self.adaptation.videos) if each]


def _as_parameter(values: dict[str, Any]) -> str:
    """Escape what KFP rewrites in any parameter: `python3`, placeholders and its workspace."""
    text = json.dumps(values)
    for rewritten in ("python3", "{{", "/kfp-workspace"):
        text = text.replace(rewritten, rf"{rewritten[:-1]}\u{ord(rewritten[-1]):04x}")
    return text


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
