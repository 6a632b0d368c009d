"""Saves and loads a bank in the format that `docs/architecture.md` describes."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from expertbank.bank.bank import Bank
from expertbank.bank.domains.committee import Committee
from expertbank.bank.domains.domain import Domain
from expertbank.bank.experts.expert import Expert, ExpertCalibration
from expertbank.bank.experts.network import ExpertNetwork
from expertbank.bank.experts.profile import Profile, Usual
from expertbank.bank.experts.smoother import AuxiliaryNetwork, SmootherSpec
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.finetuning.job import Design
from expertbank.bank.routing.density import Density
from expertbank.bank.routing.network import RoutingNetwork
from expertbank.bank.routing.noise_region import NoiseRegion
from expertbank.bank.routing.routing import RouterCalibration
from expertbank.bank.storage import manifest
from expertbank.bank.storage.format_2 import split_into_domains
from expertbank.bank.threshold import Threshold
from expertbank.bank.trunk.graph import Graph
from expertbank.bank.trunk.trunk import Trunk

KEYS = {
    "density_alone_weight": "sharpness",
    "inverse_temperature": "sharpness",
    "small_network_weight": "fast_weight",
    "unknown_threshold": "reach",
    "logit_quantiles": "usual_logits",
}
"""The format's key for each field that has another name in the code."""


