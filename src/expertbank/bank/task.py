"""What a bank records about each task that it has learned."""

from dataclasses import dataclass
from typing import Any

from expertbank.bank.input_size import InputSize
from expertbank.pixels import OWN_RANGE, Scaling
from expertbank.settings import Settings


@dataclass(frozen=True)
class Task:
    """What an expert was trained on, and how."""

    name: str
    classes: tuple[str, ...]
    digest: str
    scale: InputSize
    settings: dict[str, Any]
    """The settings that decided the expert, under the keys of the release that trained it."""
    named_domain: str | None = None
    """The domain that the user named for it. Without one, its images decide."""
    scaling: Scaling = OWN_RANGE

    def restored_settings(self) -> Settings:
        return Settings.restore(self.settings)

    def was_learned_from(self, digest: str, settings: dict[str, Any]) -> bool:
        """Tell whether this data and these recorded settings would give the same expert again."""
        return self.digest == digest and self.restored_settings() == Settings.restore(settings)
