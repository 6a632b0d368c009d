"""MedMNIST's `.npz` layout, read one image at a time, and the download of its official files."""

import math
import runpy
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from expertbank import progress
from expertbank.data import limits
from expertbank.data.decoding import depth
from expertbank.data.decoding.faults import UnreadableError
from expertbank.data.decoding.frames import Frame, require_size
from expertbank.data.layouts.listing import SPLITS, Account, Annotation, Item, Listing, Selection
from expertbank.errors import DataError, OutageError, UsageError

SCHEME = "medmnist:"


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    """Return the `medmnist` package's table of sets, without the torch that it would import."""
    spec = find_spec("medmnist")
    assert spec and spec.origin
    info: dict[str, dict[str, Any]] = runpy.run_path(str(Path(spec.origin).with_name("info.py")))[
        "INFO"
    ]
    return info


def download(name: str, folder: Path) -> Path:
    """Download a set such as `bloodmnist`, or `bloodmnist_64` for a larger size, and check it."""
    import pooch

    name = name.strip().lower()
    base, underscore, size = name.partition("_")
    facts = catalogue().get(base, {})
    if (url := facts.get(f"url{underscore}{size}")) is None:
        raise UsageError(
            f"MedMNIST has no set {name!r}. Its sets: {', '.join(catalogue())}.", anonymous=True
        )
    progress.announce(f"Downloading {name}")
    pooch.get_logger().setLevel("WARNING")
    digest = f"md5:{facts[f'MD5{underscore}{size}']}"
    try:
        return Path(pooch.retrieve(url, digest, f"{name}.npz", folder))
    except OSError as error:
        raise OutageError(
            f"Cannot download {url} ({error}). Fetch it another way, and pass the file.",
            anonymous=True,
        ) from error
    except ValueError as error:
        raise DataError(
            f"The download of {name} does not match its published digest. Try again.",
            anonymous=True,
        ) from error


def class_names(source: Path | str) -> dict[str, str]:
    """Return the classes' names by number, if the source is named after a MedMNIST set."""
    if not str(source).lower().endswith(".npz") and not str(source).startswith(SCHEME):
        return {}
    name = Path(str(source).removeprefix(SCHEME)).stem.lower().partition("_")[0]
    return dict(catalogue().get(name, {}).get("label", {}))


def listing(file: Path, selection: Selection) -> Listing:
    names = class_names(file)
    with _opened(file) as archive:
        splits = [split for split in SPLITS if f"{split}_images.npy" in archive.namelist()]
        if not splits:
            raise ValueError("it has no train_images, val_images or test_images")
        annotations = {split: _annotations(archive, split, names) for split in splits}
    classes = tuple(names.get(name.strip(), name) for name in selection.classes)
    account = Account(["The labels and the splits come from the arrays of a MedMNIST file."])
    every = [*chain(*annotations.values())]
    is_wanted = replace(selection, classes=classes).chooser(every, account)
    wanted = {split: {e.row: e for e in annotations[split] if is_wanted(e)} for split in splits}
    return Listing(_items(file, wanted), sum(map(len, wanted.values())), account)


def _annotations(archive: zipfile.ZipFile, split: str, names: dict[str, str]) -> list[Annotation]:
    """Read a split's labels. An annotation's row is its index in the split's array."""
    with archive.open(f"{split}_images.npy") as images:
        count = _header(images)[0][0]
    with archive.open(f"{split}_labels.npy") as stream:
        shape, dtype = _header(stream)
        if shape not in ((count,), (count, 1)) or dtype.kind not in "iu":
            raise ValueError(f"{split}_labels must hold one class number for each image")
        labels = np.frombuffer(stream.read(count * dtype.itemsize), dtype, count).astype(str)
    return [
        Annotation(row, names.get(label, label), split) for row, label in enumerate(labels.tolist())
    ]


def _items(file: Path, wanted: dict[str, dict[int, Annotation]]) -> Iterator[Item]:
    with _opened(file) as archive:
        for split in filter(wanted.get, wanted):
            with archive.open(f"{split}_images.npy") as stream:
                (count, *shape), dtype = _header(stream)
                if len(shape) < 2 or shape[2:] not in ([], [1], [3]) or 0 in shape:
                    raise ValueError(f"{split}_images must be 2D and grey or RGB, not {shape}")
                require_size(shape[1], shape[0])
                for row in range(count):
                    data = stream.read(math.prod(shape) * dtype.itemsize)
                    if annotation := wanted[split].get(row):
                        image = np.frombuffer(data, dtype).reshape(shape)
                        yield Item(f"{split}_images[{row}]", [annotation], partial(_frames, image))


def _frames(image: NDArray[Any]) -> Iterator[Frame]:
    yield Frame.of(depth.from_array(image))


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    major, _ = npy.read_magic(stream)
    read = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, fortran_order, dtype = read(stream)
    if not shape or dtype.kind not in "iuf":
        raise ValueError(f"its arrays must hold numbers, not {dtype}")
    if fortran_order and math.prod(shape) > shape[0]:
        raise ValueError("an array is in Fortran order: save it from np.ascontiguousarray")
    if shape[0] > limits.TABLE_ROWS:
        raise ValueError(f"a split is over the limit of {limits.TABLE_ROWS:,} images")
    return shape, dtype


@contextmanager
def _opened(file: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except UnreadableError as error:
        raise DataError(f"Each image of {file.name} {error}.", anonymous=True) from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise DataError(
            f"{file.name} is not in MedMNIST's layout: {error}.", anonymous=True
        ) from error
