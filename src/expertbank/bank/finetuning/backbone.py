"""A fine-tuned network as a bank holds it: its design and its weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

from torch import Tensor

from expertbank.bank import dismax
from expertbank.bank.images import Pixels

if TYPE_CHECKING:
    from expertbank.bank.finetuning.classifier import Classifier

Head = Literal["dismax", "linear"]


@dataclass(frozen=True)
class Design:
    name: str
    size: int
    classes: int
    head: Head = "dismax"

    @property
    def entropic_scale(self) -> float:
        """What multiplies the logits in training."""
        return dismax.ENTROPIC_SCALE if self.head == "dismax" else 1.0


@dataclass(frozen=True, eq=False)
class Backbone:
    """Its network is built, and timm imported, only if an image is sent to it."""

    design: Design
    weights: Mapping[str, Tensor]

    @classmethod
    def of(cls, classifier: "Classifier") -> Self:
        state = classifier.state_dict()
        return cls(classifier.design, {key: state[key].to("cpu", copy=True) for key in state})

    def build(self) -> "Classifier":
        """A copy that may be trained on."""
        from expertbank.bank.finetuning.classifier import Classifier

        classifier = Classifier.untrained(self.design)
        classifier.load_state_dict(self.weights)
        return classifier

    def logits(self, seen: Sequence[Pixels]) -> Tensor:
        """(N, C) on DisMax's scale, whatever the head, so that one noise region reads both."""
        factor = self.design.entropic_scale / dismax.ENTROPIC_SCALE
        return factor * self._frozen.logits(seen).double()

    @cached_property
    def _frozen(self) -> "Classifier":
        return self.build().requires_grad_(False)
