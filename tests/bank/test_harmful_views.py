import pytest
import torch

from expertbank.bank.experts.training_set import TrainingSet
from expertbank.evaluation.harmful_views import Views, harmful_kinds

IMAGES, WIDTH, KINDS = 150, 200, 4


def views(seed, class_axis):
    """Each kind of change moves a view along its own axis. Classes differ along `class_axis`."""
    generator = torch.Generator().manual_seed(seed)
    targets, axes = torch.arange(IMAGES) % 2, torch.eye(WIDTH).view(10, 20, WIDTH).sum(dim=1)
    images = torch.randn(IMAGES, WIDTH, generator=generator) + targets[:, None] * axes[class_axis]
    is_view = torch.arange(4 * IMAGES) >= IMAGES
    changes = (torch.rand(4 * IMAGES, KINDS, generator=generator) < 0.4) & is_view[:, None]
    moves = (3 * torch.randn(changes.shape, generator=generator) * changes) @ axes[:KINDS]
    groups = torch.arange(IMAGES).repeat(4)
    rows = torch.arange(4 * IMAGES)
    training = TrainingSet(images[groups] + moves, targets[groups], groups, is_view, rows)
    return Views(training, groups // 2 % 5, changes)


@pytest.mark.parametrize("kind", range(KINDS))
def test_the_kind_that_moves_an_image_towards_another_class_is_left_out(kind):
    assert harmful_kinds(views(seed=kind, class_axis=kind))[:1] == [kind]


def test_changes_that_leave_the_class_alone_are_all_learned():
    assert not any(harmful_kinds(views(seed, class_axis=KINDS)) for seed in range(10))
