"""Every setting, in one frozen object. Importing this module needs only the standard library."""

import os
import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self, get_args

from expertbank.errors import SettingError
from expertbank.sections import Section

RecipeName = Literal["fast", "finetune", "paper", "paper-ce"]
RECIPE_NAMES: tuple[RecipeName, ...] = get_args(RecipeName)
Augmentation = Literal["crop", "colour", "mirror", "turn"]
ChangeKind = Literal[
    "crop", "tone", "contrast", "colour", "blur", "resolution", "noise", "compression"
]
CHANGE_KINDS: tuple[ChangeKind, ...] = get_args(ChangeKind)
Precision = Literal["int8", "float32"]
Router = Literal["blend", "density", "noise-region"]
ROUTERS: tuple[Router, ...] = get_args(Router)
RUNNERS = ("local", "kfp-local", "kfp")
CONTINUUM_SIZES = (1, 2, 5, 15)
DEFAULT_BANK = "expertbank"
CHAMPION, CHALLENGER = "champion", "challenger"
"""The aliases of the version in use, and of one that was refused or waits for approval."""
REPORTS = Path("expertbank-reports")
SCAN_TRUNK, THUMBNAIL_TRUNK = "vit_small_patch16_224.dino", "resnet18.a1_in1k"
DEFAULT_TRUNKS = (SCAN_TRUNK, THUMBNAIL_TRUNK)

PAPER_AUXILIARIES = ("resnet18", "mobilenetv2_100", "efficientnet_b3")
HEAD = "head"
"""The name of Adaptify's default auxiliary model."""
LARGEST_SIDE = 224
"""Images are reduced to this many pixels a side as they are decoded."""


@dataclass(frozen=True)
class TrunkSettings(Section):
    """The frozen network that all experts share. The bank's first task fixes it."""

    name: str | None = None
    weights: str | None = None
    size: int | None = None
    precision: Precision | None = None

    def __post_init__(self) -> None:
        self._require("size", 32, LARGEST_SIDE)


@dataclass(frozen=True)
class ExpertSettings(Section):
    """The small network that learns one task, and the statistics kept beside it."""

    width: int = 256
    dropout: float = 0.3
    epochs: int = 12
    learning_rate: float = 2e-3
    images_per_direction: int = 6
    folds: int = 5
    """The number of parts into which cross-validation splits the images."""

    def __post_init__(self) -> None:
        self._require("width", 2)
        self._require("dropout", 0, 0.9)
        self._require("epochs", 1)
        self._require("learning_rate", 1e-8)
        self._require("images_per_direction", 1)
        self._require("folds", 2, 20)


@dataclass(frozen=True)
class ViewSettings(Section):
    """The changed copies of the training images, which prepare an expert for other scanners."""

    per_image: int = 3
    per_task: int = 4000
    """A task gets this many views at most, shared equally among its classes."""
    without: tuple[ChangeKind, ...] = ()
    """The kinds of change that are turned off, because they would change the finding."""

    def __post_init__(self) -> None:
        self._require("per_image", 0)
        self._require("per_task", 0)

    @property
    def kinds(self) -> tuple[ChangeKind, ...]:
        """The kinds of change that are in use. There are none if there are to be no views."""
        has_views = self.per_image and self.per_task
        return tuple(kind for kind in CHANGE_KINDS if has_views and kind not in self.without)


@dataclass(frozen=True)
class BackboneSettings(Section):
    """The network that every recipe but `fast` fine-tunes. The recipe fills in what is None."""

    name: str | None = None
    weights: str | None = None
    size: int | None = None
    epochs: int | None = None
    patience: int | None = None
    """Training stops after this many epochs without a lower validation loss, or never if 0."""
    learning_rate: float = 1e-3
    batch: int = 32
    augmentation: tuple[Augmentation, ...] = ("crop", "colour")

    def __post_init__(self) -> None:
        self._require("size", 32, 512)
        self._require("epochs", 1)
        self._require("patience", 0)
        self._require("learning_rate", 1e-8)
        self._require("batch", 2)

    def relative_to(self, folder: Path) -> Self:
        return replace(self, weights=_resolve(folder, self.weights))


@dataclass(frozen=True)
class AdaptifySettings(Section):
    """The values that tuning tries, starting from the first. None keeps the model's own grid."""

    buffer: int | tuple[int, ...] | None = None
    """The number of auxiliary outputs that are summed, which the paper calls K."""
    alpha: float | tuple[float, ...] | None = None
    beta: float | tuple[float, ...] | None = None
    learning_rate: float | tuple[float, ...] | None = None
    momentum: float | tuple[float, ...] | None = None
    guard: float | tuple[float, ...] | None = None
    margin: float | tuple[float, ...] | None = None
    """The summed lead in the vote at which the label changes. Only the head has one."""
    stride: int = 25
    """The paper's protocol evaluates one frame in this many."""
    weights: dict[str, str] | None = None
    """Local copies of pretrained weights, by the auxiliary network's name."""

    def __post_init__(self) -> None:
        for name in ("buffer", "stride"):
            self._require(name, 1)
        for name in ("alpha", "beta", "learning_rate", "guard", "margin"):
            self._require(name, 0)
        self._require("momentum", 0, 0.999)

    def relative_to(self, folder: Path) -> Self:
        weights = {name: str(_resolve(folder, file)) for name, file in (self.weights or {}).items()}
        return replace(self, weights=weights or None)


