"""The trunk for real scans. Its weights are random here, so that nothing is downloaded."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import timm
import torch

from expertbank.bank import images
from expertbank.bank.storage import serialization
from expertbank.bank.trunk import graph
from expertbank.bank.trunk.trunk import Trunk
from expertbank.data import synthetic
from expertbank.errors import UsageError
from expertbank.settings import SCAN_TRUNK, THUMBNAIL_TRUNK, TrunkSettings
from expertbank.steps.learn.choose_trunk import new_trunk

IMAGES = [synthetic.image(name, np.random.default_rng(0), 64) for name in synthetic.PATTERNS]


@pytest.fixture(scope="module")
def original():
    torch.manual_seed(0)
    return timm.create_model(SCAN_TRUNK).eval()


@pytest.fixture(scope="module")
def weights(original, tmp_path_factory):
    file = tmp_path_factory.mktemp("weights") / "model.safetensors"
    safetensors.torch.save_file(original.state_dict(), file)
    return str(file)


@pytest.fixture(scope="module")
def trunk(weights):
    return new_trunk(TrunkSettings(weights=weights), side=28)


def in_floats(trunk):
    return Trunk(trunk.name, trunk.pooling, trunk.weights)


def test_a_weights_file_alone_says_which_default_trunk_it_is_for(trunk, weights):
    assert (trunk.name, trunk.precision, trunk.width) == (SCAN_TRUNK, "int8", 1536)
    assert trunk.has_weights_in(weights)
    safetensors.torch.save_file(timm.create_model("resnet18").state_dict(), "resnet.safetensors")
    asked = TrunkSettings(weights="resnet.safetensors", precision="float32")
    assert new_trunk(asked, side=224).name == THUMBNAIL_TRUNK


def test_a_file_that_holds_no_weights_is_refused(tmp_path):
    (tmp_path / "model.safetensors").write_text("not weights")
    with pytest.raises(UsageError, match="cannot be used as a trunk"):
        new_trunk(TrunkSettings(weights="model.safetensors"), side=224)


@pytest.mark.parametrize(
    ("side", "name"), [(28, THUMBNAIL_TRUNK), (64, THUMBNAIL_TRUNK), (65, SCAN_TRUNK)]
)
def test_the_first_tasks_images_choose_the_trunk(monkeypatch, side, name):
    monkeypatch.setattr(Trunk, "pretrained", lambda *asked: asked)
    assert new_trunk(TrunkSettings(), side) == (name, None, "int8")


def test_the_features_are_timms_own_tokens(original, trunk):
    mean, deviation = (trunk.weights[name] for name in ("mean", "deviation"))
    with torch.no_grad():
        layers = original.forward_intermediates(
            (images.resize(IMAGES[:1], 224) - mean) / deviation,
            indices=[2, 5, 8], norm=True, return_prefix_tokens=True, intermediates_only=True,
        )  # fmt: skip
    expected = [patches.mean(dim=(2, 3)) for patches, _ in layers] + [layers[-1][1][:, 0]]
    features = in_floats(trunk).embed(IMAGES[:1], 1, 224)
    assert torch.allclose(features, torch.cat(expected, dim=1), atol=1e-4)
    assert trunk.first_deep_feature == 2 * 384


@pytest.mark.parametrize("size", [32, 72])
def test_the_export_is_the_same_network_at_any_size(trunk, size):
    exact, rounded = (each.embed(IMAGES, len(IMAGES), size) for each in (in_floats(trunk), trunk))
    assert 0 < (rounded - exact).std() < 0.1 * (exact - exact.mean(dim=0)).std()


def test_features_depend_neither_on_the_batch_nor_on_the_cores(trunk, tmp_path, monkeypatch):
    together = trunk.embed(IMAGES, len(IMAGES), 64)
    serialization.save_trunk(trunk, tmp_path)
    loaded = serialization.load_trunk(tmp_path)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    assert loaded.equals(trunk)
    assert torch.equal(torch.cat([loaded.embed([image], 1, 64) for image in IMAGES]), together)


def test_beside_a_gpu_the_weights_run_in_place_of_the_graph(trunk, monkeypatch):
    monkeypatch.setattr(images, "device", lambda: torch.device("cuda"))
    monkeypatch.setattr(images, "run", lambda network, *_: network)
    beside_gpu = replace(trunk)
    vars(beside_gpu)["network"] = "the float32 network"
    assert beside_gpu.embed(IMAGES, len(IMAGES), 64) == "the float32 network"


@pytest.mark.skipif(torch.cuda.is_available(), reason="This machine's GPU works.")
def test_a_gpu_that_cannot_compute_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert images.device.__wrapped__().type == "cpu"


def test_the_kernels_for_a_cpu_without_vnni_give_the_same_features(trunk, monkeypatch):
    usual = trunk.embed(IMAGES, len(IMAGES), 64)
    monkeypatch.setattr(graph, "may_saturate", lambda: True)
    other = replace(trunk, graph=graph.Graph(trunk.graph.model)).embed(IMAGES, len(IMAGES), 64)
    assert (other - usual).norm() < 0.02 * usual.norm()
