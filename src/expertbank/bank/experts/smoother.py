"""How one expert's labels are smoothed on video. `video/` builds the smoother from this."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from expertbank.bank.finetuning.backbone import Backbone

SmootherKind = Literal["adaptify", "soft-adaptify", "moving-average", "hmm"]


@dataclass(frozen=True, eq=False)
class AuxiliaryNetwork:
    backbone: Backbone
    inverse_temperature: float


@dataclass(frozen=True, eq=False)
class SmootherSpec:
    kind: SmootherKind
    parameters: dict[str, float]
    auxiliary: Tensor | AuxiliaryNetwork | None = None
    """Adaptify's auxiliary model: a linear head's weights (C, D), or a whole network."""
