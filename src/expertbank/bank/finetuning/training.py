"""Trains a whole classifier: in mixed precision, with early stopping, and able to resume."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from timm.optim import param_groups_weight_decay
from timm.scheduler import CosineLRScheduler
from torch import Tensor
from torch.nn import functional

from expertbank.bank import images
from expertbank.bank.class_balance import even_shares
from expertbank.bank.finetuning import augmentation
from expertbank.bank.finetuning.augmentation import LabelledImages
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.finetuning.checkpoint import Checkpoint
from expertbank.bank.finetuning.classifier import Classifier
from expertbank.bank.finetuning.job import Job
from expertbank.errors import UsageError

FEWEST_STEPS_PER_EPOCH = 10
WARM_UP = 0.1
WEIGHT_DECAY = 0.05
CHECKPOINT_SECONDS = 60
TIMED_STEPS = 3
VALIDATION_COST = 0.3  # A forward pass takes about this share of a training step's time.


def fine_tune(
    job: Job,
    training: LabelledImages,
    validation: LabelledImages,
    checkpoint: Checkpoint,
    tell: Callable[[str], None],
    start: Backbone | None = None,
) -> Backbone:
    """Return the network of the best epoch or, if the schedule has no patience, of the last.

    Training starts from pretrained weights, or from `start`, whose head may have fewer classes.
    Every step seeds its own random draws, so a run that resumes ends as an unbroken one does.
    """
    tell(f"Fine-tuning {job.design.name} at {job.design.size} px")
    state = checkpoint.read() or {}
    if "result" in state:
        tell("  Taken from the checkpoint of an earlier run")
        return Backbone(job.design, state["result"])
    classifier = Classifier.pretrained(job.design, job.weights, job.seed)
    if start:
        _copy_weights(start, classifier)
    run = _Trainer(classifier, training, job)
    if state:
        run.restore(state)
        tell(f"  Resuming from a checkpoint, at step {run.step:,} of {run.steps:,}")

    clock, saved = [time.monotonic()], -math.inf
    with torch.random.fork_rng(), torch.enable_grad():
        while run.step < run.steps and not run.has_stalled:
            batches = run.rest_of_epoch()
            for stacks, targets in augmentation.prefetch(training, batches, job.seed, run.epoch):
                run.learn(stacks, targets)
                if len(clock) <= 1 + TIMED_STEPS:
                    clock.append(_now())
                    if len(clock) > 1 + TIMED_STEPS:  # The first step also warms the kernels up.
                        tell(run.forecast((clock[-1] - clock[1]) / TIMED_STEPS, validation))
                if run.step % run.steps_per_epoch == 0:
                    tell(run.end_epoch(validation))
                if time.monotonic() - saved > CHECKPOINT_SECONDS:
                    checkpoint.write(run.state())
                    saved = time.monotonic()
    result = run.best.weights if run.best else Backbone.of(classifier).weights
    checkpoint.write({"result": result})
    return Backbone(classifier.design, result)


def mixed_precision() -> torch.autocast:
    """Use bfloat16 where the hardware has it. Older GPUs get float16, and other CPUs float32."""
    device, kind, enabled = images.device().type, torch.bfloat16, True
    if device == "cpu":
        enabled = torch.cpu.get_capabilities().get("avx512_bf16", False)
    elif not torch.cuda.is_bf16_supported(including_emulation=False):
        kind = torch.float16
    # The cache of cast weights would not notice that others have been loaded.
    return torch.autocast(device, kind, enabled, cache_enabled=False)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"


def _copy_weights(source: Backbone, classifier: Classifier) -> None:
    """Copy all weights. The head's rows for classes that `source` lacks stay as they are."""
    for name, values in classifier.state_dict().items():
        old = source.weights[name]
        (values[: len(old)] if name.startswith("head.") else values).copy_(old)


@dataclass(frozen=True, eq=False)
class _Best:
    epoch: int
    loss: float
    weights: Any


