"""Reads, writes and lists small files by location: a local path or an `s3://` address."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from expertbank.data.sources import folders, s3
from expertbank.files import atomic_write


@dataclass(frozen=True, order=True)
class Stamp:
    """What can be known of a file without reading it."""

    name: str
    modified: float
    version: str
    size: int


def join(location: str, *names: str) -> str:
    return "/".join([location.rstrip("/"), *names])


def read(location: str) -> bytes | None:
    if s3.is_s3_uri(location):
        return s3.get(s3.Address.parse(location))
    return Path(location).read_bytes() if os.path.exists(location) else None


def write(location: str, data: bytes, *, private: bool = False) -> None:
    """Write the file whole or not at all. A `private` local file is for its owner alone."""
    if s3.is_s3_uri(location):
        s3.put(s3.Address.parse(location), data)
    else:
        with atomic_write(Path(location), private=private) as draft:
            draft.write_bytes(data)


def remove(location: str) -> None:
    if s3.is_s3_uri(location):
        s3.delete(s3.Address.parse(location))
    else:
        Path(location).unlink(missing_ok=True)


def subfolders(location: str) -> list[str]:
    if s3.is_s3_uri(location):
        return s3.subfolders(s3.Address.parse(location))
    return sorted(child.name for child in Path(location).iterdir() if child.is_dir())


def stamp(location: str) -> Stamp | None:
    name = location.rpartition("/")[2]
    if s3.is_s3_uri(location):
        found = s3.find(s3.Address.parse(location))
        return _stamp_in_s3(name, found) if found else None
    return _local_stamp(Path(location), name) if os.path.isfile(location) else None


def list_stamps(location: str) -> list[Stamp]:
    """Return the stamp of every file below a folder, except clutter."""
    if not s3.is_s3_uri(location):
        walked = folders.walk(Path(location), confined=True)
        return [_local_stamp(Path(location, *parts), "/".join(parts)) for parts in walked]
    return sorted(
        _stamp_in_s3(each["Name"], each)
        for each in s3.objects(s3.Address.parse(location))
        if not each["Key"].endswith("/")
        and not any(map(folders.is_clutter, each["Name"].split("/")))
    )


def content_digest(folder: str, file: Stamp) -> str:
    """Return a digest of a file below a folder. In S3, the object's ETag serves."""
    if s3.is_s3_uri(folder):
        return file.version
    path = Path(folder, file.name)
    if not path.is_file() or not path.resolve().is_relative_to(Path(folder).resolve()):
        return ""  # Validation refuses a link that leads outside, so it is not read here either.
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def signature(listing: list[Stamp]) -> str:
    """Return a digest that changes when a file is added, removed or written."""
    versions = [(each.name, each.version) for each in listing]
    return hashlib.sha256(ascii(versions).encode()).hexdigest()


def _stamp_in_s3(name: str, found: Mapping[str, Any]) -> Stamp:
    return Stamp(name, found["LastModified"].timestamp(), found["ETag"], found["Size"])


def _local_stamp(path: Path, name: str) -> Stamp:
    status = path.lstat()
    # A copy may keep a modification time from a clock that runs fast. Its change time is local.
    modified = min(status.st_mtime, status.st_ctime)
    return Stamp(name, modified, f"{status.st_size}-{status.st_mtime_ns}", status.st_size)
