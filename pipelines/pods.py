"""What each task of a graph gets on a cluster: image, resources, addresses, secrets and retries."""

from kfp import dsl, kubernetes

from expertbank.cluster import DEADLINES, IN_POD, RETRY_POLICIES, SECURITY_CONTEXTS, Cluster

USER = 10001  # As in the Dockerfile
SECRET_KEYS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_DEFAULT_REGION",
    "MLFLOW_TRACKING_USERNAME",
    "MLFLOW_TRACKING_PASSWORD",
    "MLFLOW_TRACKING_TOKEN",
)


class Pods:
    def __init__(self, cluster: Cluster | None) -> None:
        """Without a cluster, tasks are left as they are, for the local runner."""
        self.cluster = cluster
        self.parallelism = cluster.parallelism if cluster else 2

    def config(self) -> dsl.PipelineConfig:
        cluster = self.cluster or Cluster()
        claim: dict[str, object] = {"accessModes": [cluster.access_mode]}
        if cluster.storage_class:
            claim["storageClassName"] = cluster.storage_class
        volume = dsl.KubernetesWorkspaceConfig(pvcSpecPatch=claim)
        deadline = 3600 * cluster.deadline_hours if cluster.is_at_least(DEADLINES) else None
        workspace = dsl.WorkspaceConfig(cluster.workspace_size, volume)
        return dsl.PipelineConfig(workspace, active_deadline_seconds=deadline)

    def __call__(
        self, task: dsl.PipelineTask, *, retry: bool = True, gpu: bool = False, cache: bool = False
    ) -> dsl.PipelineTask:
        """Configure a task. Caching is opt-in, as KFP's key covers no registry or workspace."""
        task.set_caching_options(cache)
        if (cluster := self.cluster) is None:
            return task
        task.set_container_image(cluster.image)
        task.set_cpu_request(str(cluster.cpus)).set_cpu_limit(str(cluster.cpus))
        task.set_memory_request(cluster.memory).set_memory_limit(cluster.memory)
        task.set_env_variable("OMP_NUM_THREADS", str(cluster.cpus))  # torch sees the whole node.
        task.set_env_variable(IN_POD, "true")
        if gpu and cluster.gpus:
            task.set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(cluster.gpus)
        if retry and cluster.retries:
            task.set_retry(
                cluster.retries,
                backoff_duration="30s",
                backoff_factor=2,
                # Argo counts this from the first attempt, and ends any retry when it is over.
                backoff_max_duration=f"{cluster.deadline_hours}h",
                policy="Always" if cluster.is_at_least(RETRY_POLICIES) else None,
            )

        addresses = {
            "MLFLOW_TRACKING_URI": cluster.tracking_uri,
            "AWS_ENDPOINT_URL": cluster.s3_endpoint,
            "EXPERTBANK_LOCK": cluster.lock,
        }
        for name, value in addresses.items():
            if value:
                task.set_env_variable(name, value)
        secret = [*SECRET_KEYS, *(name for name, value in addresses.items() if not value)]
        kubernetes.use_secret_as_env(
            task, cluster.secret, {key: key for key in secret}, optional=True
        )
        if cluster.is_at_least(SECURITY_CONTEXTS):
            kubernetes.set_security_context(task, USER, USER, run_as_non_root=True)
        return task
