"""Gathers a version's report from its run, and from those of the versions that it grew out of."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from expertbank import records
from expertbank.bank.domains.domain import Domain
from expertbank.bank.recipes import recipe_of
from expertbank.bank.storage import manifest
from expertbank.bank.storage.serialization import load_bank
from expertbank.bank.task import Task
from expertbank.data.findings import Validation
from expertbank.errors import ExpertbankError
from expertbank.evaluation import estimate
from expertbank.evaluation.scoring import Evaluation
from expertbank.registry import keys
from expertbank.registry.store import Registry
from expertbank.registry.version import Version
from expertbank.reports.plots import Point
from expertbank.reports.version_page import Chapter, Page, TaskSummary, VideoChapter
from expertbank.video import results

MEASURED_ON = ("test", "val")


def render(registry: Registry, version: Version, bank: Path, scratch: Path) -> bytes:
    return _Reporter(registry, version, scratch).page(bank).render()


class _Reporter:
    """Collects the report's parts. The part of an older run that was purged is left out."""

    def __init__(self, registry: Registry, version: Version, scratch: Path) -> None:
        self.registry, self.version, self.scratch = registry, version, scratch
        self.earlier = {v.number: v for v in registry.versions() if v.number <= version.number}
        self.lineage = [version]
        while parent := self.earlier.get(self.lineage[-1].parent or 0):
            self.lineage.append(parent)
        runs = registry.runs(list(self.earlier.values()))
        self.metrics = {number: keys.restored(run.metrics) for number, run in runs.items()}
        self.parameters = {number: run.params for number, run in runs.items()}

    def page(self, bank: Path) -> Page:
        content, tasks, loaded = manifest.read(bank), manifest.tasks(bank), load_bank(bank)
        origins = {task.name: self._origin(task.name) for task in tasks}
        newest = max(filter(None, origins.values()), key=lambda v: v.number, default=None)
        chapters = [
            chapter
            for task, origin in origins.items()
            if origin and origin is newest
            for chapter in self._chapter(task, origin)
        ]
        last = next((c for c in chapters if newest and c.task == newest.learned[-1]), None)
        is_current = last and newest and newest.digests == self.version.digests
        smoothed = [e["task"]["name"] for e in content["experts"] if manifest.SMOOTHER in e]
        return Page(
            bank=self.registry.name,
            version=self.version,
            ancestors=self.lineage[1:],
            trunk=f"{content['trunk']['name']}, in {manifest.precision(bank)}",
            tasks=[
                self._summary(task, loaded.domain_of(task.name), origins[task.name])
                for task in tasks
            ],
            growth=list(self._growth(list(origins))),
            blends=recipe_of(tasks[0]).routing.default_router == "blend",
            routing={each.name: each.calibration for each in loaded.domains if each.calibration},
            routing_plots=last.folder if last and is_current else None,
            chapters=chapters,
            videos=[chapter for task in smoothed for chapter in self._video(task)],
        )

    def _origin(self, task: str) -> Version | None:
        """Return the version whose run trained the task's expert. A promotion only copies one."""
        origin = next((each for each in self.lineage if task in each.learned), None)
        while origin and not self._split(origin, task):
            origin = self._promoted_from(origin)
        return origin

    def _promoted_from(self, version: Version) -> Version | None:
        if version.promoted_from:
            return self.earlier.get(version.promoted_from)
        # Release 0.1.0 recorded a promotion only as a move of the version that was promoted.
        actions = {f"{verb} as version {version.number}" for verb in ("promoted", "forced")}
        older = (each for each in self.earlier.values() if each.number < version.number)
        return next((v for v in older if actions & {move.action for move in v.moves}), None)

    def _split(self, version: Version, task: str) -> str | None:
        """Return the split on which the version's run measured the task, if it did."""
        measured = self.metrics.get(version.number, {})
        return next(
            (split for split in MEASURED_ON if f"{split}_accuracy/{task}" in measured), None
        )

    def _basis(self, version: Version, task: str) -> str:
        """Say in words what the task's figures were measured on."""
        if self._split(version, task) == "test":
            return "test split"
        has_folds = f"val_folds/{task}" in self.metrics[version.number]
        return "cross-validation" if has_folds else "validation split"

    def _summary(self, task: Task, domain: Domain, origin: Version | None) -> TaskSummary:
        now = estimate.by_task(domain, domain.recalls).get(task.name)
        summary = partial(TaskSummary, task, domain.name, recipe_of(task).name, now)
        if origin is None:
            return summary(None)
        split, measured = self._split(origin, task.name), self.metrics[origin.number]
        figures = (
            measured[f"{split}_{key}/{task.name}"] for key in ("accuracy", "accuracy_blend_5")
        )
        return summary(origin.number, self._basis(origin, task.name), *figures)

    def _growth(self, tasks: Sequence[str]) -> Iterator[Point]:
        for version in reversed(self.lineage):
            measured = self.metrics.get(version.number, {})
            # Release 0.1.0 had no folds. Its estimates came from drawn features, and ran far high.
            has_estimates = any(key.startswith("val_folds/") for key in measured)
            kinds = ("regression", *MEASURED_ON, *["estimated"] * has_estimates)
            for task in tasks:
                if kind := next((k for k in kinds if f"{k}_accuracy/{task}" in measured), None):
                    accuracy = measured[f"{kind}_accuracy/{task}"]
                    yield Point(task, version.number, accuracy, is_estimate=kind == "estimated")

    def _chapter(self, task: str, origin: Version) -> Iterator[Chapter]:
        split = str(self._split(origin, task))
        with suppress(ExpertbankError, OSError):
            folders = (origin.artifact_folder(kind, task) for kind in ("evaluation", "data"))
            plots, data = (self._fetch(origin, folder) for folder in folders)
            evaluation = records.read(Evaluation, plots / f"{split}.json")
            findings = records.read(Validation, data / "findings.json")
            yield Chapter(
                task, origin.number, self._basis(origin, task), evaluation, findings, plots
            )

    def _video(self, task: str) -> Iterator[VideoChapter]:
        if version := next((v for v in self.lineage if self._smoothed_task(v) == task), None):
            with suppress(ExpertbankError, OSError):
                folder = self._fetch(version, results.FOLDER)
                found = records.read(results.Results, folder / results.RESULTS)
                yield VideoChapter(version.number, found, folder)

    def _smoothed_task(self, version: Version) -> str | None:
        """Return the task whose smoother the version's run chose. Nobody can edit parameters."""
        parameters = self.parameters.get(version.number, {})
        return parameters.get("task") if "chosen" in parameters else None

    def _fetch(self, version: Version, name: str) -> Path:
        return self.registry.download_artifact(version, name, self.scratch / str(version.number))
