"""The command `adaptify`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from expertbank import records
from expertbank.api import runners
from expertbank.api.options import LearnOptions, video_request
from expertbank.cluster import Cluster
from expertbank.registry.store import Registry
from expertbank.settings import HEAD, REPORTS
from expertbank.video.results import FOLDER, RESULTS, Results


@dataclass(frozen=True)
class Adapted(Results):
    verdict: str
    version: int
    run_id: str
    report: str
    """The folder of the tables and the timelines."""


def adaptify(
    source: Path | str | None,
    task: str,
    *,
    videos: Path | str | None = None,
    aux: Sequence[str] | str = (HEAD,),
    window: int | None = None,
    report: Path | str | None = None,
    runner: str = "local",
    cluster: Cluster | Path | str | None = None,
    **options: Unpack[LearnOptions],
) -> Adapted:
    """Tune and evaluate Adaptify and two filters on held-out videos, and register the best.

    `source` is the data that the task learned, or None once that is gone.
    """
    request = video_request(source, task, videos, aux, window, **options)
    runners.run([request], runner, Cluster.of(cluster))
    registry = Registry(request.bank, request.home)
    version = registry.made_by(request.id)
    assert version, "The run registers a version or raises."
    folder = Path(report or REPORTS / f"{task}-version-{version.number}")
    folder = registry.artifacts(version).download(FOLDER, folder)
    results = records.read(Results, folder / RESULTS)
    return Adapted(
        **vars(results),
        verdict=version.verdict,
        version=version.number,
        run_id=version.run_id,
        report=str(folder),
    )
