"""A bank on disk: JSON, safetensors and ONNX, each file checked against its digest. No pickle."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from expertbank.bank.bank import Bank
from expertbank.bank.experts.expert import Expert, ExpertCalibration
from expertbank.bank.experts.network import ExpertNetwork
from expertbank.bank.experts.smoother import Steadying
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.finetuning.backbone import Backbone, Design
from expertbank.bank.routing.density import Density
from expertbank.bank.routing.noise_region import NoiseRegion
from expertbank.bank.routing.routing import RouterCalibration
from expertbank.bank.storage import manifest
from expertbank.bank.trunk.int8 import Graph
from expertbank.bank.trunk.trunk import Trunk


def save(bank: Bank, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    content = {
        "trunk": _write_trunk(folder, bank.trunk),
        "density": _write(folder, "density", _tensors(bank.density)),
        "experts": [_write_expert(folder, expert) for expert in bank.experts],
        "routing": {str(size): asdict(each) for size, each in bank.routing.calibration.items()},
    }
    manifest.write(folder, content)


def save_trunk(trunk: Trunk, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    manifest.write(folder, {"trunk": _write_trunk(folder, trunk)})


def save_steadying(steadying: Steadying, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    manifest.write(folder, _write_steadying(folder, steadying))


def load_steadying(folder: Path) -> Steadying:
    return _read_steadying(folder, manifest.read(folder))


def load(folder: Path) -> Bank:
    content = manifest.read(folder)
    experts = [_read_expert(folder, entry) for entry in content["experts"]]
    calibration = {
        int(size): RouterCalibration(**each | {"region": NoiseRegion(**each["region"])})
        for size, each in content["routing"].items()
    }
    density = Density(**_read(folder, content["density"]))
    return Bank(load_trunk(folder), experts, calibration, density)


def load_trunk(folder: Path) -> Trunk:
    entry = manifest.read(folder)["trunk"]
    graph = Graph(manifest.checked(folder, entry["int8"])) if "int8" in entry else None
    return Trunk(entry["name"], _read(folder, entry), graph)


def _write_trunk(folder: Path, trunk: Trunk) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": trunk.name, **_write(folder, "trunk", trunk.weights)}
    if trunk.graph:
        entry["int8"] = _write_bytes(folder, "trunk-{}.onnx", trunk.graph.model)
    return entry


def _write_expert(folder: Path, expert: Expert) -> dict[str, Any]:
    file = _write(folder, "expert", expert.network.state_dict() | _tensors(expert.statistics))
    entry = {"task": asdict(expert.task), "calibration": asdict(expert.calibration), **file}
    if expert.backbone:
        entry["backbone"] = _write_backbone(folder, expert.backbone)
    if expert.steadying:
        entry["steadying"] = _write_steadying(folder, expert.steadying)
    return entry


def _write_steadying(folder: Path, steadying: Steadying) -> dict[str, Any]:
    entry: dict[str, Any] = {"method": steadying.method, "parameters": steadying.parameters}
    if steadying.head is not None:
        entry["head"] = _write(folder, "head", {"weights": steadying.head})
    if steadying.network:
        entry["network"] = _write_backbone(folder, steadying.network)
    return entry


def _read_steadying(folder: Path, entry: dict[str, Any]) -> Steadying:
    head = _read(folder, entry["head"])["weights"] if "head" in entry else None
    network = _read_backbone(folder, entry["network"]) if "network" in entry else None
    return Steadying(entry["method"], entry["parameters"], head, network)


def _write_backbone(folder: Path, backbone: Backbone) -> dict[str, Any]:
    return {"design": asdict(backbone.design), **_write(folder, "backbone", backbone.weights)}


def _read_backbone(folder: Path, entry: dict[str, Any]) -> Backbone:
    return Backbone(Design(**entry["design"]), _read(folder, entry))


def _read_expert(folder: Path, entry: dict[str, Any]) -> Expert:
    task, tensors = manifest.task_of(entry), _read(folder, entry)
    statistics = ClassStatistics(*(tensors.pop(field.name) for field in fields(ClassStatistics)))
    network = ExpertNetwork.of(tensors)
    backbone = _read_backbone(folder, entry["backbone"]) if "backbone" in entry else None
    steadying = _read_steadying(folder, entry["steadying"]) if "steadying" in entry else None
    calibration = ExpertCalibration(**entry["calibration"])
    return Expert(task, network, statistics, calibration, backbone, steadying)


def _tensors(holder: Density | ClassStatistics) -> dict[str, Tensor]:
    return {field.name: getattr(holder, field.name) for field in fields(holder)}


def _write(folder: Path, kind: str, tensors: Mapping[str, Tensor]) -> dict[str, str]:
    data = safetensors.torch.save({key: value.cpu().contiguous() for key, value in tensors.items()})
    return _write_bytes(folder, f"{kind}-{{}}.safetensors", data)


def _write_bytes(folder: Path, pattern: str, data: bytes) -> dict[str, str]:
    digest = hashlib.sha256(data).hexdigest()
    name = pattern.format(digest[:12])
    (folder / name).write_bytes(data)
    return {"file": name, "sha256": digest}


def _read(folder: Path, entry: dict[str, Any]) -> dict[str, Tensor]:
    return safetensors.torch.load(manifest.checked(folder, entry))
