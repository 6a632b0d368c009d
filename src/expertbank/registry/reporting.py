"""Gathers a version's model card from its run, and from those of the versions that it grew out of.

The part of an older run that was purged is left out.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from expertbank import records
from expertbank.bank.bank import Bank
from expertbank.bank.domains.domain import Domain
from expertbank.bank.recipes import recipe_of
from expertbank.bank.storage.serialization import load_bank
from expertbank.bank.task import Task
from expertbank.bank.threshold import missing
from expertbank.data.findings import Validation
from expertbank.errors import ExpertbankError
from expertbank.evaluation import estimate
from expertbank.evaluation.clinical.measurement import BASES, MEASUREMENTS, Measurement
from expertbank.evaluation.scoring import Evaluation
from expertbank.registry.lineage import Lineage
from expertbank.registry.store import Registry
from expertbank.registry.version import Version
from expertbank.reports.model_card import (
    Card,
    Changes,
    DomainChapter,
    Study,
    TaskChapter,
    VideoChapter,
)
from expertbank.video import results


def render(registry: Registry, version: Version, bank: Path, scratch: Path) -> bytes:
    return _Reporter(registry, version, load_bank(bank), scratch).card().render()


class _Reporter:
    def __init__(self, registry: Registry, version: Version, bank: Bank, scratch: Path) -> None:
        self.registry, self.version, self.bank, self.scratch = registry, version, bank, scratch
        self.lineage = Lineage(registry, version)
        self.line = self.lineage.line(version)
        self.origins = {task: self.lineage.origin(version, task) for task in bank.tasks}

    def card(self) -> Card:
        tasks = {expert.task.name: self._task(expert.task) for expert in self.bank.experts}
        regression = self._regression()
        domains = [
            DomainChapter(
                domain,
                [*self._tunings(domain), *self._of_domain(regression, domain)],
                [tasks[task] for task in self.bank.tasks if task in domain.tasks],
            )
            for domain in self.bank.domains
        ]
        smoothed = [expert.task.name for expert in self.bank.experts if expert.smoother]
        return Card(
            bank=self.registry.name,
            version=self.version,
            ancestors=self.line[1:],
            trunk=f"{self.bank.trunk.name}, in {self.bank.trunk.precision}",
            changes=self._changes(tasks, regression),
            domains=domains,
            videos=[chapter for task in smoothed for chapter in self._video(task)],
            routing_plots=self._routing_plots(),
        )

    def _changes(self, tasks: dict[str, TaskChapter], regression: Study | None) -> Changes:
        version, parent = self.version, next(iter(self.line[1:]), None)
        held, tuned = (parent.tasks, parent.thresholds) if parent else ([], [])
        learned = [tasks[task] for task in version.learned]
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
                if (loss := metrics.get(f"estimated_loss/{task}")) is not None
            },
        )

    def _task(self, task: Task) -> TaskChapter:
        domain, origin = self.bank.domain_of(task.name), self.origins[task.name]
        if origin is None:
            return TaskChapter(task, domain.name, recipe_of(task).name)
        evaluation, data = (origin.artifact_folder(k, task.name) for k in ("evaluation", "data"))
        split, is_current = self.lineage.split(origin, task.name), self._is_current(origin, domain)
        now = estimate.by_task(domain, domain.recalls).get(task.name)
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

    def _tunings(self, domain: Domain) -> Iterator[Study]:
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

    def _of_domain(self, study: Study | None, domain: Domain) -> Iterator[Study]:
        if study and any(each.name == domain.name for each in study.figures.domains):
            then = self.lineage.earlier[study.version]
            yield study._replace(is_current=self._is_current(then, domain))

    def _is_current(self, then: Version, domain: Domain) -> bool:
        return self.lineage.has_same_domain(then, self.version, domain.tasks)

    def _routing_plots(self) -> Path | None:
        """Return the folder of the newest task's plots, unless its domain has changed since."""
        newest = max(filter(None, self.origins.values()), key=lambda v: v.number, default=None)
        if newest and (task := newest.learned[-1]) in self.origins:
            with suppress(ExpertbankError, OSError):
                if self._is_current(newest, self.bank.domain_of(task)):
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
        return self.registry.artifact(version, name, self.scratch / str(version.number))
