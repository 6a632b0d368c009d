"""What an expert learns from: the training and validation images and their views, in folds."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from expertbank.data.dataset import Dataset
from expertbank.data.views import draw_kinds, make_view
from expertbank.pixels import Pixels, select
from expertbank.settings import ChangeKind, Settings, ViewSettings


@dataclass(frozen=True, eq=False)
class Examples(Sequence[Pixels]):
    """A task's images and then their views, each of which is made when it is asked for."""

    rows: pd.DataFrame
    """The dataset's columns, `fold`, `view` (0 for an image, and from 1 for its views) and `image`.

    That is the row's index in the dataset. A view has the same, and the same group, split and fold.
    """
    _originals: Sequence[Pixels]
    _seeds: Sequence[tuple[int, int, int]]
    _settings: ViewSettings

    @classmethod
    def of(cls, data: Dataset, settings: Settings, images: pd.DataFrame | None = None) -> Self:
        """Take some of the dataset's rows, or by default all that are not in the test split."""
        images = data.learned if images is None else images
        folds = deal_folds(images, settings.expert.folds, settings.seed)
        images = images.assign(view=0, fold=folds)
        rows = pd.concat([images, choose_views(images, settings.views)]).reset_index(names="image")
        pairs = zip(rows.view.tolist(), rows.fingerprint.tolist(), strict=True)
        seeds = [(view, settings.seed, int(fingerprint, 16)) for view, fingerprint in pairs]
        return cls(rows, data.pixels(rows), seeds, settings.views)

    def __len__(self) -> int:
        return len(self._seeds)

    def __getitem__(self, index: Any) -> Any:
        pixels, seed = self._originals[index], self._seeds[index]
        return make_view(pixels, seed, self._settings.kinds) if seed[0] else pixels

    def changes(self, kinds: Sequence[ChangeKind]) -> NDArray[np.bool]:
        """Return a mask (rows, kinds) of the kinds of change that are in each view."""
        found = np.zeros((len(self), len(kinds)), bool)
        for row, seed in enumerate(self._seeds if kinds else ()):
            if seed[0]:
                drawn = draw_kinds(np.random.default_rng(seed), self._settings.kinds)
                found[row] = [kind in drawn for kind in kinds]
        return found

    def without(self, kinds: Sequence[ChangeKind]) -> Self:
        """Leave out the views that have any of these kinds of change. Rows keep their index."""
        kept = np.flatnonzero(~self.changes(kinds).any(axis=1)).tolist()
        originals, seeds = select(self._originals, kept), [self._seeds[row] for row in kept]
        return type(self)(self.rows.iloc[kept], originals, seeds, self._settings)


def choose_views(images: pd.DataFrame, settings: ViewSettings) -> pd.DataFrame:
    """Return a row for each view. In each class, no image gets a second before all have a first."""
    share = settings.per_task // images.label.nunique() if settings.kinds else 0
    candidates = images.groupby("label").head(share)  # Rows are in the order of their hashes.
    rounds = [candidates.assign(view=view + 1) for view in range(max(settings.per_image, 1))]
    return pd.concat(rounds).groupby("label").head(share)


def deal_folds(images: pd.DataFrame, folds: int, seed: int) -> list[int]:
    """Return each image's fold. Groups stay whole, and each class is spread as evenly as may be.

    The largest groups go first, each to the fold that has least of its classes.
    """
    totals = Counter(sorted(images.label.tolist()))
    members: dict[str, Counter[str]] = defaultdict(Counter)
    for group, label in zip(images.group.tolist(), images.label.tolist(), strict=True):
        members[group][label] += 1

    def order(group: str) -> tuple[int, bytes]:
        return -members[group].total(), hashlib.sha256(f"fold{seed}{group}".encode()).digest()

    held, fold_of = np.zeros((folds, len(totals))), {}
    for group in sorted(members, key=order):
        shares = [members[group][label] / total for label, total in totals.items()]
        fold_of[group] = int((held @ shares).argmin())
        held[fold_of[group]] += shares
    return [fold_of[group] for group in images.group.tolist()]
