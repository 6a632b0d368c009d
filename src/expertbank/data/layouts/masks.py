"""Finds the masks that lie beside images, by their names. Validation looks at what is left."""

import posixpath
from collections import defaultdict
from collections.abc import Collection

from expertbank.data.decoding import formats
from expertbank.data.layouts import words

KIND = "masks or annotations"
MAY_BE_CLASSES = {("mask",), ("label",), ("seg",), ("gt",)}


def among(names: Collection[str]) -> set[str]:
    """Return the files in a folder such as `masks/`, and each `X_mask.png` beside an `X.png`."""
    by_folder = defaultdict(list)
    for name in names:
        by_folder[posixpath.dirname(name)].append(name)
    found = set()
    for folder, files in by_folder.items():
        found |= set(files) if _holds_masks(folder, by_folder) else _beside_their_images(files)
    return found if len(found) < len(names) else set()


def _holds_masks(folder: str, others: Collection[str]) -> bool:
    parts = folder.split("/")
    for depth, part in enumerate(parts):
        if not words.MASKS.intersection(found := words.of(part)):
            continue
        # `with_mask` and `mask` may be classes, unless a folder of the images lies beside them.
        is_plain = set(found) <= words.MASKS and found not in MAY_BE_CLASSES
        is_within_class = set(found) <= words.MASKS and "/".join(parts[:depth]) in others and depth
        beside = (each.split("/") for each in others)
        if (is_plain or is_within_class) or any(
            each[:depth] == parts[:depth] and _holds_images(each[depth])
            for each in beside
            if len(each) > depth
        ):
            return True
    return False


def _holds_images(folder: str) -> bool:
    found = set(words.of(folder))
    return bool(found & {*words.IMAGES, "input"}) and not found & words.MASKS


def _beside_their_images(files: list[str]) -> set[str]:
    if not any(word in "/".join(files).casefold() for word in words.MASKS):
        return set()
    stems = {name: words.of(formats.stem(posixpath.basename(name))) for name in files}
    marked = {name for name, stem in stems.items() if words.MASKS.intersection(stem)}
    images = {_without_kind(stem) for name, stem in stems.items() if name not in marked}

    def has_image(stem: tuple[str, ...]) -> bool:
        before = next(stem[:at] for at, word in enumerate(stem) if word in words.MASKS)
        return bool({_without_kind(stem), _without_kind(before)} & images)

    return {name for name in marked if has_image(stems[name])}


def _without_kind(stem: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word for word in stem if word not in words.MASKS and word not in words.IMAGES)
