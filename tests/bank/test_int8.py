import numpy as np
import pytest
import torch

from expertbank.bank.storage import serialization
from expertbank.bank.trunk import int8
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


def test_features_depend_on_neither_the_batch_nor_the_cpus_instructions(
    trunks, monkeypatch, tmp_path
):
    together = trunks[1].embed(IMAGES, len(IMAGES), 64)
    serialization.save_trunk(trunks[1], tmp_path)
    monkeypatch.setattr(int8, "may_saturate", lambda: True)
    loaded = serialization.load_trunk(tmp_path)
    assert torch.allclose(
        torch.cat([loaded.embed([image], 1, 64) for image in IMAGES]), together, atol=1e-6
    )


@pytest.mark.parametrize("side", [1, 3])
def test_a_kernels_rounding_errors_cancel(side):
    weights = np.random.default_rng(0).normal(size=(5, 16, side, side)).astype(np.float32)
    step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / 127
    levels = int8.on_levels(weights) / step
    errors = levels - weights / step
    assert np.allclose(levels, levels.round(), atol=1e-3) and np.abs(levels).max() < 127.01
    assert np.abs(errors).max() < 1
    assert np.abs(errors.sum(axis=(2, 3) if side > 1 else 1)).max() < 0.501


def test_experts_of_two_precisions_cannot_share_a_bank(trunks):
    assert trunks[1].equals(trunks[1]) and not trunks[1].equals(trunks[0])


def test_a_transformer_stays_in_floating_point():
    with pytest.raises(UsageError, match="convolutional"):
        Trunk.pretrained("test_vit", precision="int8")
