"""Makes the splits that a source lacks. A patient, video or duplicate is never on two sides."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable

import pandas as pd

from expertbank.settings import DataSettings

FEWEST_TRAINING, FEWEST_VALIDATION = 30, 8
"""A class's made splits reach these counts where its images allow.

`evaluate` makes a learned task's splits again, so a change here would make it score learned images.
"""
RANKS = {"": 0, "train": 1, "val": 2, "test": 3}


def conflicts(images: pd.DataFrame) -> tuple[pd.Series[bool], pd.Series[bool]]:
    """Return masks of the images that have two labels or given splits, and of those to leave out.

    Training copies are left out, and so is a validation copy of a test image.
    """
    rank = images.given_split.map(RANKS).astype(int)
    copies = images.assign(rank=rank, given=rank.where(rank > 0)).groupby("fingerprint")
    conflicting = (copies.label.transform("nunique") > 1) | (copies.given.transform("nunique") > 1)
    outranked = (rank <= RANKS["train"]) | (rank < copies["rank"].transform("max"))
    return conflicting, conflicting & outranked


def assign(images: pd.DataFrame, settings: DataSettings, seed: int) -> list[str]:
    """Return each image's split, from the columns `group`, `label` and `given_split`.

    An image without a split follows its group, or else goes to training. Then whole groups move
    from training into each split that the source does not give.
    """
    rows = list(zip(*(images[c].tolist() for c in ("group", "label", "given_split")), strict=True))
    split_of: dict[str, str] = defaultdict(lambda: "train")
    for group, _, given in rows:
        split_of[group] = max(split_of[group], given, key=RANKS.__getitem__)

    members: dict[str, list[str]] = defaultdict(list)
    for group, label, _ in rows:
        if split_of[group] == "train":
            members[group].append(label)
    pool = _TrainingGroups(members, seed)
    given_splits = set(images.given_split)
    moved: dict[str, str] = {}
    if "val" not in given_splits:
        moved |= dict.fromkeys(pool.take(settings.validation_share, FEWEST_VALIDATION), "val")
    if "test" not in given_splits:
        moved |= dict.fromkeys(pool.take(settings.test_share, 0), "test")
    return [moved.get(group) or given or split_of[group] for group, _, given in rows]


class _TrainingGroups:
    """The groups that are still in training, in an order that their content and the seed decide."""

    def __init__(self, members: dict[str, list[str]], seed: int) -> None:
        order = sorted(members, key=lambda key: hashlib.sha256(f"{seed}{key}".encode()).digest())
        self.groups = {group: Counter(members[group]) for group in order}
        self.totals = Counter(label for labels in members.values() for label in labels)
        self.left = self.totals.copy()

    def take(self, share: float, fewest: int) -> list[str]:
        """Remove about `share` of each class, and `fewest` images at least where that can be."""
        target = {label: max(round(share * n), fewest) for label, n in self.totals.items()}
        held: Counter[str] = Counter()
        taken = []

        def comes_nearer(counts: Counter[str]) -> bool:
            gaps = ((target[c] - held[c], n, max(target[c], 1)) for c, n in counts.items())
            return sum((abs(gap) - abs(gap - n)) / scale for gap, n, scale in gaps) > 0

        def fills_a_lack(counts: Counter[str]) -> bool:
            return any(held[label] < min(max(fewest, 1), target[label]) for label in counts)

        def move(order: list[str], helps: Callable[[Counter[str]], bool]) -> None:
            for group in order:
                counts = self.groups[group]
                if helps(counts) and all(
                    self.left[c] - n >= self._floor(c) for c, n in counts.items()
                ):
                    held.update(self.groups.pop(group))
                    self.left.subtract(counts)
                    taken.append(group)

        move(list(self.groups), comes_nearer)
        move(sorted(self.groups, key=lambda group: self.groups[group].total()), fills_a_lack)
        return taken

    def _floor(self, label: str) -> int:
        """Return how many images of a class must stay in training. A very small one keeps half."""
        total = self.totals[label]
        return FEWEST_TRAINING if total > FEWEST_TRAINING else (total + 1) // 2
