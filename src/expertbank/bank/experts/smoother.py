"""How one expert's labels are steadied on video. `video/` makes it and acts on it."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from expertbank.bank.finetuning.backbone import Backbone

Method = Literal["adaptify", "moving-average", "hmm"]


@dataclass(frozen=True, eq=False)
class Steadying:
    method: Method
    parameters: dict[str, float]
    head: Tensor | None = None
    """(C, D): Adaptify's auxiliary model, if that is a head on the trunk's features."""
    network: Backbone | None = None
    """Its auxiliary model otherwise."""
