"""`learn` takes one task to a registered version. `backfill` takes several to one version.

A request is JSON, such as {"source": "s3://landing/retina", "task": "retina"}.
`adaptify` smooths a task's labels on video, and its request also has an "adaptation".
"""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

from kfp import dsl
from kfp.dsl import Input, Model

from expertbank.cluster import Cluster
from expertbank.components.calibrate import calibrate
from expertbank.components.checkout import checkout
from expertbank.components.clean_up import clean_up
from expertbank.components.embed import embed
from expertbank.components.evaluate import evaluate
from expertbank.components.gather import gather
from expertbank.components.ingest import ingest
from expertbank.components.plan import plan
from expertbank.components.prepare_videos import prepare_videos
from expertbank.components.register import register
from expertbank.components.register_all import register_all
from expertbank.components.register_smoother import register_smoother
from expertbank.components.train import train
from expertbank.components.try_smoother import try_smoother
from expertbank.components.validate import validate
from expertbank.errors import UsageError
from expertbank.pipelines.pods import Pods
from expertbank.steps.request import Request, VideoRequest

WORKSPACE = dsl.WORKSPACE_PATH_PLACEHOLDER
RUN_ID = dsl.PIPELINE_JOB_ID_PLACEHOLDER
_BUILDING = threading.Lock()
MOST_PARAMETER_BYTES = 60_000
"""A step gets its parameters as one argument, maybe twice over. Linux allows 131,072 bytes."""


def graph_for(requests: Sequence[Request], cluster: Cluster | None) -> tuple[Any, dict[str, Any]]:
    """Return the pipeline that runs these requests, and its arguments."""
    pods = Pods(cluster)
    if isinstance(requests[0], VideoRequest):
        return build(adaptify_graph, pods), {"request": requests[0].to_json()}
    if len(requests) == 1:
        return build(learn_graph, pods), {"request": requests[0].to_json()}
    references = [request.by_reference() for request in requests]
    if len(json.dumps(references)) > MOST_PARAMETER_BYTES:
        raise UsageError(
            f"{len(requests):,} tasks are too many for one pipeline. Make two backfills."
        )
    return build(backfill_graph, pods), {"requests": references}


def build(graph: Callable[[Pods], Any], pods: Pods) -> Any:
    """KFP builds one pipeline at a time, and takes seconds to inspect a long call stack."""
    with _BUILDING, ThreadPoolExecutor(1) as fresh_stack:
        return fresh_stack.submit(graph, pods).result()


def learn_graph(pod: Pods) -> Any:
    @dsl.pipeline(name="expertbank-learn", pipeline_config=pod.config())
    def learn(request: str) -> None:
        """Learns one task, and registers the bank that holds it."""
        with dsl.ExitHandler(pod(clean_up(workspace=WORKSPACE))):
            parent = pod(checkout(request=request)).outputs["parent"]
            ingested = pod(ingest(request=request, workspace=WORKSPACE))
            with _if_new(pod, request, parent, ingested) as trained:
                run = {"request": request, "workspace": WORKSPACE, "parent": parent}
                bank = pod(calibrate(**run, new_expert=trained.new_expert), gpu=True).outputs[
                    "bank"
                ]
                evaluation = pod(evaluate(**run, bank=bank), gpu=True).outputs["evaluation"]
                made = {
                    "findings": trained.findings,
                    "new_expert": trained.new_expert,
                    "bank": bank,
                }
                pod(register(**run, **made, evaluation=evaluation, run_id=RUN_ID))

    return learn


def backfill_graph(pod: Pods) -> Any:
    @dsl.pipeline(name="train-task", pipeline_config=pod.config())
    def train_task(request: str) -> None:
        parent = pod(checkout(request=request)).outputs["parent"]
        with _if_new(pod, request, parent) as trained:
            pod(gather(**trained._asdict()))

    @dsl.pipeline(name="expertbank-backfill", pipeline_config=pod.config())
    def backfill(requests: list[str]) -> None:
        """Trains several tasks side by side, and registers them as one version."""
        with dsl.ExitHandler(pod(clean_up(workspace=WORKSPACE))):
            # All are ingested first, as the first task of a bank decides its trunk.
            with dsl.ParallelFor(requests, parallelism=pod.parallelism) as request:
                ingested = pod(ingest(request=request, workspace=WORKSPACE))
            with dsl.ParallelFor(requests, parallelism=pod.parallelism) as request:
                trained = train_task(request=request).set_caching_options(False).after(ingested)
            pod(register_all(requests=requests, workspace=WORKSPACE, run_id=RUN_ID)).after(trained)

    return backfill


def adaptify_graph(pod: Pods) -> Any:
    @dsl.pipeline(name="expertbank-adaptify", pipeline_config=pod.config())
    def adaptify(request: str) -> None:
        """Tries the smoothers side by side on videos, and registers the best one."""
        with dsl.ExitHandler(pod(clean_up(workspace=WORKSPACE))):
            run = {"request": request, "workspace": WORKSPACE}
            parent = pod(checkout(request=request)).outputs["parent"]
            prepared = pod(prepare_videos(**run, parent=parent), gpu=True, retry=False)
            with dsl.ParallelFor(prepared.output, parallelism=pod.parallelism) as name:
                tried = pod(try_smoother(**run, name=name), gpu=True)
            pod(register_smoother(**run, run_id=RUN_ID)).after(tried)

    return adaptify


class _Trained(NamedTuple):
    folder: Any
    findings: Any
    new_expert: Any


@contextmanager
def _if_new(pod: Pods, request: Any, parent: Input[Model], *ingested: Any) -> Iterator[_Trained]:
    """Validate the task. Unless the champion has it already, train it and go on with the body."""
    run = {"request": request, "workspace": WORKSPACE}
    validated = pod(validate(**run, parent=parent), retry=False).after(*ingested)
    with dsl.If(validated.outputs["Output"] == True, name="is-new"):  # noqa: E712
        planned = pod(plan(**run, parent=parent)).outputs
        with dsl.ParallelFor(planned["Output"], parallelism=pod.parallelism) as part:
            # In a loop, the local runner would swap planned["folder"] for the loop's item.
            embedded = pod(embed(**run, part=part), gpu=True)
        training = train(folder=planned["folder"], cache_key=planned["cache_key"])
        new_expert = pod(training, gpu=True, cache=True).after(embedded).outputs["new_expert"]
        yield _Trained(planned["folder"], validated.outputs["findings"], new_expert)
