"""The command `stage`, which DVC calls. It reads `params.yaml`, and touches no registry."""

import os
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from expertbank import __version__, progress, records
from expertbank.bank.storage import manifest
from expertbank.data import synthetic
from expertbank.data.layouts import sheets
from expertbank.data.sources.choices import Layout
from expertbank.errors import DataError, GateError, UsageError
from expertbank.registry.version import Verdict
from expertbank.scratch import scratch
from expertbank.sections import Section
from expertbank.settings import HEAD, Policy, Settings, require_name

if TYPE_CHECKING:
    from expertbank.bank.bank import Bank

PARAMS = Path("params.yaml")
CHECKPOINTS = Path(".dvc/tmp/checkpoints")
SYNTHETIC = Path("data/synthetic")
EXPERTS, BANK, METRICS, PLOTS, TIMELINES = (
    Path("outputs", name) for name in ("experts", "bank", "metrics", "plots", "videos")
)
ENTRIES = Path("outputs", "entries")
SMOOTHERS = EXPERTS / ".video"  # No task's name starts with a dot.


@dataclass(frozen=True)
class SourceParams(Layout):
    """An entry of `params.yaml` that names labelled data."""

    source: str

    @property
    def labelled(self) -> str:
        if sheets.is_table(self.source):
            raise UsageError(
                f"DVC would watch {self.source} and not its images. In {PARAMS}, give its folder "
                "as the source, and its name as 'table'."
            )
        if self.images and (os.path.isabs(self.images) or ".." in Path(self.images).parts):
            raise UsageError(f"DVC would not watch {self.images}, which is outside {self.source}.")
        return self.source

    @property
    def layout(self) -> Layout:
        return self.over(Layout())


@dataclass(frozen=True)
class TaskParams(SourceParams):
    classes: tuple[str | int, ...] = ()
    domain: str | None = None
    digest: str | None = None
    """What the data's digest must be."""
    settings: Settings | None = None


@dataclass(frozen=True)
class VideoParams(SourceParams):
    aux: tuple[str, ...] = (HEAD,)
    window: int | None = None


@dataclass(frozen=True)
class Params(Section):
    tasks: dict[str, TaskParams]
    held_out: str
    frozen: dict[str, TaskParams] = field(default_factory=dict)
    videos: dict[str, VideoParams] = field(default_factory=dict)
    settings: Settings = Settings()
    policy: Policy = field(default_factory=Policy)


def stage(name: str, task: str | None = None, release: str = __version__) -> str:
    """Run one stage, in the folder that holds `params.yaml`. Return what it wrote."""
    if release != __version__:
        raise UsageError(
            f"dvc.yaml is for expertbank {release}, and {__version__} is installed. Install that "
            "release or, to build again with this one, delete dvc.yaml and run 'expertbank init'."
        )
    if name == "synthesize":
        synthetic.write_tasks(SYNTHETIC)
        return str(SYNTHETIC)
    params = Params.read(PARAMS)
    if name == "entries":
        return str(_entries(params))
    if name == "expert":
        if task not in params.tasks:
            raise UsageError(f"{PARAMS} has no task {task!r}.")
        return str(_expert(params, task))
    if name == "adaptify":
        if task not in params.videos:
            raise UsageError(f"{PARAMS} has no videos for {task!r}.")
        return str(_adaptify(params, task))
    return str(_bank(params) if name == "bank" else _evaluate(params))


def _entries(params: Params) -> Path:
    shutil.rmtree(ENTRIES, ignore_errors=True)
    ENTRIES.mkdir(parents=True)
    for kind, entries in (("tasks", params.tasks), ("videos", params.videos)):
        for task, entry in entries.items():
            require_name("task", task)
            records.write(entry, ENTRIES / kind / f"{task}.json")
    return ENTRIES


def _expert(params: Params, task: str) -> Path:
    from expertbank.api.options import learn_request
    from expertbank.api.runners import local, resumable
    from expertbank.registry import gate
    from expertbank.steps.learn.evaluate import GateInput

    entry = params.tasks[task]
    asked = learn_request(
        entry.labelled, task, entry.classes, settings=_settings(params, entry), policy=params.policy
    )
    asked = replace(asked, digest=entry.digest, domain=entry.domain, layout=entry.layout)
    with scratch() as folder, resumable([asked], CHECKPOINTS) as requests:
        no_parent = folder / "no-parent"
        admitted = local.admit(requests, no_parent, folder)
        _, candidate = local.learn(admitted, no_parent, None, folder, _sibling(params, task))
        measured = GateInput.read(candidate.evaluations[0])
        _require_pass(gate.decide([measured.comparison], params.policy))
        shutil.rmtree(EXPERTS / task, ignore_errors=True)
        shutil.copytree(candidate.bank, EXPERTS / task)
    names = ("val_skill", "val_accuracy", "test_accuracy", "test_calibration_error")
    alone = {name: measured.metrics.get(f"{name}/{task}") for name in names}
    records.write(
        {k: v for k, v in alone.items() if v is not None}, METRICS / "experts" / f"{task}.json"
    )
    return EXPERTS / task


