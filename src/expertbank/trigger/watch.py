"""`watch`."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from expertbank import progress
from expertbank.api import learn as learning
from expertbank.cluster import Cluster
from expertbank.errors import ExpertbankError, OutageError, UsageError
from expertbank.trigger.dispatcher import Watcher, delay
from expertbank.trigger.landing import Landing, Record


class Records(list[Record]):
    """What one pass did."""

    errors: list[str]
    """What could not even be recorded."""


def watch(
    landing: Path | str,
    *,
    once: bool = False,
    interval: float = 10,
    runner: str = "local",
    cluster: Cluster | Path | str | None = None,
    on_record: Callable[[Record], None] = lambda record: None,
    **options: Unpack[learning.Options],
) -> Records:
    """Learn each `TASK/` below a folder or S3 prefix, once, when `TASK/_SUCCESS` appears.

    Only returns with `once`, after one pass.
    """
    if interval <= 0:
        raise UsageError(f"--interval must be over 0 seconds, not {interval}.")
    template, target = learning.make_request(landing, "task", **options), Cluster.of(cluster)
    zone = Landing(template.source, template.bank)
    if runner == "kfp":
        from expertbank.api.runners import kubeflow

        kubeflow.as_pods_see_it([template], target)

    def learn(record: Record) -> learning.Outcome:
        request = replace(
            template, source=zone.source(record.task), task=record.task, id=record.request,
            signature=record.signature, report=zone.report(record.task),
        )  # fmt: skip
        return learning.run([request], runner, target)

    passes = _Passes(Watcher(zone, learn), on_record, side_by_side=runner == "kfp")
    if once:
        return passes.make(wait=True)
    progress.stage(f"Watching {landing}")
    outages = 0
    while True:
        try:
            passes.make(wait=False)
            outages = 0
        except (OutageError, OSError) as error:
            outages += 1
            progress.stage(f"{error} Trying again in {delay(outages):.0f} seconds.")
        time.sleep(delay(outages) if outages else interval)


class _Passes:
    def __init__(
        self, watcher: Watcher, on_record: Callable[[Record], None], side_by_side: bool
    ) -> None:
        self._watcher, self._on_record, self._side_by_side = watcher, on_record, side_by_side
        self._threads: dict[str, threading.Thread] = {}
        self._seen: set[str] = set()

    def make(self, *, wait: bool) -> Records:
        """A cluster runs tasks side by side, so there each is waited for on a thread."""
        records = Records()
        records.errors = []
        for task in self._watcher.landing.tasks():
            if not self._side_by_side:
                self._attend(task, records)
            elif task not in self._threads or not self._threads[task].is_alive():
                self._threads[task] = threading.Thread(
                    target=self._attend, args=(task, records), daemon=True
                )
                self._threads[task].start()
        for thread in self._threads.values() if wait else ():
            thread.join()
        return records

    def _attend(self, task: str, records: Records) -> None:
        try:
            if record := self._watcher.attend(task):
                records.append(record)
                self._on_record(record)
            elif task not in self._seen and (remark := self._watcher.remark(task)):
                progress.stage(f"{task}: {remark}")
            self._seen.add(task)
        except (ExpertbankError, OSError) as error:
            records.errors.append(f"{task}: {error}")
            progress.stage(records.errors[-1])
