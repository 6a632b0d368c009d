"""Trains the networks of the CTP paper's comparison, and runs them on the held-out images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from torch import Tensor

from expertbank import progress, records
from expertbank.bank.finetuning.augmentation import LabelledImages
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.finetuning.checkpoint import Checkpoint
from expertbank.bank.finetuning.job import HeadKind, Job
from expertbank.bank.finetuning.training import fine_tune, mixed_precision
from expertbank.bank.recipes import record_backbone
from expertbank.data.dataset import Dataset
from expertbank.reproduction.experiments import SplitLogits
from expertbank.settings import BackboneSettings


@dataclass(frozen=True, eq=False)
class Baselines:
    """The networks of one seed. Classes are numbered through the tasks, in order."""

    dataset: Dataset
    rows: pd.DataFrame
    tasks: Sequence[Sequence[str]]
    job: Job
    """How every network is trained. Each gets its own head."""
    settings: BackboneSettings
    checkpoints: Path

    def outputs(self) -> tuple[SplitLogits, SplitLogits]:
        """Train all networks. Return the experts' validation logits, and all test logits."""
        count = len(self.tasks)
        work = 3 * count - 2 + count * (count + 1) // 2
        progress.announce(
            f"Seed {self.job.seed} trains about {work} times as long as its first network"
        )
        dismax = [self._fit(f"CTP expert {t + 1}", [t], [t], "dismax") for t in range(count)]
        linear = [self._fit(f"CTP-CE expert {t + 1}", [t], [t]) for t in range(count)]
        sequential, joint = linear[:1], linear[:1]  # After one task, the three are one method.
        for task in range(1, count):
            seen, title = range(task + 1), f"at task {task + 1}"
            sequential.append(self._fit(f"Fine-tuning {title}", [task], seen, after=sequential[-1]))
            joint.append(self._fit(f"Joint training {title}", seen, seen))

        progress.announce(f"Seed {self.job.seed}: labelling the held-out images")
        validation, test = (self._examples(split, range(count)) for split in ("val", "test"))
        experts = {"CTP-CE": linear, "CTP": dismax}
        whole = {"Finetune": sequential, "Joint": joint}
        sizes = [len(task) for task in self.tasks]
        return (
            SplitLogits(validation.targets, sizes, _logits(experts, validation), {}),
            SplitLogits(test.targets, sizes, _logits(experts, test), _logits(whole, test)),
        )

    def _fit(
        self,
        title: str,
        tasks: Sequence[int],
        known: Sequence[int],
        head: HeadKind = "linear",
        after: Backbone | None = None,
    ) -> Backbone:
        """Train on the images of `tasks`, with a logit for each class of the tasks `known`."""
        progress.announce(f"Seed {self.job.seed}: {title}")
        classes = sum(len(self.tasks[task]) for task in known)
        job = replace(self.job, design=replace(self.job.design, classes=classes, head=head))
        training, validation = (self._examples(split, tasks, known) for split in ("train", "val"))
        decisive = [title, job.design, job.schedule, record_backbone(self.settings), job.seed]
        decisive += [self.tasks, self.rows[["fingerprint", "label", "split"]].to_numpy().tolist()]
        checkpoint = Checkpoint(self.checkpoints, records.digest(decisive))
        return fine_tune(job, training, validation, checkpoint, progress.announce, start=after)

    def _examples(
        self, split: str, tasks: Sequence[int], known: Sequence[int] | None = None
    ) -> LabelledImages:
        wanted, classes = (
            [name for task in each for name in self.tasks[task]] for each in (tasks, known or tasks)
        )
        rows = self.rows[(self.rows.split == split) & self.rows.label.isin(wanted)]
        return LabelledImages(self.dataset.pixels(rows), list(map(classes.index, rows.label)))


def _logits(
    methods: dict[str, list[Backbone]], examples: LabelledImages
) -> dict[str, list[Tensor]]:
    with mixed_precision():
        return {
            method: [backbone.logits(examples.images) for backbone in backbones]
            for method, backbones in methods.items()
        }