def _settings(params: Params, entry: TaskParams) -> Settings:
    """Return a task's settings. A frozen expert cannot change, so the others take its precision."""
    settings = entry.settings or params.settings
    kept = (EXPERTS / task for task in params.frozen if manifest.holds_bank(EXPERTS / task))
    precision = settings.trunk.precision or next(map(manifest.precision, kept), None)
    return replace(settings, trunk=replace(settings.trunk, precision=precision))


def _sibling(params: Params, task: str) -> Path | None:
    """Return another expert whose trunk the task must share, unless its settings name a trunk.

    So the first task that is built decides the trunk, as it does in the registry.
    """
    asked = (params.tasks[task].settings or params.settings).trunk
    others = (EXPERTS / name for name in (*params.frozen, *params.tasks) if name != task)
    for folder in filter(manifest.holds_bank, () if asked.weights else others):
        held = manifest.trunk_name(folder), manifest.precision(folder)
        if (asked.name or held[0], asked.precision or held[1]) == held:
            return folder
    return None


def _adaptify(params: Params, task: str) -> Path:
    from expertbank.api.options import video_request
    from expertbank.api.runners import local, resumable
    from expertbank.bank.storage.serialization import save_smoother
    from expertbank.steps.workspace import Workspace

    videos, entry = params.videos[task], params.tasks.get(task)
    if entry is None and manifest.holds_bank(SMOOTHERS / task):
        return SMOOTHERS / task
    source = entry.labelled if entry else None
    asked = video_request(
        source, task, videos.labelled, videos.aux, videos.window,
        settings=params.settings, policy=params.policy,
    )  # fmt: skip
    adaptation = replace(asked.adaptation, layout=videos.layout)
    asked = replace(asked, layout=(entry or videos).layout, adaptation=adaptation)
    with scratch() as folder, resumable([asked], CHECKPOINTS) as (request,):
        work = Workspace.of(folder, task)
        smoother, results = local.find_smoother(request, EXPERTS / task, work)
        for outdated in (SMOOTHERS / task, TIMELINES / task):
            shutil.rmtree(outdated, ignore_errors=True)
        save_smoother(smoother, SMOOTHERS / task)
        shutil.copytree(work.evaluation, TIMELINES / task)
    repeatable = {k: v for k, v in results.metrics().items() if "frames_per_second" not in k}
    records.write(repeatable, METRICS / "videos" / f"{task}.json")
    return SMOOTHERS / task


def _bank(params: Params) -> Path:
    from expertbank.bank.storage.serialization import load_bank, load_smoother, save_bank
    from expertbank.registry.merging import merge_experts

    if not (tasks := sorted([*params.frozen, *params.tasks])):
        raise UsageError(f"{PARAMS} names no task.")
    entries = params.frozen | params.tasks
    experts = [(_in_domain(load_bank(EXPERTS / t), entries[t].domain), t) for t in tasks]
    # A task can join only a domain that is there, so those that must find theirs come last.
    experts.sort(key=lambda each: each[0].experts[0].task.named_domain is None)
    bank, verdict = merge_experts(None, experts, params.policy, params.settings.seed)
    _require_pass(verdict)
    for warning in verdict.warnings:
        progress.announce(f"warning: {warning}")
    for task in params.videos:
        bank = bank.with_smoother(task, load_smoother(SMOOTHERS / task))
    shutil.rmtree(BANK, ignore_errors=True)
    save_bank(bank, BANK)
    return BANK


def _in_domain(alone: Bank, domain: str | None) -> Bank:
    """Name the domain of a bank's only expert, which may have been frozen without one."""
    (expert,) = alone.experts
    named = replace(expert.task, named_domain=domain or expert.task.named_domain)
    return type(alone)(alone.trunk).with_expert(replace(expert, task=named), alone.trunk)


def _evaluate(params: Params) -> Path:
    from expertbank.api.evaluate import measure
    from expertbank.bank.storage.serialization import load_bank
    from expertbank.data import source
    from expertbank.registry.references import Model

    with scratch() as folder:
        held_out = source.Source.fetch(params.held_out, folder)
        result = measure(held_out, Model(load_bank(BANK), None), folder, params.settings.seed)
    if not result.accuracies:
        raise DataError(
            f"{params.held_out} has none of the bank's classes. Change held_out in {PARAMS}."
        )
    for warning in result.warnings:
        progress.announce(f"warning: {warning}")
    metrics = {
        "balanced_accuracy": result.balanced_accuracy.value,
        "accuracy": result.of().accuracy,
        "accuracy_5_images": result.of(images=5).accuracy,
        "unknown_rate": result.unknown_rate,
        "calibration_error": result.calibration_error,
    }
    records.write(metrics, METRICS / "bank.json")
    curve = [
        {
            "images": row.images,
            **{r.router: r.accuracy for r in result.accuracies if r.images == row.images},
        }
        for row in result.accuracies
        if row.router == "blend"
    ]
    records.write(curve, PLOTS / "accuracy.json")
    pairs = [
        {"actual": actual, "predicted": predicted}
        for actual, row in result.confusion.items()
        for predicted, count in row.items()
        for _ in range(count)
    ]
    records.write(pairs, PLOTS / "confusion.json")
    return METRICS / "bank.json"


def _require_pass(verdict: Verdict) -> None:
    if verdict.outcome == "refused":
        raise GateError("\n  ".join(["The gate objects:", *verdict.reasons]))
