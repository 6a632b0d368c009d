"""A GPU must give what a CPU gives. All weights are random, so that nothing is downloaded."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import timm
import torch

from expertbank.bank import images
from expertbank.bank.experts.smoother import AuxiliaryNetwork
from expertbank.bank.finetuning import training
from expertbank.bank.finetuning.augmentation import LabelledImages
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.finetuning.checkpoint import Checkpoint
from expertbank.bank.finetuning.job import Design, Job, Schedule
from expertbank.bank.trunk.trunk import Trunk
from expertbank.data import synthetic
from expertbank.settings import PAPER_AUXILIARIES, SCAN_TRUNK, THUMBNAIL_TRUNK
from expertbank.video.auxiliary import NetworkAuxiliary
from expertbank.video.frames import Frames

SCHEDULE = Schedule(6, patience=0, learning_rate=0.003, batch=16, augmentation=("crop", "colour"))


def examples(seed, count=64):
    """Return images of two classes and two sizes, one of which is grey."""
    random = np.random.default_rng(seed)
    made = [
        synthetic.image(("clouds", "checks")[i % 2], random, 64 + 8 * (i % 3 == 0))
        for i in range(count)
    ]
    made[1] = made[1][..., :1].copy()
    return LabelledImages(made, [i % 2 for i in range(count)])


@pytest.fixture
def weights(tmp_path):
    def write(name):
        torch.manual_seed(0)
        safetensors.torch.save_file(timm.create_model(name).state_dict(), tmp_path / name)
        return str(tmp_path / name)

    return write


@pytest.fixture
def fit(weights, tmp_path):
    def run(name="resnet18", schedule=SCHEDULE, folder="checkpoints", tell=lambda line: None):
        job = Job(Design(name, 64, 2), weights(name), schedule, seed=0)
        checkpoint = Checkpoint(tmp_path / folder, "key")
        return training.fine_tune(job, examples(0), examples(1), checkpoint, tell)

    return run


@pytest.mark.parametrize("name", [SCAN_TRUNK, THUMBNAIL_TRUNK])
def test_a_trunk_in_floats_gives_the_cpus_features_in_any_batch(name, weights, on_cpu):
    trunk, pixels = Trunk.pretrained(name, weights(name)), examples(0, 12).images
    together = trunk.embed(pixels, len(pixels), 224)
    alone = torch.cat([trunk.embed([image], 1, 224) for image in pixels])
    with on_cpu():
        expected = replace(trunk).embed(pixels, len(pixels), 224)
    for features in (together, alone):
        assert (features - expected).abs().max() < 1e-3 * expected.std()


@pytest.mark.parametrize("name", [SCAN_TRUNK, THUMBNAIL_TRUNK])
def test_a_trunk_that_was_made_beside_a_gpu_is_the_one_that_a_cpu_makes(name, weights, on_cpu):
    trunk = Trunk.pretrained(name, weights(name), "int8")
    with on_cpu():
        expected = Trunk.pretrained(name, weights(name), "int8")
    assert trunk.equals(expected)
    assert trunk.graph.model == expected.graph.model


@pytest.mark.parametrize("has_bfloat16", [True, False])
def test_a_backbone_learns_in_mixed_precision_and_runs_on_a_cpu(
    has_bfloat16, fit, on_cpu, monkeypatch
):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: has_bfloat16)
    backbone, unseen = fit(schedule=replace(SCHEDULE, patience=6)), examples(2)
    logits = backbone.logits(unseen.images)
    assert (logits.argmax(dim=1) == unseen.targets).double().mean() > 0.9
    with on_cpu():
        expected = Backbone(backbone.design, backbone.weights).logits(unseen.images)
    assert torch.allclose(logits, expected, atol=1e-4)


def test_training_that_was_broken_off_ends_as_if_it_was_not(fit, monkeypatch):
    whole = fit(folder="whole")
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)

    def break_off(line):
        if "Epoch 2" in line:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(tell=break_off)
    resumed = fit()
    assert all(torch.equal(value, resumed.weights[key]) for key, value in whole.weights.items())


@pytest.mark.parametrize("name", PAPER_AUXILIARIES)
def test_an_auxiliary_network_in_cuda_graphs_adapts_as_on_a_cpu(name, fit, on_cpu):
    trained, pixels = AuxiliaryNetwork(fit(name), 1.0), examples(2, 6).images
    frames = Frames(np.zeros((len(pixels), 2)), torch.empty(0), pixels)

    def adapt(auxiliary):
        given = []
        with images.full_precision():
            for frame in auxiliary.inputs(frames):
                given.append(auxiliary.probabilities(frame))
                auxiliary.learn(np.array([1.0, 0.0]), rate=1e-3, momentum=0.9)
        return np.array(given)

    auxiliary = NetworkAuxiliary(trained)
    adapted = adapt(auxiliary)
    with on_cpu():
        expected = adapt(NetworkAuxiliary(trained))
    moved = np.abs(expected - auxiliary.as_trained(frames)).max()
    assert np.abs(adapted - expected).max() < 0.05 * moved
    auxiliary.reset()
    assert np.abs(adapt(auxiliary) - adapted).max() < 0.05 * moved
