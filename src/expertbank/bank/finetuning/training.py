"""Trains a whole classifier: in mixed precision, with early stopping, and able to resume."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from expertbank.bank import images
from expertbank.bank.finetuning import augmentation
from expertbank.bank.finetuning.augmentation import Examples
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.finetuning.checkpoint import Checkpoint
from expertbank.bank.finetuning.classifier import Classifier
from expertbank.errors import UsageError
from expertbank.settings import Schedule

FEWEST_STEPS_PER_EPOCH = 10
WARM_UP = 0.1
WEIGHT_DECAY = 0.05
CHECKPOINT_SECONDS = 60
TIMED_STEPS = 3
VALIDATION_COST = 0.3  # Of an image's forward pass, against its whole training step


def fit(
    classifier: Classifier,
    training: Examples,
    validation: Examples,
    schedule: Schedule,
    seed: int,
    checkpoint: Checkpoint,
    tell: Callable[[str], None],
) -> Backbone:
    """The weights of the best epoch or, without `schedule.patience`, of the last.

    Every step seeds its own draws, so a run that was killed ends as one that was not.
    """
    state = checkpoint.read() or {}
    if "result" in state:
        tell("  Taken from the checkpoint of an earlier run")
        return Backbone(classifier.design, state["result"])
    run = _Run(classifier, training, schedule, seed)
    if state:
        run.restore(state)
        tell(f"  Resuming from a checkpoint, at step {run.step:,} of {run.steps:,}")

    clock, saved = [time.monotonic()], -math.inf
    with torch.random.fork_rng(), torch.enable_grad():
        while run.step < run.steps and not run.has_stalled:
            for stacks, targets in augmentation.fetched(training, run.rest_of_epoch()):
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
    """bfloat16 where the hardware has it. Older GPUs get float16, and other CPUs float32."""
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


@dataclass(frozen=True, eq=False)
class _Best:
    epoch: int
    loss: float
    weights: Any


class _Run:
    def __init__(
        self, classifier: Classifier, training: Examples, schedule: Schedule, seed: int
    ) -> None:
        self.classifier, self.schedule, self.seed = classifier, schedule, seed
        self.count = len(training.targets)
        self.steps_per_epoch = max(self.count // schedule.batch, FEWEST_STEPS_PER_EPOCH)
        self.step, self.steps = 0, schedule.epochs * self.steps_per_epoch
        self.best: _Best | None = None
        self.change = augmentation.transform(schedule.augmentation, classifier.design.size)
        parameters = list(classifier.parameters())
        groups: list[dict[str, Any]] = [
            {"params": [each for each in parameters if each.ndim > 1]},
            {"params": [each for each in parameters if each.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
        self.scaler = torch.GradScaler(enabled=mixed_precision().fast_dtype == torch.float16)

    @property
    def epoch(self) -> int:
        """How many are complete."""
        return self.step // self.steps_per_epoch

    @property
    def has_stalled(self) -> bool:
        return self.best is not None and self.epoch - self.best.epoch >= self.schedule.patience

    def rest_of_epoch(self) -> Tensor:
        """(steps, batch) indices. A small task is dealt from several shuffled decks."""
        generator = torch.Generator().manual_seed(hash((self.seed, self.epoch, 0)))
        wanted = self.steps_per_epoch * self.schedule.batch
        decks = range(math.ceil(wanted / self.count))
        dealt = torch.cat([torch.randperm(self.count, generator=generator) for _ in decks])
        return dealt[:wanted].view(self.steps_per_epoch, -1)[self.step % self.steps_per_epoch :]

    def learn(self, stacks: list[Tensor], targets: Tensor) -> None:
        torch.manual_seed(hash((self.seed, self.step, 1)))
        self.step += 1
        rising = self.step / (WARM_UP * self.steps)
        falling = (1 + math.cos(math.pi * (self.step - 1) / self.steps)) / 2
        for group in self.optimizer.param_groups:
            group["lr"] = self.schedule.learning_rate * min(rising, falling)
        batch = augmentation.augment(stacks, self.change)
        with mixed_precision():
            logits = self.classifier.train()(batch)
        self.optimizer.zero_grad()
        self.scaler.scale(self._loss(logits, targets)).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def end_epoch(self, validation: Examples) -> str:
        self.classifier.eval()
        done = f"  Epoch {self.epoch} of {self.schedule.epochs}"
        if not all(each.isfinite().all() for each in self.classifier.parameters()):
            raise UsageError("Training diverged. Lower backbone.learning_rate.")
        if not self.schedule.patience:
            return done
        with mixed_precision():
            logits = self.classifier.logits(validation.images)
        loss = float(self._loss(logits, validation.targets))
        if self.best is None or loss < self.best.loss:
            self.best = _Best(self.epoch, loss, Backbone.of(self.classifier).weights)
        accuracy = float((logits.argmax(dim=1) == validation.targets).double().mean())
        ending = f". Stopping, with epoch {self.best.epoch}" if self.has_stalled else ""
        return f"{done}: validation loss {loss:.3f}, accuracy {accuracy:.1%}{ending}"

    def forecast(self, seconds_per_step: float, validation: Examples) -> str:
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

    def _loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        scaled = self.classifier.design.entropic_scale * logits
        return functional.cross_entropy(scaled, targets.to(logits.device, non_blocking=True))

    _PARTS = ("classifier", "optimizer", "scaler")


def _now() -> float:
    if images.device().type == "cuda":
        torch.cuda.synchronize()
    return time.monotonic()
