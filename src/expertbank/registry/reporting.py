"""Gathers a version's report from its run, and from those of the versions that it grew out of."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from expertbank import records
from expertbank.bank.storage import manifest
from expertbank.bank.storage.manifest import Task
from expertbank.data.validation.findings import Validation
from expertbank.errors import ExpertbankError
from expertbank.evaluation.scoring import Evaluation
from expertbank.registry.store import Registry
from expertbank.registry.version import Version
from expertbank.reports.plots import Point
from expertbank.reports.version_page import Chapter, Page, Standing, VideoChapter
from expertbank.video import results

MEASURED_ON = ("test", "val")


def render(registry: Registry, version: Version, bank: Path, scratch: Path) -> bytes:
    return _Reporter(registry, version, scratch).page(bank).render()


class _Reporter:
    """An older run may have been purged. Then its part of the report is left out."""

    def __init__(self, registry: Registry, version: Version, scratch: Path) -> None:
        self.registry, self.version, self.scratch = registry, version, scratch
        self.earlier = {v.number: v for v in registry.versions() if v.number <= version.number}
        self.line = [version]
        while parent := self.earlier.get(self.line[-1].parent or 0):
            self.line.append(parent)
        self.metrics = registry.all_metrics()

    def page(self, bank: Path) -> Page:
        content, tasks = manifest.read(bank), manifest.tasks(bank)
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
        steadied = [entry["task"]["name"] for entry in content["experts"] if "steadying" in entry]
        return Page(
            bank=self.registry.name,
            version=self.version,
            ancestors=self.line[1:],
            trunk=f"{content['trunk']['name']}, in {manifest.precision(bank)}",
            standings=[self._standing(task, origins[task.name]) for task in tasks],
            growth=list(self._growth(list(origins))),
            routing=content["routing"] if len(tasks) > 1 else {},
            routing_plots=last.folder if last and is_current else None,
            chapters=chapters,
            videos=[chapter for task in steadied for chapter in self._video(task)],
        )

    def _origin(self, task: str) -> Version | None:
        """The version whose run trained the task's expert. A promotion only passes one on."""
        origin = next((each for each in self.line if task in each.learned), None)
        while origin and (donor := re.fullmatch(r"promote version (\d+)", origin.title)):
            origin = self.earlier.get(int(donor[1]))
        return origin if origin and self._split(origin, task) else None

    def _split(self, version: Version, task: str) -> str | None:
        """The one on which the version's run measured the task, if it did."""
        measured = self.metrics.get(version.run_id, {})
        return next(
            (split for split in MEASURED_ON if f"{split}_accuracy/{task}" in measured), None
        )

    def _standing(self, task: Task, origin: Version | None) -> Standing:
        if origin is None:
            return Standing(task, None)
        split, measured = self._split(origin, task.name), self.metrics[origin.run_id]
        figures = (
            measured[f"{split}_{key}/{task.name}"] for key in ("accuracy", "accuracy_blend_5")
        )
        return Standing(task, origin.number, split, *figures)

    def _growth(self, tasks: Sequence[str]) -> Iterator[Point]:
        for version in reversed(self.line):
            measured = self.metrics.get(version.run_id, {})
            for task in tasks:
                kinds = ("regression", *MEASURED_ON, "estimated")
                if kind := next((k for k in kinds if f"{k}_accuracy/{task}" in measured), None):
                    accuracy = measured[f"{kind}_accuracy/{task}"]
                    yield Point(task, version.number, accuracy, is_estimate=kind == "estimated")

    def _chapter(self, task: str, origin: Version) -> Iterator[Chapter]:
        suffix, split = (
            f"/{task}" if len(origin.learned) > 1 else "",
            str(self._split(origin, task)),
        )
        with suppress(ExpertbankError, OSError):
            plots, data = (self._fetch(origin, name + suffix) for name in ("evaluation", "data"))
            evaluation = records.read(Evaluation, plots / f"{split}.json")
            findings = records.read(Validation, data / "findings.json")
            yield Chapter(task, origin.number, split, evaluation, findings, plots)

    def _video(self, task: str) -> Iterator[VideoChapter]:
        for version in [each for each in self.line if each.title == f"adaptify {task}"][:1]:
            with suppress(ExpertbankError, OSError):
                folder = self._fetch(version, results.FOLDER)
                found = records.read(results.Results, folder / results.RESULTS)
                yield VideoChapter(version.number, found, folder)

    def _fetch(self, version: Version, name: str) -> Path:
        return self.registry.download_artifact(version, name, self.scratch / str(version.number))
