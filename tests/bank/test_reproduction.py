import pytest
import torch

from expertbank.reproduction import experiments
from expertbank.reproduction.experiments import SplitLogits


def outputs(confused=False):
    """Two tasks of two classes. An expert is sure of its own images, and undecided on others."""
    targets = torch.arange(4).repeat(10)
    noise = 0.01 * torch.randn(2, 40, 2, generator=torch.Generator().manual_seed(0)).double()
    sure = 2 * torch.nn.functional.one_hot(targets % 2).double() - 1
    experts = [
        (sure * ((targets // 2 == task) != confused)[:, None]) + noise[task] for task in (0, 1)
    ]
    last_task_only = torch.cat([torch.full((40, 2), -9.0), sure], dim=1)
    return SplitLogits(targets, [2, 2], {"CTP": experts}, {"Finetune": [sure, last_task_only]})


def test_ideal_experts_are_always_right_and_fine_tuning_forgets():
    trial = experiments.trial(outputs(), outputs(), 0)
    assert trial.stages["Finetune"] == [[1], [0, 1]]
    assert trial.stages["CTP"] == [[1], [1, 1]]
    assert set(trial.task_accuracy.values()) == set(trial.class_accuracy.values()) == {1}
    chosen = trial.regions["CTP"]
    assert (
        next(
            c.accuracy for c in trial.region_map if (c.alpha, c.beta) == (chosen.alpha, chosen.beta)
        )
        == 1
    )


@pytest.mark.slow
def test_the_test_split_has_no_say_in_the_region():
    honest, misled = (
        experiments.trial(outputs(), outputs(confused), 0) for confused in (False, True)
    )
    assert misled.regions == honest.regions
    assert misled.task_accuracy[5] == pytest.approx(0)