def save_bank(bank: Bank, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    content = {
        "trunk": _write_trunk(folder, bank.trunk),
        "experts": [_write_expert(folder, expert) for expert in bank.experts],
        "domains": [_write_domain(folder, domain) for domain in bank.domains],
    }
    manifest.write(folder, content)


def load_bank(folder: Path) -> Bank:
    content = manifest.read(folder)
    experts = {entry["task"]["name"]: _read_expert(folder, entry) for entry in content["experts"]}
    if "domains" in content:
        domains = [_read_domain(folder, entry, experts) for entry in content["domains"]]
    else:
        density = Density(**_read(folder, content["density"]))
        calibration = _read_calibration(content["routing"])
        domains = split_into_domains(list(experts.values()), density, calibration)
    return Bank(_read_trunk(folder, content["trunk"]), domains, list(experts))


def load_single_expert(folder: Path, task: str, domain: str) -> Bank:
    """Load a bank of one task. Damage to the files of any other does not matter."""
    content = manifest.read(folder)
    (entry,) = (each for each in content["experts"] if each["task"]["name"] == task)
    alone = Domain.of(domain, [_read_expert(folder, entry)])
    return Bank(_read_trunk(folder, content["trunk"]), [alone])


def save_trunk(trunk: Trunk, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    manifest.write(folder, {"trunk": _write_trunk(folder, trunk)})


def load_trunk(folder: Path) -> Trunk:
    """Load the trunk that `save_trunk` or `save_bank` wrote."""
    return _read_trunk(folder, manifest.read(folder)["trunk"])


def save_expert(expert: Expert, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    manifest.write(folder, {"experts": [_write_expert(folder, expert)]})


def load_expert(folder: Path) -> Expert:
    (entry,) = manifest.read(folder)["experts"]
    return _read_expert(folder, entry)


def save_smoother(smoother: SmootherSpec, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    manifest.write(folder, _write_smoother(folder, smoother))


def load_smoother(folder: Path) -> SmootherSpec:
    return _read_smoother(folder, manifest.read(folder))


def _write_trunk(folder: Path, trunk: Trunk) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": trunk.name, "pooling": trunk.pooling}
    entry |= _write(folder, "trunk", trunk.weights)
    if trunk.graph:
        entry["int8"] = _write_bytes(folder, "trunk-{}.onnx", trunk.graph.model)
    return entry


def _read_trunk(folder: Path, entry: dict[str, Any]) -> Trunk:
    graph = Graph(manifest.read_file(folder, entry["int8"])) if "int8" in entry else None
    return Trunk(entry["name"], entry["pooling"], _read(folder, entry), graph)


def _write_domain(folder: Path, domain: Domain) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "name": domain.name,
        "committees": [committee.tasks for committee in domain.committees],
        "routing": {str(size): asdict(each) for size, each in domain.calibration.items()},
        "recalls": dict(domain.recalls),
        "thresholds": list(map(asdict, domain.thresholds)),
    }
    if domain.picks_task_first:
        entry["picks_task_first"] = True
    if domain.density:
        entry["density"] = _write(folder, "density", _tensors(domain.density))
    if domain.network:
        entry["network"] = _write(folder, "routing", domain.network.state_dict())
    return entry


def _read_domain(folder: Path, entry: dict[str, Any], experts: Mapping[str, Expert]) -> Domain:
    return Domain(
        entry["name"],
        [Committee([experts[task] for task in tasks]) for tasks in entry["committees"]],
        Density(**_read(folder, entry["density"])) if "density" in entry else None,
        RoutingNetwork.from_state(_read(folder, entry["network"])) if "network" in entry else None,
        _read_calibration(entry["routing"]),
        entry["recalls"],
        [Threshold(**each) for each in entry["thresholds"]],
        entry.get("picks_task_first", False),
    )


def _read_calibration(entry: dict[str, Any]) -> dict[int, RouterCalibration]:
    return {
        int(size): RouterCalibration(**each | {"region": NoiseRegion(**each["region"])})
        for size, each in entry.items()
    }


def _write_expert(folder: Path, expert: Expert) -> dict[str, Any]:
    file = _write(folder, "expert", expert.network.state_dict() | _tensors(expert.statistics))
    calibration = {KEYS.get(name, name): value for name, value in vars(expert.calibration).items()}
    entry: dict[str, Any] = {"task": asdict(expert.task), "calibration": calibration, **file}
    entry["groups"] = expert.statistics.groups
    if expert.profile:
        entry["profile"] = asdict(expert.profile)
    if expert.harmful_views:
        entry["harmful_views"] = expert.harmful_views
    if expert.backbone:
        entry["backbone"] = _write_backbone(folder, expert.backbone)
    if expert.smoother:
        entry[manifest.SMOOTHER] = _write_smoother(folder, expert.smoother)
    return entry


def _read_expert(folder: Path, entry: dict[str, Any]) -> Expert:
    tensors, smoother = _read(folder, entry), entry.get(manifest.SMOOTHER)
    stored = {f.name: tensors.pop(f.name) for f in fields(ClassStatistics) if f.name in tensors}
    statistics = ClassStatistics(**stored, groups=entry["groups"])
    keys = (KEYS.get(field.name, field.name) for field in fields(ExpertCalibration))
    return Expert(
        manifest.task_of(entry),
        ExpertNetwork.from_state(tensors),
        statistics,
        ExpertCalibration(*(entry["calibration"][key] for key in keys)),
        _read_backbone(folder, entry["backbone"]) if "backbone" in entry else None,
        _read_smoother(folder, smoother) if smoother else None,
        _read_profile(entry["profile"]) if "profile" in entry else None,
        tuple(entry.get("harmful_views", ())),
    )


def _read_profile(entry: dict[str, Any]) -> Profile:
    looks = Usual(**entry["appearance"]) if entry["appearance"] else None
    return Profile(Usual(**entry["oddness"]), entry["median"], entry["novel_above"], looks)


def _write_smoother(folder: Path, smoother: SmootherSpec) -> dict[str, Any]:
    entry: dict[str, Any] = {"method": smoother.kind, "parameters": dict(smoother.parameters)}
    if isinstance(auxiliary := smoother.auxiliary, AuxiliaryNetwork):
        entry["network"] = _write_backbone(folder, auxiliary.backbone)
        entry["parameters"][KEYS["inverse_temperature"]] = auxiliary.inverse_temperature
    elif auxiliary is not None:
        entry["head"] = _write(folder, "head", {"weights": auxiliary})
    return entry


def _read_smoother(folder: Path, entry: dict[str, Any]) -> SmootherSpec:
    kind, parameters = entry["method"], dict(entry["parameters"])
    if "network" in entry:
        inverse_temperature = parameters.pop(KEYS["inverse_temperature"])
        network = AuxiliaryNetwork(_read_backbone(folder, entry["network"]), inverse_temperature)
        return SmootherSpec(kind, parameters, network)
    head = _read(folder, entry["head"])["weights"] if "head" in entry else None
    return SmootherSpec(kind, parameters, head)


def _write_backbone(folder: Path, backbone: Backbone) -> dict[str, Any]:
    return {"design": asdict(backbone.design), **_write(folder, "backbone", backbone.weights)}


def _read_backbone(folder: Path, entry: dict[str, Any]) -> Backbone:
    return Backbone(Design(**entry["design"]), _read(folder, entry))


def _tensors(holder: Density | ClassStatistics) -> dict[str, Tensor]:
    values = {field.name: getattr(holder, field.name) for field in fields(holder)}
    return {name: value for name, value in values.items() if isinstance(value, Tensor)}


def _write(folder: Path, kind: str, tensors: Mapping[str, Tensor]) -> dict[str, str]:
    data = safetensors.torch.save({key: value.cpu().contiguous() for key, value in tensors.items()})
    return _write_bytes(folder, f"{kind}-{{}}.safetensors", data)


def _write_bytes(folder: Path, pattern: str, data: bytes) -> dict[str, str]:
    digest = hashlib.sha256(data).hexdigest()
    name = pattern.format(digest[:12])
    (folder / name).write_bytes(data)
    return {"file": name, "sha256": digest}


def _read(folder: Path, entry: dict[str, Any]) -> dict[str, Tensor]:
    return safetensors.torch.load(manifest.read_file(folder, entry))
