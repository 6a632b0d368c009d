"""The command `doctor`, which checks what a run will need. It leaves the bank as it is."""

import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from expertbank import disks
from expertbank.cluster import Cluster
from expertbank.data.sources import s3
from expertbank.errors import ExpertbankError, UsageError
from expertbank.parallel import cores, within
from expertbank.registry import lock
from expertbank.registry.removal import weights
from expertbank.registry.store import Registry
from expertbank.scratch import scratch
from expertbank.settings import DEFAULT_BANK, DEFAULT_TRUNKS, Settings
from expertbank.steps.room import BANKS_IN_SCRATCH

PATIENCE_SECONDS = 10
NEW_BANK_BYTES = 120_000_000
"""About what a bank with the larger default trunk takes."""


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    finding: str
    """What was found and, if that is a failure, what to do about it."""


def doctor(
    *,
    settings: Settings | Path | str | None = None,
    cluster: Cluster | Path | str | None = None,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> list[Check]:
    """Check the registry, its lock, scratch space, the trunk's weights and the GPU.

    With `cluster`, also check Kubeflow, and that its pods could reach the registry and the lock.
    """
    registry, asked = Registry(bank, home), Settings.of(settings)
    target = cluster and Cluster.of(cluster)
    reached = _check("registry", partial(_reach, registry))
    checks = [reached]
    if reached.passed:
        looks = {"registry": _registry, "lock": _lock}
        checks = [_check(name, partial(look, registry)) for name, look in looks.items()]
    champion = registry.find() if checks[0].passed else None
    size = weights.size(registry.artifacts(champion)) if champion else NEW_BANK_BYTES
    others: dict[str, Callable[[], str]] = {
        "scratch space": partial(_scratch_space, size),
        "weights": partial(_weights, asked, has_trunk=champion is not None),
        "GPU": _gpu,
    }
    if target:
        others["Kubeflow"] = partial(_kubeflow, target)
    if target and reached.passed:
        others["pods"] = partial(_pods, registry, target)
    with ThreadPoolExecutor() as pool:
        return checks + list(pool.map(_check, others, others.values()))


def _check(name: str, look: Callable[[], str]) -> Check:
    try:
        return Check(name, True, look())
    except ExpertbankError as error:
        return Check(name, False, str(error))
    except OSError as error:
        return Check(name, False, str(disks.message(error)))


def _reach(registry: Registry) -> str:
    try:
        within(None if registry.embedded else PATIENCE_SECONDS, registry.model)
    except TimeoutError as error:
        raise UsageError(
            f"The registry at {registry} does not answer. Check MLFLOW_TRACKING_URI, and that the "
            "server runs."
        ) from error
    return str(registry)


def _registry(registry: Registry) -> str:
    if (champion := registry.find()) is None:
        size, state = NEW_BANK_BYTES, "It has no champion"
    else:
        with scratch() as folder:
            registry.verified(champion, folder)
        size = weights.size(registry.artifacts(champion))
        state = f"Its champion, version {champion.number}, is whole"
    if registry.embedded:
        registry.embedded.require_room(size)
    if registry.model() is None:
        return f"The first run will start the bank {registry.name!r} in {registry}."
    return f"The bank {registry.name!r} is in {registry}. {state}."


def _lock(registry: Registry) -> str:
    folder = lock.require_usable(registry)
    if s3.is_s3_uri(folder):
        return f"It is in {folder}, whose store keeps to conditional writes."
    if registry.embedded:
        return "It is a file beside the database, and you may write there."
    return f"It is in {folder}, so only this machine can change the bank. See EXPERTBANK_LOCK."


def _scratch_space(bank_size: int) -> str:
    with scratch() as folder:
        disks.require_room(folder, BANKS_IN_SCRATCH * bank_size, "scratch space")
        free = shutil.disk_usage(folder).free
    return f"{tempfile.gettempdir()} has {free / 1e9:,.1f} GB free."


def _weights(settings: Settings, *, has_trunk: bool) -> str:
    for section, file in (
        ("trunk", settings.trunk.weights),
        ("backbone", settings.backbone.weights),
    ):
        is_needed = not has_trunk if section == "trunk" else settings.recipe != "fast"
        if file and is_needed and not Path(file).is_file():
            raise UsageError(f"{section}.weights {file!r} is not a file. Correct the settings.")
    if has_trunk:
        return "The bank has its own copy of the pretrained network."
    if settings.trunk.weights:
        return f"The pretrained network will be read from {settings.trunk.weights}."
    names = [settings.trunk.name] if settings.trunk.name else DEFAULT_TRUNKS
    return " ".join(map(_published_weights, names))


def _published_weights(name: str) -> str:
    import huggingface_hub as hub
    import timm

    if (
        not timm.is_model(name)
        or not (known := timm.get_pretrained_cfg(name))
        or not known.hf_hub_id
    ):
        raise UsageError(f"timm has no weights for {name!r} on huggingface.co. Correct trunk.name.")
    if isinstance(hub.try_to_load_from_cache(known.hf_hub_id, "model.safetensors"), str):
        return f"{name} is downloaded."
    address = hub.hf_hub_url(known.hf_hub_id, "model.safetensors")
    try:
        within(PATIENCE_SECONDS, partial(hub.get_hf_file_metadata, address))
    except Exception as error:  # Its HTTP library's errors have no base in common with its own.
        raise UsageError(
            f"{name} cannot be downloaded from huggingface.co. Check the connection, or name a "
            "local copy as trunk.weights, in a file for --settings."
        ) from error
    return f"{name} can be downloaded."


def _gpu() -> str:
    import torch

    from expertbank.bank import images

    is_there = torch.cuda.is_available()  # `device` hides one that cannot compute.
    if images.device().type == "cuda":
        return f"Networks run on {torch.cuda.get_device_name()}."
    on_cpu = f"Networks run on the CPU, with {cores()} core{'s' * (cores() > 1)}."
    if is_there:
        raise UsageError(
            f"There is a GPU, but torch {torch.__version__} cannot compute on it: it is too old "
            f"for this build, or full. {on_cpu} Install a build that supports it, or hide it with "
            "CUDA_VISIBLE_DEVICES=''."
        )
    return f"There is none. {on_cpu}"


def _kubeflow(cluster: Cluster) -> str:
    from expertbank.api.runners.kubeflow import addresses
    from expertbank.api.runners.kubeflow.backend import Backend

    backend = Backend(addresses.with_host(cluster), PATIENCE_SECONDS)
    backend.require_access()
    if release := backend.cluster.backend:
        return f"{backend.cluster.host} is release {release}, and lets you in."
    return (
        f"{backend.cluster.host} lets you in, but does not tell its release. Give that as "
        "'backend' in the --cluster file, so that runs use all that it can do."
    )


def _pods(registry: Registry, cluster: Cluster) -> str:
    from expertbank.api.runners.kubeflow import addresses

    seen = addresses.as_pods_see_it(registry, cluster)
    return f"They will look for MLflow at {seen.tracking_uri}, and for the lock in {seen.lock}."
