"""An expert's small DisMax network on the trunk's features, and its training."""

import math
from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn

from expertbank.bank import dismax
from expertbank.bank.class_balance import even_shares
from expertbank.bank.experts.training_set import TrainingSet, floored_spread
from expertbank.bank.images import device
from expertbank.settings import ExpertSettings

BATCH = 128
FEWEST_STEPS_PER_EPOCH = 25  # A small task needs as many updates as a middling one.
WEIGHT_DECAY = 0.05
STANDARDISING_ROWS = 8192
MASKS = 2048  # Dropout reuses these, as drawing new ones would take a third of each step's time.


class EmptyLinear(nn.Linear):
    """A linear layer without starting weights. They are loaded, or drawn by `initialise`."""

    def reset_parameters(self) -> None:
        pass


class ExpertNetwork(nn.Module):
    """Maps (N, D) features to (N, C) DisMax logits."""

    centre: Tensor
    spread: Tensor

    def __init__(self, features: int, classes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.hidden = EmptyLinear(features, width)
        self.embedding = EmptyLinear(width, width // 2)
        self.head = dismax.DisMaxHead(width // 2, classes)

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self:
        width, features = state["hidden.weight"].shape
        network = cls(features, len(state["head.prototypes"]), width)
        network.load_state_dict(state, assign=True)
        return network.eval().requires_grad_(False)

    def standardise(self, features: Tensor) -> Tensor:
        return (features - self.centre) / self.spread

    def forward(self, features: Tensor, dropout: Tensor | None = None) -> Tensor:
        inputs = self.standardise(features)
        hidden = self.hidden(inputs if dropout is None else inputs.mul_(dropout))
        logits: Tensor = self.head(self.embedding(nn.functional.gelu(hidden)))
        return logits


def initialise(network: nn.Module, generator: torch.Generator) -> None:
    """Give the linear layers torch's usual starting weights, from a generator of our own."""
    for layer in (each for each in network.modules() if isinstance(each, nn.Linear)):
        for values in layer.parameters():
            nn.init.uniform_(values, -(bound := layer.in_features**-0.5), bound, generator)


@torch.enable_grad()
def fit(training: TrainingSet, settings: ExpertSettings, seed: int) -> ExpertNetwork:
    """Train on batches in which all classes are as likely. The global generator is not used."""
    features, targets, rows = training.features, training.targets, training.rows
    generator = torch.Generator().manual_seed(seed)
    with torch.random.fork_rng(devices=[]):
        network = ExpertNetwork(features.shape[1], int(targets.max()) + 1, settings.width)
    initialise(network, generator)
    nn.init.normal_(network.head.prototypes, generator=generator)
    some = features[rows[torch.randperm(len(rows), generator=generator)[:STANDARDISING_ROWS]]]
    network.centre, network.spread = some.mean(dim=0), floored_spread(some)
    del some

    if len(network.head.prototypes) == 1:  # There is nothing to tell apart.
        return network.eval().requires_grad_(False)

    images = len(training.without_views().rows)
    steps = settings.epochs * max(math.ceil(images / BATCH), FEWEST_STEPS_PER_EPOCH)
    rate, kept = settings.learning_rate, 1 - settings.dropout
    device()  # This hides a GPU that would break the optimizer.
    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps)
    masks = torch.empty(MASKS, features.shape[1]).bernoulli_(kept, generator=generator) / kept
    drawn = torch.multinomial(even_shares(targets[rows]), steps * BATCH, True, generator=generator)
    batches = rows[drawn].view(steps, BATCH)
    starts = torch.randint(MASKS - BATCH, (steps,), generator=generator).tolist()
    for batch, start in zip(batches, starts, strict=True):
        optimizer.zero_grad()
        logits = network(features.index_select(0, batch), masks[start : start + BATCH])
        dismax.loss(logits, targets[batch]).backward()
        optimizer.step()
        schedule.step()
    return network.eval().requires_grad_(False)
