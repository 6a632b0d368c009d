"""These tests need a GPU, and only torch, timm and ONNX Runtime beside it: see `make test-gpu`."""

from contextlib import contextmanager

import pytest
import torch

import expertbank.bank.images


@pytest.fixture(autouse=True, scope="session")
def _require_gpu():
    assert expertbank.bank.images.device().type == "cuda", "There is no usable GPU."


@pytest.fixture
def on_cpu(monkeypatch):
    """Within this context, networks are built and run as on a machine without a GPU."""

    @contextmanager
    def context():
        with monkeypatch.context() as patch:
            patch.setattr(expertbank.bank.images, "device", lambda: torch.device("cpu"))
            yield

    return context
