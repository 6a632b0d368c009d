"""How pipelines run on a Kubeflow cluster."""

from dataclasses import dataclass

from expertbank import __version__
from expertbank.sections import Section


@dataclass(frozen=True)
class Cluster(Section):
    host: str | None = None
    """The address of Kubeflow Pipelines' API. The default is `KF_PIPELINES_ENDPOINT`."""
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
    """The workspace's storage class. Pods run side by side, so it must allow ReadWriteMany."""

    def __post_init__(self) -> None:
        self._require("cpus", 1)
        self._require("gpus", 0)
        self._require("retries", 0)
        self._require("parallelism", 1)
