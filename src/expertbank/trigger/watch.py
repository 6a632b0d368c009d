"""The command `watch`, which looks at a landing zone again and again."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from expertbank import progress
from expertbank.api import learn as learning
from expertbank.api.options import LearnOptions, learn_request
from expertbank.cluster import Cluster
from expertbank.errors import ExpertbankError, OutageError, UsageError
from expertbank.registry.store import Registry
from expertbank.trigger.dispatcher import Dispatcher, delay
from expertbank.trigger.landing import Landing, Record
from expertbank.trigger.standings import Standings


class Records(list[Record]):
    """The records that one pass wrote."""

    errors: list[str]
    """The failures that could not be written to a record."""


def watch(
    landing: Path | str,
    *,
    once: bool = False,
    interval: float = 10,
    runner: str = "local",
    cluster: Cluster | Path | str | None = None,
    on_record: Callable[[Record], None] = lambda record: None,
    **options: Unpack[LearnOptions],
) -> Records:
    """Learn each `TASK/` below a folder or S3 prefix, once, when `TASK/_SUCCESS` appears.

    This returns only with `once`, after one pass.
    """
    if interval <= 0:
        raise UsageError(f"--interval must be over 0 seconds, not {interval}.")
    template, target = learn_request(landing, "task", **options), Cluster.of(cluster)
    if template.policy:
        template = replace(template, policy=template.policy.as_standing())
    zone = Landing(template.source, template.bank)
    if runner == "kfp":
        from expertbank.api.runners.kubeflow import addresses

        addresses.for_requests([template], target)

    def learn(record: Record, may_replace: bool) -> learning.Outcome:
        request = replace(
            template, source=zone.source(record.task), task=record.task, id=record.request,
            signature=record.signature, report=zone.report(record.task), replace=may_replace,
            confined=True, asked_at=record.marked_at,
        )  # fmt: skip
        return learning.run([request], runner, target)

    standings = Standings(Registry(template.bank, template.home))
    dispatcher = Dispatcher(zone, learn, standings.of)
    passes = _Passes(dispatcher, standings, on_record, side_by_side=runner == "kfp")
    if once:
        return passes.make(wait=True)
    progress.announce(f"Watching {landing}")
    outages = 0
    while True:
        try:
            passes.make(wait=False)
            outages = 0
        except (OutageError, OSError) as error:
            outages += 1
            progress.announce_error(f"Trying again in {delay(outages):.0f} seconds", error)
        time.sleep(delay(outages) if outages else interval)


class _Passes:
    def __init__(
        self,
        dispatcher: Dispatcher,
        standings: Standings,
        on_record: Callable[[Record], None],
        side_by_side: bool,
    ) -> None:
        self._standings = standings
        self._dispatcher, self._on_record, self._side_by_side = dispatcher, on_record, side_by_side
        self._threads: dict[str, threading.Thread] = {}
        self._seen: set[str] = set()

    def make(self, *, wait: bool) -> Records:
        """Look at every task once. On a cluster they run side by side, each on a thread here."""
        records = Records()
        records.errors = []
        with suppress(ExpertbankError):  # A task that is due will meet this error, and record it.
            self._standings.refresh()
        for task in self._dispatcher.landing.tasks():
            if not self._side_by_side:
                self._look_at(task, records)
            elif task not in self._threads or not self._threads[task].is_alive():
                self._threads[task] = threading.Thread(
                    target=self._look_at, args=(task, records), daemon=True
                )
                self._threads[task].start()
        for thread in self._threads.values() if wait else ():
            thread.join()
        return records

    def _look_at(self, task: str, records: Records) -> None:
        try:
            if record := self._dispatcher.dispatch(task):
                records.append(record)
                self._on_record(record)
            elif task not in self._seen and (remark := self._dispatcher.explain_idle(task)):
                progress.announce(f"{task}: {remark}")
            self._seen.add(task)
        except (ExpertbankError, OSError) as error:
            records.errors.append(f"{task}: {error}")
            progress.announce_error(task, error)
