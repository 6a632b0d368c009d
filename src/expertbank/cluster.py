"""How pipelines run on a Kubeflow cluster."""

import re
from dataclasses import dataclass
from typing import Literal

from expertbank import __version__
from expertbank.errors import SettingError
from expertbank.sections import Section

RELEASE = re.compile(r"v?(\d+)\.(\d+)")
OLDEST = (2, 15)
"""The first release of Kubeflow Pipelines' backend that can run the graphs."""
SECURITY_CONTEXTS, DEADLINES, RETRY_POLICIES = (2, 16), (2, 17), (2, 18)
"""The first releases that know each of these."""
IN_POD = "EXPERTBANK_IN_POD"
"""The variable that tells a step that its own disk will not outlive it."""


@dataclass(frozen=True)
class Cluster(Section):
    host: str | None = None
    """The address of Kubeflow Pipelines' API. The default is `KF_PIPELINES_ENDPOINT`."""
    backend: str | None = None
    """Its release, such as "2.17". The default is what it reports, or else `OLDEST`."""
    kubeflow_pages: str | None = None
    """The address of its pages, for links. The default is `host`, if that serves them."""
    mlflow_pages: str | None = None
    """The address of MLflow's pages, for links. The default is the submitter's."""
    namespace: str | None = None
    experiment: str = "expertbank"
    token_file: str | None = None
    """A file with a bearer token, which is read for each request. `KFP_TOKEN` may hold one too."""
    service_account: str | None = None
    image: str = f"expertbank:{__version__}"
    tracking_uri: str | None = None
    """MLflow's address as pods see it. The default is the submitter's."""
    s3_endpoint: str | None = None
    """The address of an S3 store other than Amazon's, as pods see it."""
    lock: str | None = None
    """Where a new bank's lock goes. The default is where the submitter would put it."""
    outbox: str | None = None
    """An S3 prefix through which pods pass reports back. The default is beside each source."""
    secret: str = "expertbank"
    """The Kubernetes Secret with the keys of S3 and MLflow."""
    cpus: int = 2
    memory: str = "4Gi"
    gpus: int = 0
    """The GPUs of each pod that runs a network."""
    retries: int = 2
    parallelism: int = 8
    workspace_size: str = "50Gi"
    storage_class: str | None = None
    access_mode: Literal["ReadWriteOnce", "ReadWriteMany"] = "ReadWriteOnce"
    """The first gives the workspace to one node at a time. Few storage classes have the other."""
    start_minutes: float = 30
    """A run in which no step has reached the workspace by then is ended."""
    deadline_hours: int = 168

    def __post_init__(self) -> None:
        self._require("cpus", 1)
        self._require("gpus", 0)
        self._require("retries", 0)
        self._require("parallelism", 1)
        self._require("start_minutes", 0)
        self._require("deadline_hours", 1, 24 * 365)
        if self.backend and not RELEASE.match(self.backend):
            raise SettingError(f'backend must be a release such as "2.17", not {self.backend!r}')

    def is_at_least(self, release: tuple[int, int]) -> bool:
        """Tell whether the backend is that new. It rejects a pipeline with any field it lacks."""
        found = RELEASE.match(self.backend or "")
        return (tuple(map(int, found.groups())) if found else OLDEST) >= release
