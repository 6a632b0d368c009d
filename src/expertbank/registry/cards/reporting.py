"""Gathers a version's model card from its run, and from those of the versions that it grew out of.

The part of an older run that was purged is left out.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from expertbank import progress, records
from expertbank.bank.recipes import recipe_of
from expertbank.bank.storage.serialization import load_bank
from expertbank.bank.task import Task
from expertbank.bank.threshold import missing
from expertbank.data.findings import Validation
from expertbank.errors import ExpertbankError
from expertbank.evaluation.clinical.measurement import BASES, MEASUREMENTS, Measurement
from expertbank.evaluation.scoring import Evaluation
from expertbank.registry.artifacts import OUTLINE, REPORT
from expertbank.registry.cards.outline import Outline
from expertbank.registry.lineage import Lineage
from expertbank.registry.store import Registry
from expertbank.registry.version import Version
from expertbank.reports.model_card import (
    Card,
    Changes,
    DomainChapter,
    DomainOutline,
    Study,
    TaskChapter,
    VideoChapter,
)
from expertbank.video import results


def render(registry: Registry, version: Version, outline: Outline, scratch: Path) -> bytes:
    return _Reporter(registry, version, outline, scratch).card().render()


def store(registry: Registry, version: Version, outline: Outline, scratch: Path) -> None:
    """Put the card among the run's artifacts."""
    try:
        page = render(registry, version, outline, scratch)
    except Exception as error:  # It reads older runs, whose faults must not stop this one.
        progress.announce(f"The report could not be made ({type(error).__name__}).")
        return
    scratch.mkdir(parents=True, exist_ok=True)
    (scratch / REPORT).write_bytes(page)
    registry.artifacts(version).upload(scratch / REPORT, REPORT)


def outline_of(registry: Registry, version: Version, scratch: Path) -> Outline:
    """Return a version's stored outline. Release 0.1.0 stored none, so there its bank is read."""
    artifacts, folder = registry.artifacts(version), scratch / str(version.number)
    if artifacts.has(OUTLINE):
        return records.read(Outline, artifacts.fetch(OUTLINE, folder))
    bank = registry.download(version, folder)
    with registry.explain_damage(version):
        return Outline.of(load_bank(bank))