@dataclass(frozen=True)
class DataSettings(Section):
    """How missing splits are made, videos are sampled, and training images are sharded."""

    validation_share: float = 0.15
    test_share: float = 0.15
    frames_per_second: float = 5.0
    images_per_shard: int = 20_000
    near_duplicates: bool = True
    """Whether still images that are nearly the same are kept in one split."""

    def __post_init__(self) -> None:
        self._require("validation_share", 0.01, 0.5)
        self._require("test_share", 0, 0.4)
        self._require("frames_per_second", 0.001)
        self._require("images_per_shard", 1)


@dataclass(frozen=True)
class Settings(Section):
    """All that decides what a run learns from its data."""

    seed: int = 0
    recipe: RecipeName = "fast"
    trunk: TrunkSettings = TrunkSettings()
    expert: ExpertSettings = ExpertSettings()
    views: ViewSettings = ViewSettings()
    data: DataSettings = DataSettings()
    backbone: BackboneSettings = BackboneSettings()
    adaptify: AdaptifySettings = AdaptifySettings()

    def __post_init__(self) -> None:
        self._require("seed", 0, 2**32 - 1)

    def relative_to(self, folder: Path) -> Self:
        trunk = replace(self.trunk, weights=_resolve(folder, self.trunk.weights))
        backbone, adaptify = self.backbone.relative_to(folder), self.adaptify.relative_to(folder)
        return replace(self, trunk=trunk, backbone=backbone, adaptify=adaptify)


@dataclass(frozen=True)
class Policy(Section):
    """When the gate lets a version become the champion."""

    min_skill: float = 0.3
    warn_skill: float = 0.65
    min_separation: float = 3.0
    max_swap_gain: float = 0.2
    max_replacement_loss: float = 0.03
    regression_set: str | None = None
    max_regression_loss: float = 0.1
    max_batch_loss: float = 0.0
    manual_approval: bool | None = None
    """None keeps what the bank's policy says, so that approval ends only where someone ends it."""

    def __post_init__(self) -> None:
        for share in (
            "min_skill",
            "warn_skill",
            "max_swap_gain",
            "max_replacement_loss",
            "max_regression_loss",
            "max_batch_loss",
        ):
            self._require(share, -1, 1)

    def relative_to(self, folder: Path) -> Self:
        return replace(self, regression_set=_resolve(folder, self.regression_set))

    @classmethod
    def asked_for(cls, given: Self | Path | str | None) -> Self | None:
        """Return the given policy, or else `EXPERTBANK_POLICY`'s. None keeps the bank's own."""
        if given:
            return cls.of(given).relative_to(Path.cwd())
        file = os.environ.get("EXPERTBANK_POLICY")
        return cls.read(Path(file).absolute()).as_standing() if file else None

    def as_standing(self) -> Self:
        """Return a copy that can start manual approval but never end it, as it may be stale."""
        return replace(self, manual_approval=self.manual_approval or None)

    def changed_by(self, asked: Self | None) -> Self:
        """Return what this policy becomes when a command asks for another."""
        asked = asked or self
        approval = self.manual_approval if asked.manual_approval is None else asked.manual_approval
        return replace(asked, manual_approval=bool(approval))


def _resolve(folder: Path, path: str | None) -> str | None:
    is_local = path and not re.match(r"s3://|medmnist:", path)
    return str(folder / Path(str(path)).expanduser()) if is_local else path


def require_name(kind: str, name: str) -> str:
    """Return a name with its accents composed, or refuse it if it is unfit for a file's name."""
    name = unicodedata.normalize("NFC", name)
    # Marks, and the joiners of Persian and the Indic scripts, are parts of letters.
    letters = "".join("_" if is_part_of_letter(each) else each for each in name[1:])
    is_fit = re.fullmatch(r"\w([\w .-]{0,62}\w)?", name[:1] + letters)
    if not is_fit or len(name.encode()) > 200:
        raise SettingError(
            f"The {kind} name {name!r} must be up to 64 letters, digits and underscores, with "
            "any spaces, dots and hyphens between them",
            anonymous=True,
        )
    return name


def is_part_of_letter(character: str) -> bool:
    return unicodedata.category(character).startswith("M") or character in "\u200c\u200d"
