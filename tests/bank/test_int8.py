import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

from expertbank.bank.storage import serialization
from expertbank.bank.trunk import graph, int8_convolutions
from expertbank.bank.trunk.trunk import Trunk
from expertbank.data import synthetic
from expertbank.errors import UsageError

IMAGES = [
    synthetic.image(name, np.random.default_rng(0), side)
    for name in synthetic.PATTERNS
    for side in (28, 64)
]
IMAGES.append(IMAGES[0][..., :1].copy())


@pytest.fixture(scope="module")
def trunks(tiny):
    return [
        Trunk.pretrained("test_resnet", str(tiny.with_name("trunk.safetensors")), each)
        for each in ("float32", "int8")
    ]


@pytest.mark.parametrize("size", [32, 112])
def test_the_export_is_the_same_network(trunks, size):
    exact, rounded = (trunk.embed(IMAGES, len(IMAGES), size) for trunk in trunks)
    assert torch.cdist(rounded, exact).argmin(dim=1).tolist() == list(range(len(IMAGES)))
    assert 0 < (rounded - exact).abs().mean() < 0.05 * exact.abs().mean()


def test_features_do_not_depend_on_the_batch(trunks, tmp_path):
    together = trunks[1].embed(IMAGES, len(IMAGES), 64)
    serialization.save_trunk(trunks[1], tmp_path)
    loaded = serialization.load_trunk(tmp_path)
    alone = torch.cat([loaded.embed([image], 1, 64) for image in IMAGES])
    assert torch.allclose(alone, together, atol=1e-6)


@pytest.mark.parametrize("lacks_vnni", sorted({True, graph.may_saturate()}))
def test_each_kind_of_kernel_gives_the_exact_sums(monkeypatch, lacks_vnni):
    """The largest weights on the brightest image overflow a kernel that adds pairs in 16 bits.

    The expected value comes from floating point, so the test holds on a CPU with or without VNNI.
    """
    stem, layer = nn.Conv2d(3, 16, 1, bias=False), nn.Conv2d(16, 4, 3, bias=False)
    nn.init.constant_(stem.weight, 1 / 3), nn.init.constant_(layer.weight, 1 / 144)
    network = nn.Sequential(
        stem, nn.ReLU(), layer, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    )
    monkeypatch.setattr(graph, "may_saturate", lambda: lacks_vnni)
    bright = np.full((8, 8, 3), 230, np.uint8)
    features = int8_convolutions.quantise(network.eval()).run([bright], 8, torch.empty(1, 4))
    assert features.flatten().tolist() == pytest.approx([230] * 4, abs=2)


@pytest.mark.parametrize(
    ("capabilities", "option"),
    [
        ({"architecture": "x86_64", "avx512_vnni": False, "avx_vnni": False}, True),
        ({"architecture": "x86_64", "avx512_vnni": False, "avx_vnni": True}, False),
        ({"architecture": "x86_64", "avx512_vnni": True, "avx_vnni": False}, False),
        ({"architecture": "arm64"}, False),
    ],
)
def test_only_a_cpu_without_vnni_gets_the_slower_kernels(trunks, monkeypatch, capabilities, option):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    asked, add = [], onnxruntime.SessionOptions.add_session_config_entry
    monkeypatch.setattr(
        onnxruntime.SessionOptions,
        "add_session_config_entry",
        lambda options, *entry: asked.append(entry) or add(options, *entry),
    )
    assert graph.Graph(trunks[1].graph.model).width == trunks[0].width
    assert (("session.x64quantprecision", "1") in asked) == option


@pytest.mark.parametrize("side", [1, 3])
def test_a_kernels_rounding_errors_cancel(side):
    weights = np.random.default_rng(0).normal(size=(5, 16, side, side)).astype(np.float32)
    step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / 127
    levels = int8_convolutions.round_weights(weights) / step
    errors = levels - weights / step
    assert np.allclose(levels, levels.round(), atol=1e-3) and np.abs(levels).max() < 127.01
    assert np.abs(errors).max() < 1
    assert np.abs(errors.sum(axis=(2, 3) if side > 1 else 1)).max() < 0.501


def test_experts_of_two_precisions_cannot_share_a_bank(trunks):
    assert trunks[1].equals(trunks[1]) and not trunks[1].equals(trunks[0])


def test_any_other_transformer_stays_in_floating_point():
    with pytest.raises(UsageError, match="convolutional"):
        Trunk.pretrained("test_vit", precision="int8")
