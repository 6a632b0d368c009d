from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision

from expertbank.bank.finetuning import augmentation, training
from expertbank.bank.finetuning.augmentation import LabelledImages
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.finetuning.checkpoint import Checkpoint
from expertbank.bank.finetuning.classifier import Classifier
from expertbank.bank.finetuning.job import Design, Job, Schedule
from expertbank.bank.recipes import Finetune, Paper
from expertbank.bank.trunk.moments import Moments
from expertbank.bank.trunk.trunk import Trunk
from expertbank.data import synthetic
from expertbank.errors import UsageError
from expertbank.settings import BackboneSettings, Settings, ViewSettings

SCHEDULE = Schedule(
    epochs=3, patience=0, learning_rate=0.01, batch=8, augmentation=("crop", "colour")
)


def examples(seed, count=24):
    random = np.random.default_rng(seed)
    images = [
        synthetic.image(("clouds", "checks")[i % 2], random, 32 + 8 * (i % 3 == 0))
        for i in range(count)
    ]
    images[1] = images[1][..., :1].copy()
    return LabelledImages(images, [i % 2 for i in range(count)])


@pytest.fixture
def fit(tiny):
    def run(schedule=SCHEDULE, folder="checkpoints", tell=lambda line: None, validation=None):
        job = Job(
            Design("test_resnet", 32, 2), str(tiny.with_name("trunk.safetensors")), schedule, 0
        )
        checkpoint = Checkpoint(Path(folder), "key")
        return training.fine_tune(job, examples(0), validation or examples(1), checkpoint, tell)

    return run


def same(first, second):
    return all(torch.equal(first.weights[key], second.weights[key]) for key in first.weights)


@pytest.mark.parametrize("patience", [0, 2])
def test_training_that_was_broken_off_ends_as_if_it_was_not(fit, monkeypatch, patience):
    schedule, lines = replace(SCHEDULE, patience=patience), []
    whole = fit(schedule, "whole")
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)

    def break_off(line):
        if "Epoch 2" in line:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(schedule, tell=break_off)
    assert same(fit(schedule, tell=lines.append), whole)
    assert "at step 19 of 30" in lines[1]
    assert same(fit(schedule, tell=lines.append), whole)
    assert "Taken from the checkpoint" in lines[-1]


def test_it_stops_once_validation_gets_no_better_and_keeps_the_best_epoch(fit):
    lines, sound = [], examples(1)
    flipped = LabelledImages(sound.images, (1 - sound.targets).tolist())
    kept = fit(replace(SCHEDULE, epochs=30, patience=2), tell=lines.append, validation=flipped)
    losses = [float(line.split("loss ")[1].split(",")[0]) for line in lines if "loss" in line]
    assert len(losses) == losses.index(min(losses)) + 3 < 30
    loss = torch.nn.functional.cross_entropy(10 * kept.logits(flipped.images), flipped.targets)
    assert loss == pytest.approx(min(losses), rel=0.05)


def test_the_time_is_forecast_before_the_first_epoch_ends(fit):
    lines = []
    fit(tell=lines.append)
    assert "This will take about" in lines[1]
    assert [training.duration(s) for s in (90, 600, 9 * 3600, 86_400 * 3)] == [
        "90 seconds",
        "10 minutes",
        "9 hours",
        "3 days",
    ]


def test_a_backbone_that_is_built_under_mixed_precision_has_its_own_weights(fit):
    trained, images = fit(), examples(1).images
    with training.mixed_precision():
        mixed = trained.build().logits(images)
    assert torch.allclose(mixed.double(), trained.logits(images), atol=0.05)


def test_divergence_is_no_result(fit):
    with pytest.raises(UsageError, match="diverged"):
        fit(replace(SCHEDULE, learning_rate=1e30))


def test_left_and_right_stay_as_they_are_unless_mirroring_is_asked_for():
    ramp = torch.linspace(0, 255, 32).byte().expand(200, 1, 32, 32)

    def mirrored(changes):
        batch = augmentation.augment([ramp], augmentation.transform(changes, 48))
        assert batch.shape == (200, 3, 48, 48)
        return float((batch[:, 0, 24, 0] > 50 + batch[:, 0, 24, -1]).float().mean())

    torch.manual_seed(0)
    assert mirrored(BackboneSettings().augmentation) == 0
    assert 0.25 < mirrored(["mirror"]) < 0.75
    assert 0.05 < mirrored(["turn"]) < 0.5


@pytest.mark.parametrize(
    ("name", "make", "file"),
    [
        ("torchvision/resnet18", lambda: torchvision.models.resnet18(num_classes=7), "weights.pth"),
        ("shufflenet_v2_x0_5", torchvision.models.shufflenet_v2_x0_5, "weights.safetensors"),
        ("test_vit", lambda: timm.create_model("test_vit", num_classes=7), "weights.pth"),
    ],
)
def test_a_backbone_of_either_library_takes_a_local_file(name, make, file):
    state = make().state_dict()
    (torch.save if file.endswith("pth") else safetensors.torch.save_file)(state, file)
    classifier = Classifier.pretrained(Design(name, 64, 3), file, 0)
    key = next(key for key in state if state[key].ndim == 4)
    assert torch.equal(classifier.body.state_dict()[key], state[key])
    images = examples(0, 4).images
    assert torch.allclose(Backbone.of(classifier).logits(images).float(), classifier.logits(images))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnet180", "timm or torchvision"),
        ("hf-hub:timm/resnet18", "timm or torchvision"),
        ("torchvision/resnet18", "lacks"),
        ("resnet18", "lacks"),
    ],
)
def test_a_wrong_name_or_file_is_explained(name, message):
    safetensors.torch.save_file({"other": torch.zeros(1)}, "other.safetensors")
    with pytest.raises(UsageError, match=message):
        Classifier.pretrained(Design(name, 32, 2), "other.safetensors", 0)


@pytest.mark.parametrize("size", [64, 100])
def test_a_transformer_is_a_trunk_at_any_size(size):
    trunk = Trunk("test_vit", "moments", Moments("test_vit").state_dict())
    features = trunk.embed(examples(0, 4).images, 4, size)
    assert features.shape == (4, 2 * 2 * 64)
    assert features.isfinite().all() and features.std(dim=0).max() > 0


def test_a_trunk_refuses_the_weights_of_a_shallower_network():
    safetensors.torch.save_file(timm.create_model("resnet18").state_dict(), "shallow.safetensors")
    with pytest.raises(UsageError, match=r"lacks layer1\.2"):
        Trunk.pretrained("resnet34", "shallow.safetensors")


def test_a_kind_of_change_that_is_turned_off_is_off_for_the_backbone_too():
    settings = Settings(views=ViewSettings(without=("tone", "blur")))
    tuned, paper = (each.job(settings, 32, 2, "dismax").schedule for each in (Finetune(), Paper()))
    assert tuned.augmentation == paper.augmentation == ("crop",)
    assert tuned.views == ("crop", "contrast", "colour", "resolution", "noise", "compression")
    assert (tuned.even_classes, paper.even_classes, paper.views) == (True, False, ())


def test_a_backbone_sees_each_image_as_it_is_and_as_a_new_view_by_turns():
    labelled = LabelledImages(["image"], [0], lambda _, seed: seed)
    drawn = [labelled.draw(0, seed=7, epoch=epoch) for epoch in range(4)]
    assert drawn == ["image", (7, 1, 0), "image", (7, 3, 0)]