class _Trainer:
    _PARTS = ("classifier", "optimizer", "scaler")  # These have a state that a checkpoint keeps.

    def __init__(self, classifier: Classifier, training: LabelledImages, job: Job) -> None:
        schedule = job.schedule
        self.classifier, self.schedule, self.seed = classifier, schedule, job.seed
        self.count, self.shares = len(training.targets), even_shares(training.targets)
        self.steps_per_epoch = max(self.count // schedule.batch, FEWEST_STEPS_PER_EPOCH)
        self.step, self.steps = 0, schedule.epochs * self.steps_per_epoch
        self.best: _Best | None = None
        self.change = augmentation.transform(schedule.augmentation, classifier.design.size)
        groups = param_groups_weight_decay(classifier, WEIGHT_DECAY)
        self.optimizer = torch.optim.AdamW(groups, schedule.learning_rate, fused=True)
        warm_up = WARM_UP * self.steps
        self.scheduler = CosineLRScheduler(
            self.optimizer,
            self.steps,
            warmup_t=warm_up - 1,  # type: ignore[arg-type]
            warmup_lr_init=schedule.learning_rate / warm_up,
            t_in_epochs=False,
        )
        self.scaler = torch.GradScaler(enabled=mixed_precision().fast_dtype == torch.float16)

    @property
    def epoch(self) -> int:
        """The number of epochs that are complete."""
        return self.step // self.steps_per_epoch

    @property
    def has_stalled(self) -> bool:
        return self.best is not None and self.epoch - self.best.epoch >= self.schedule.patience

    def rest_of_epoch(self) -> Tensor:
        """Return the (steps, batch) indices that are left. A small task repeats in an epoch."""
        generator = torch.Generator().manual_seed(hash((self.seed, self.epoch, 0)))
        wanted = self.steps_per_epoch * self.schedule.batch
        if self.schedule.even_classes:
            order = torch.multinomial(self.shares, wanted, replacement=True, generator=generator)
        else:
            passes = range(math.ceil(wanted / self.count))
            order = torch.cat([torch.randperm(self.count, generator=generator) for _ in passes])
        return order[:wanted].view(self.steps_per_epoch, -1)[self.step % self.steps_per_epoch :]

    def learn(self, stacks: list[Tensor], targets: Tensor) -> None:
        """Take one optimiser step on one batch."""
        torch.manual_seed(hash((self.seed, self.step, 1)))
        self.scheduler.step_update(self.step)
        self.step += 1
        batch = augmentation.augment(stacks, self.change)
        with mixed_precision():
            logits = self.classifier.train()(batch)
        self.optimizer.zero_grad()
        self.scaler.scale(self._losses(logits, targets).mean()).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def end_epoch(self, validation: LabelledImages) -> str:
        """Validate, remember the best weights so far, and return a line for the user."""
        self.classifier.eval()
        done = f"  Epoch {self.epoch} of {self.schedule.epochs}"
        if not all(each.isfinite().all() for each in self.classifier.parameters()):
            raise UsageError("Training diverged. Lower backbone.learning_rate.", anonymous=True)
        if not self.schedule.patience:
            return done
        with mixed_precision():
            logits = self.classifier.logits(validation.images)
        even = self.schedule.even_classes
        shares = even_shares(validation.targets if even else torch.zeros_like(validation.targets))
        loss = float(self._losses(logits, validation.targets).double() @ shares)
        if self.best is None or loss < self.best.loss:
            self.best = _Best(self.epoch, loss, Backbone.of(self.classifier).weights)
        accuracy = float((logits.argmax(dim=1) == validation.targets).double() @ shares)
        ending = f". Stopping, with epoch {self.best.epoch}" if self.has_stalled else ""
        return f"{done}: validation loss {loss:.3f}, accuracy {accuracy:.1%}{ending}"

    def forecast(self, seconds_per_step: float, validation: LabelledImages) -> str:
        """Return a line that tells the user how long the rest of training will take."""
        checks = len(validation.targets) / self.schedule.batch if self.schedule.patience else 0
        steps = (
            self.steps - self.step + (self.schedule.epochs - self.epoch) * VALIDATION_COST * checks
        )
        where = "GPU" if images.device().type == "cuda" else "CPU"
        unless = ", or less if it stops early" if self.schedule.patience else ""
        return (
            f"  This will take about {duration(steps * seconds_per_step)} on this {where}{unless}"
        )

    def state(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in self._PARTS}
        return parts | {"step": self.step, "best": self.best and vars(self.best)}

    def restore(self, state: dict[str, Any]) -> None:
        for name in filter(state.get, self._PARTS):
            getattr(self, name).load_state_dict(state[name])
        self.step, self.best = state["step"], state["best"] and _Best(**state["best"])

    def _losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        scaled = self.classifier.entropic_scale * logits
        targets = targets.to(logits.device, non_blocking=True)
        return functional.cross_entropy(scaled, targets, reduction="none")


def _now() -> float:
    if images.device().type == "cuda":
        torch.cuda.synchronize()
    return time.monotonic()
