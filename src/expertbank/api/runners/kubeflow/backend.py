"""Talks to Kubeflow Pipelines' API, and turns its failures into messages."""

import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import kfp
from kfp.client import ServiceAccountTokenVolumeCredentials
from kfp_server_api import ApiException
from urllib3.exceptions import HTTPError

from expertbank import progress
from expertbank.api.runners.kubeflow.addresses import for_browsers
from expertbank.cluster import OLDEST, RELEASE, Cluster
from expertbank.errors import ExpertbankError, OutageError, UsageError
from expertbank.parallel import within

TIMEOUT_SECONDS = 120
USUAL_NAMESPACE = "kubeflow"
ENDED = ("SUCCEEDED", "FAILED", "CANCELED", "SKIPPED")

warnings.filterwarnings("ignore", "This client only works with Kubeflow Pipeline v2")


class Backend:
    """Connecting completes `cluster` with what the backend says of itself."""

    def __init__(self, cluster: Cluster, timeout: float | None = None) -> None:
        self.cluster, self._timeout = cluster, timeout or TIMEOUT_SECONDS
        # Without a namespace, the client would make its own health check, and hide why that fails.
        self._client = self._connect("any")
        self.cluster = _completed(cluster, self._health())
        self._client = self._connect(self.cluster.namespace or USUAL_NAMESPACE)

    def find_run(self, name: str) -> Any:
        """Return a run of this name that has succeeded or still may, or None."""
        named = {"key": "display_name", "operation": "EQUALS", "stringValue": name}
        query = {"experiment_id": self._experiment(), "filter": json.dumps({"predicates": [named]})}
        runs = self._call(self._client.list_runs, **query, page_size=100).runs or []
        return next((r for r in runs if r.state == "SUCCEEDED" or r.state not in ENDED), None)

    def submit(self, name: str, package: Path, arguments: dict[str, Any]) -> Any:
        account, experiment = self.cluster.service_account, self._experiment()

        def start() -> Any:
            try:
                return self._client.run_pipeline(
                    experiment, name, str(package), arguments, service_account=account
                )
            except ApiException as error:
                if error.status != 500:  # That is also its answer to a pipeline that it rejects.
                    raise
                raise ExpertbankError(self._answer(error)) from error

        with progress.quiet_output():  # The client prints links that may lead nowhere.
            return self._call(start)

    def state(self, run_id: str) -> str:
        return str(self._call(self._client.get_run, run_id).state)

    def terminate(self, run_id: str) -> None:
        self._call(self._client.terminate_run, run_id)

    def require_access(self) -> None:
        self._call(self._client.list_experiments, page_size=1, namespace=self.cluster.namespace)

    def _connect(self, namespace: str) -> kfp.Client:
        file = self.cluster.token_file
        return self._call(
            kfp.Client,
            self.cluster.host,
            namespace=namespace,
            existing_token=os.environ.get("KFP_TOKEN"),
            credentials=ServiceAccountTokenVolumeCredentials(file) if file else None,
        )

    def _experiment(self) -> str:
        create, cluster = self._client.create_experiment, self.cluster
        with progress.quiet_output():
            made = self._call(create, cluster.experiment, namespace=cluster.namespace)
        return str(made.experiment_id)

    def _health(self) -> dict[str, Any]:
        """Read the health check's own JSON, as the client's model of it drops the release."""
        ask = self._client._healthz_api.healthz_service_get_healthz
        with suppress(ValueError):
            if isinstance(health := json.loads(self._call(ask, _preload_content=False).data), dict):
                return health
        raise UsageError(
            f"{self.cluster.host} does not answer as Kubeflow Pipelines' API. A login page needs a "
            "token, and a full Kubeflow has the API below /pipeline."
        )

    def _call[T](self, function: Callable[..., T], *arguments: Any, **options: Any) -> T:
        """Call the client with a time limit. It would wait on a dead host for ever."""
        with self._explain_errors():
            return within(self._timeout, partial(function, *arguments, **options))

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        try:
            yield
        except (HTTPError, TimeoutError) as error:
            raise OutageError(f"Cannot reach Kubeflow at {self.cluster.host}.") from error
        except ApiException as error:
            if 400 <= error.status < 429:
                advice = " Check the host, the namespace and the token." * (error.status != 400)
                raise UsageError(self._answer(error) + advice) from error
            raise OutageError(self._answer(error)) from error

    def _answer(self, error: ApiException) -> str:
        reason = error.reason
        with suppress(ValueError, TypeError, KeyError):
            reason = json.loads(error.body)["message"]
        answer = (
            f"Kubeflow at {self.cluster.host} answered {error.status}: {str(reason).rstrip('.')}."
        )
        if "unknown field" in answer:
            answer += " Give its true release as 'backend' in the --cluster file."
        return answer


def _completed(cluster: Cluster, health: dict[str, Any]) -> Cluster:
    """Fill in the backend's release and the address of its pages, from its health check.

    The server of the pages answers that check too, with keys of its own.
    """
    has_pages, host = "apiServerTagName" in health, str(cluster.host)
    reported = str(health.get("apiServerTagName") or health.get("tag_name"))
    cluster = replace(
        cluster,
        backend=cluster.backend or (reported if RELEASE.match(reported) else None),
        kubeflow_pages=cluster.kubeflow_pages or (for_browsers(host) if has_pages else None),
    )
    if not cluster.is_at_least(OLDEST):
        raise UsageError(
            f"Kubeflow Pipelines at {host} is release {cluster.backend}, which cannot run these "
            f"pipelines. Upgrade it to {OLDEST[0]}.{OLDEST[1]} or later."
        )
    if health.get("multi_user") or health.get("apiServerMultiUser"):
        return cluster
    # A Service's address names the namespace that it is in.
    own = (None, USUAL_NAMESPACE, *(urlsplit(host).hostname or "").split(".")[1:2])
    if cluster.namespace not in own:
        raise UsageError(
            f"Kubeflow Pipelines at {host} is standalone. It runs all pods in its own namespace, "
            f"and would ignore {cluster.namespace!r}. Leave the namespace out, and put the Secret "
            f"{cluster.secret!r} in Kubeflow's."
        )
    return replace(cluster, namespace=None)
