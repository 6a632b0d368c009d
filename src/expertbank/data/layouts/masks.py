"""Finds the masks that lie beside images, by their names. Validation looks at what is left."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from expertbank import spelling
from expertbank.data.decoding import formats
from expertbank.data.layouts import words

KIND = "masks or annotations"
MAY_BE_CLASSES = {("mask",), ("label",), ("seg",), ("gt",)}
Words = tuple[str, ...]


def among(names: Collection[str], classes: Iterable[str] = ()) -> set[str]:
    """Return the files in a folder such as `masks/`, and each `X_mask.png` beside an `X.png`.

    No folder that the user named as one of the `classes` holds masks.
    """
    by_folder, named = defaultdict(list), set(map(spelling.key, classes))
    for name in names:
        by_folder[posixpath.dirname(name)].append(name)
    tops = {top for top in _mask_folders(by_folder) if spelling.key(top[-1]) not in named}
    found = set()
    for folder, files in by_folder.items():
        found |= set(files) if tops.intersection(_upwards(folder)) else _beside_their_images(files)
    return found if len(found) < len(names) else set()


def with_their_images(names: Collection[str]) -> set[str]:
    """Of files that a table labels, return only the masks whose images it labels too."""
    found = among(names)
    images = {start for name in names if found and name not in found for start in _starts(name)}
    return {name for name in found if _subjects(name) & images}


def _mask_folders(with_files: Collection[str]) -> Iterator[Words]:
    """Yield the folders that hold masks.

    One named `mask` could be a class, so it counts only beside images or a folder of images.
    """
    folders = {each for folder in with_files for each in _upwards(folder)}
    of_images = {
        (*parents, _without_kind(found))
        for *parents, name in folders
        if words.IMAGES.intersection(found := words.of(name))
    }
    for *parents, name in folders:
        if words.MASKS.intersection(found := words.of(name)) and (
            (*parents, _without_kind(found)) in of_images
            or (not _without_kind(found) and found not in MAY_BE_CLASSES)
            or (not _without_kind(found) and parents and "/".join(parents) in with_files)
        ):
            yield *parents, name


def _upwards(folder: str) -> list[Words]:
    parts = tuple(folder.split("/"))
    return [parts[:depth] for depth in range(1, len(parts) + 1)]


def _beside_their_images(files: list[str]) -> set[str]:
    text = "/".join(map(posixpath.basename, files)).casefold()
    if not any(word in text for word in words.MASKS):
        return set()
    marked = {name for name in files if words.MASKS.intersection(_stem(name))}
    images = {start for name in files if name not in marked for start in _starts(name)}
    return {name for name in marked if _subjects(name) & images}


def _subjects(mask: str) -> set[Words]:
    """Return what a mask's image may be called: `X` or `X_1`, for `X_mask_1`."""
    stem = _stem(mask)
    before = next((stem[:at] for at, word in enumerate(stem) if word in words.MASKS), ())
    return {_without_kind(stem), _without_kind(before) or _without_kind(stem)}


def _starts(image: str) -> list[Words]:
    """Return an image's name, and its starts that hold a number, as `Case_7` of `Case_7_flair`."""
    stem = _without_kind(_stem(image))
    numbered = next((at for at, word in enumerate(stem) if word.isdecimal()), len(stem) - 1)
    return [stem[:end] for end in range(numbered + 1, len(stem) + 1)]


def _stem(name: str) -> Words:
    return words.of(formats.stem(posixpath.basename(name)))


def _without_kind(name: Words) -> Words:
    return tuple(word for word in name if word not in words.MASKS and word not in words.IMAGES)
