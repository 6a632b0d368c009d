"""Trains the networks of the CTP paper's comparison, and runs them on the held-out images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from expertbank import progress, records
from expertbank.bank.finetuning import training as finetuning
from expertbank.bank.finetuning.augmentation import Examples
from expertbank.bank.finetuning.backbone import Backbone, Design, Head
from expertbank.bank.finetuning.checkpoint import Checkpoint
from expertbank.bank.finetuning.classifier import Classifier
from expertbank.data.dataset import Dataset
from expertbank.reproduction.experiments import Outputs
from expertbank.settings import BackboneSettings


@dataclass(frozen=True, eq=False)
class Baselines:
    """For one seed. Classes are numbered through the tasks, in order."""

    dataset: Dataset
    rows: pd.DataFrame
    tasks: Sequence[Sequence[str]]
    settings: BackboneSettings
    size: int
    seed: int
    checkpoints: Path

    def outputs(self) -> tuple[Outputs, Outputs]:
        """On the validation split, which only the experts see, and on the test split."""
        count = len(self.tasks)
        work = 3 * count - 2 + count * (count + 1) // 2
        progress.stage(f"Seed {self.seed} trains about {work} times as long as its first network")
        dismax = [self._fit(f"CTP expert {t + 1}", [t], [t], "dismax") for t in range(count)]
        linear = [self._fit(f"CTP-CE expert {t + 1}", [t], [t]) for t in range(count)]
        sequential, joint = linear[:1], linear[:1]  # After one task, the three are one method.
        for task in range(1, count):
            seen, title = range(task + 1), f"at task {task + 1}"
            sequential.append(self._fit(f"Fine-tuning {title}", [task], seen, after=sequential[-1]))
            joint.append(self._fit(f"Joint training {title}", seen, seen))

        progress.stage(f"Seed {self.seed}: labelling the held-out images")
        validation, test = (self._examples(split, range(count)) for split in ("val", "test"))
        experts = {"CTP-CE": linear, "CTP": dismax}
        whole = {"Finetune": sequential, "Joint": joint}
        sizes = [len(task) for task in self.tasks]
        return (
            Outputs(validation.targets, sizes, _logits(experts, validation), {}),
            Outputs(test.targets, sizes, _logits(experts, test), _logits(whole, test)),
        )

    def _fit(
        self,
        title: str,
        tasks: Sequence[int],
        known: Sequence[int],
        head: Head = "linear",
        after: Backbone | None = None,
    ) -> Backbone:
        """Train on the images of `tasks`, with a logit for each class of the tasks `known`."""
        progress.stage(f"Seed {self.seed}: {title}")
        classes = sum(len(self.tasks[task]) for task in known)
        design = Design(self.settings.network("paper"), self.size, classes, head)
        classifier = Classifier.pretrained(design, self.settings.weights, self.seed)
        if after:
            _inherit(classifier, after)
        training, validation = (self._examples(split, tasks, known) for split in ("train", "val"))
        schedule = self.settings.schedule("paper")
        decisive = [title, design, self.settings.recorded(), self.seed, self.tasks]
        decisive += [self.rows[["fingerprint", "label", "split"]].to_numpy().tolist()]
        checkpoint = Checkpoint(self.checkpoints, records.digest(decisive))
        return finetuning.fit(
            classifier, training, validation, schedule, self.seed, checkpoint, progress.stage
        )

    def _examples(
        self, split: str, tasks: Sequence[int], known: Sequence[int] | None = None
    ) -> Examples:
        wanted, classes = (
            [name for task in each for name in self.tasks[task]] for each in (tasks, known or tasks)
        )
        rows = self.rows[(self.rows.split == split) & self.rows.label.isin(wanted)]
        return Examples(
            self.dataset.pixels(rows), torch.tensor(list(map(classes.index, rows.label)))
        )


def _inherit(classifier: Classifier, parent: Backbone) -> None:
    """Take the parent's weights. Only the head's rows for the new classes stay as they are."""
    for name, values in classifier.state_dict().items():
        old = parent.weights[name]
        (values[: len(old)] if name.startswith("head.") else values).copy_(old)


def _logits(methods: dict[str, list[Backbone]], examples: Examples) -> dict[str, list[Tensor]]:
    with finetuning.mixed_precision():
        return {
            method: [backbone.logits(examples.images) for backbone in backbones]
            for method, backbones in methods.items()
        }