class _Reporter:
    def __init__(
        self, registry: Registry, version: Version, outline: Outline, scratch: Path
    ) -> None:
        self.registry, self.version, self.scratch = registry, version, scratch
        self.outline, self.lineage = outline, Lineage(registry, version)
        self.line = self.lineage.line(version)
        self.origins = {
            each.name: self.lineage.origin(version, each.name) for each in outline.tasks
        }

    def card(self) -> Card:
        tasks = {task.name: self._task(task) for task in self.outline.tasks}
        regression = self._regression()
        domains = [
            DomainChapter(
                domain,
                [*self._tunings(domain), *self._of_domain(regression, domain)],
                [chapter for task, chapter in tasks.items() if task in domain.tasks],
            )
            for domain in self.outline.domains
        ]
        return Card(
            bank=self.registry.name,
            version=self.version,
            ancestors=self.line[1:],
            trunk=self.outline.trunk,
            changes=self._changes(tasks, regression),
            domains=domains,
            videos=[chapter for task in self.outline.smoothed for chapter in self._video(task)],
            routing_plots=self._routing_plots(),
            erased=self.outline.erased,
        )

    def _changes(self, tasks: dict[str, TaskChapter], regression: Study | None) -> Changes:
        version, parent = self.version, self.lineage.earlier.get(self.version.parent or 0)
        held, tuned = (parent.tasks, parent.thresholds) if parent else ([], [])
        learned = [tasks[task] for task in version.learned if task in tasks]
        studies = [each for task in learned for each in task.studies] + [regression]
        # An expert that joined a moved champion was measured against another, which does not count.
        runs = filter(None, [version, *map(self.origins.get, version.learned)])
        own = {run.number for run in runs if run.parent == version.parent}
        lapsed = missing(tuned, version.thresholds)
        metrics = {k: v for number in own for k, v in self.lineage.metrics.get(number, {}).items()}
        return Changes(
            parent=version.parent,
            added=[each for each in learned if each.task.name not in held],
            replaced=[each for each in learned if each.task.name in held],
            removed=[task for task in held if task not in version.tasks],
            smoothed=found[0] if (found := self.lineage.smoothing(version)) else None,
            tuned=[each for each in version.thresholds if each not in tuned],
            retuned=[each for each in tuned if each not in (*version.thresholds, *lapsed)],
            lapsed=lapsed,
            compared=[s for s in studies if s and s.version in own and s.figures.against],
            estimated_losses={
                task: loss
                for task in held
                if task in tasks
                if (loss := metrics.get(f"estimated_loss/{task}")) is not None
            },
        )

    def _task(self, task: Task) -> TaskChapter:
        domain, origin = self.outline.domain_of(task.name), self.origins[task.name]
        if origin is None:
            return TaskChapter(task, domain.name, recipe_of(task).name)
        evaluation, data = (origin.artifact_folder(k, task.name) for k in ("evaluation", "data"))
        split, is_current = self.lineage.split(origin, task.name), self._is_current(origin, domain)
        now = self.outline.estimates.get(task.name)
        then = self.lineage.metrics[origin.number].get(f"val_accuracy/{task.name}")
        measured = self._read(dict[str, Measurement], origin, f"{evaluation}/{MEASUREMENTS}") or {}
        return TaskChapter(
            task,
            domain.name,
            recipe_of(task).name,
            None if now is None or then is None else now - then,
            origin.number,
            [
                Study(f"{task.name}, {BASES[basis]}", origin.number, measured[basis], is_current)
                for basis in ("test", "val")
                if basis in measured
            ],
            self._read(Evaluation, origin, f"{evaluation}/{split}.json"),
            self._read(Validation, origin, f"{data}/findings.json"),
        )

    def _tunings(self, domain: DomainOutline) -> Iterator[Study]:
        """Yield the images on which the domain was tuned. Thresholds last only while it stays."""
        tuners = {(v := self.lineage.tuner(each)).number: v for each in domain.thresholds}
        for number, version in sorted(tuners.items(), reverse=True):
            if figures := self._measurement(version, "evaluation", "tuning"):
                yield Study(
                    f"tuning set of version {number}",
                    number,
                    figures,
                    is_current=True,
                    was_tuned_on=True,
                )

    def _regression(self) -> Study | None:
        """Return the newest figures on the policy's regression set."""
        for origin in sorted(filter(None, self.origins.values()), key=lambda v: -v.number):
            if origin.policy and origin.policy.regression_set:
                folder = origin.artifact_folder("evaluation", origin.learned[-1])
                figures = self._measurement(origin, folder, "regression")
                return Study(BASES["regression"], origin.number, figures) if figures else None
        return None

    def _of_domain(self, study: Study | None, domain: DomainOutline) -> Iterator[Study]:
        if study and any(each.name == domain.name for each in study.figures.domains):
            then = self.lineage.earlier[study.version]
            yield study._replace(is_current=self._is_current(then, domain))

    def _is_current(self, then: Version, domain: DomainOutline) -> bool:
        return self.lineage.has_same_domain(then, self.version, domain.tasks)

    def _routing_plots(self) -> Path | None:
        """Return the folder of the newest task's plots, unless its domain has changed since."""
        newest = max(filter(None, self.origins.values()), key=lambda v: v.number, default=None)
        if newest and (task := newest.learned[-1]) in self.origins:
            with suppress(ExpertbankError, OSError):
                if self._is_current(newest, self.outline.domain_of(task)):
                    return self._fetch(newest, newest.artifact_folder("evaluation", task))
        return None

    def _video(self, task: str) -> Iterator[VideoChapter]:
        smoothings = filter(None, map(self.lineage.smoothing, self.line))
        if version := next((run for smoothed, run in smoothings if smoothed == task), None):
            with suppress(ExpertbankError, OSError):
                folder = self._fetch(version, results.FOLDER)
                found = records.read(results.Results, folder / results.RESULTS)
                yield VideoChapter(version.number, found, folder)

    def _measurement(self, version: Version, folder: str, basis: str) -> Measurement | None:
        return (self._read(dict[str, Measurement], version, f"{folder}/{MEASUREMENTS}") or {}).get(
            basis
        )

    def _read[T](self, kind: type[T], version: Version, name: str) -> T | None:
        with suppress(ExpertbankError, OSError):
            return records.read(kind, self._fetch(version, name))
        return None

    def _fetch(self, version: Version, name: str) -> Path:
        return self.registry.artifacts(version).fetch(name, self.scratch / str(version.number))
