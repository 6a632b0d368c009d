"""Small files and listings, on the local disk or in S3 alike."""

import hashlib
import os
import uuid
from dataclasses import dataclass
from pathlib import Path

from expertbank.data.sources import folders, s3


@dataclass(frozen=True, order=True)
class Stamp:
    """What can be known of a file without reading it."""

    name: str
    modified: float
    version: str


def join(place: str, *names: str) -> str:
    return "/".join([place.rstrip("/"), *names])


def read(place: str) -> bytes | None:
    if s3.names(place):
        return s3.get(s3.Location.parse(place))
    return Path(place).read_bytes() if os.path.exists(place) else None


def write(place: str, data: bytes) -> None:
    """Whole or not at all."""
    if s3.names(place):
        s3.put(s3.Location.parse(place), data)
        return
    path = Path(place)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove(place: str) -> None:
    if s3.names(place):
        s3.delete(s3.Location.parse(place))
    else:
        Path(place).unlink(missing_ok=True)


def subfolders(place: str) -> list[str]:
    if s3.names(place):
        return s3.subfolders(s3.Location.parse(place))
    return sorted(child.name for child in Path(place).iterdir() if child.is_dir())


def stamp(place: str) -> Stamp | None:
    name = place.rpartition("/")[2]
    if s3.names(place):
        found = s3.find(s3.Location.parse(place))
        return Stamp(name, found["LastModified"].timestamp(), found["ETag"]) if found else None
    return _local_stamp(Path(place), name) if os.path.isfile(place) else None


def stamps(place: str) -> list[Stamp]:
    """Of every file below a folder, clutter aside."""
    if not s3.names(place):
        walked = folders.walk(Path(place), confined=True)
        return [_local_stamp(Path(place, *parts), "/".join(parts)) for parts, _ in walked]
    return sorted(
        Stamp(each["Name"], each["LastModified"].timestamp(), each["ETag"])
        for each in s3.objects(s3.Location.parse(place))
        if not each["Key"].endswith("/")
        and not any(map(folders.is_clutter, each["Name"].split("/")))
    )


def signature(listing: list[Stamp]) -> str:
    """Changes when a file is added, removed or written."""
    versions = [(each.name, each.version) for each in listing]
    return hashlib.sha256(ascii(versions).encode()).hexdigest()


def _local_stamp(path: Path, name: str) -> Stamp:
    """A copy may bring along a time from a clock that runs fast, but not a change time."""
    status = path.lstat()
    modified = min(status.st_mtime, status.st_ctime)
    return Stamp(name, modified, f"{status.st_size}-{status.st_mtime_ns}")
