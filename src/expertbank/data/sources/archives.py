"""Unpacks `.zip` and `.tar.gz` tasks, within limits, and never outside the scratch folder."""

import gzip
import os
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from expertbank import progress
from expertbank.data import limits
from expertbank.data.sources import folders
from expertbank.errors import DataError
from expertbank.spelling import printable

SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar")
UTF8_FLAG = 0x800
LONGEST_NAME = 255
NOT_UTF8 = (
    "has a name that is not UTF-8, and would be garbled. Unpack the archive on the computer that "
    "made it and pass the folder, or pack it again with UTF-8 names"
)
# A zip of over 65,535 members ends with this record, which holds their number, and its locator.
ZIP64_END = re.compile(rb"PK\x06\x06.{28}(.{8}).{16}PK\x06\x07", re.DOTALL)
ZIP_TAIL_BYTES = 2**16 + 100  # A comment of up to 64 KiB may follow it.
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


def unpack(archive: Path, folder: Path) -> None:
    progress.announce(f"Unpacking {archive.name}")
    folder.mkdir()
    try:
        (_unzip if archive.suffix.lower() == ".zip" else _untar)(archive, folder)
    except (FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        name = Path(error.filename2 or error.filename).relative_to(folder)
        raise refusal(archive.name, str(name), "is there twice") from error
    except (*DAMAGE, UnicodeDecodeError, NotImplementedError) as error:
        message = f"{archive.name} is truncated, damaged or of an unsupported kind"
        raise DataError(f"{message}: {error}.", anonymous=f"{message}.") from error


def destination(folder: Path, name: str, origin: str) -> Path | None:
    """Return the path for a member of an archive or a bucket, or None if it is clutter.

    The folder that will hold it is created.
    """
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise refusal(origin, name, folders.OUTSIDE)
    if not path.parts or name.endswith(("/", "\\")) or any(map(folders.is_clutter, path.parts)):
        return None
    if max(len(os.fsencode(part)) for part in path.parts) > LONGEST_NAME:
        raise refusal(origin, printable(name), f"has a name of over {LONGEST_NAME} bytes")
    if printable(name) != name:
        raise refusal(origin, printable(name), NOT_UTF8)
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    return folder / path


def refusal(origin: str, name: str, reason: str) -> DataError:
    return DataError(f"In {origin}, {name} {reason}.", anonymous=f"A file of the source {reason}.")


def _unzip(archive: Path, folder: Path) -> None:
    _require_few_members(archive)
    with zipfile.ZipFile(archive) as zipped:
        members = zipped.infolist()
        _require_limits(archive, folder, len(members), sum(each.file_size for each in members))
        links = {}
        for member in members:
            name = member.filename
            if not member.flag_bits & UTF8_FLAG:  # macOS writes UTF-8 without saying so.
                name = name.encode("cp437").decode(errors="surrogateescape")
            if member.flag_bits & 1:
                raise DataError(
                    f"{archive.name} is encrypted. Unpack it, and pass the folder.", anonymous=True
                )
            if target := destination(folder, name, archive.name):
                with zipped.open(member) as content:
                    if stat.S_ISLNK(member.external_attr >> 16):
                        links[target] = content.read(4096).decode()
                    else:
                        with target.open("xb") as copy:
                            shutil.copyfileobj(content, copy)
        _link(links.items())


def _untar(archive: Path, folder: Path) -> None:
    links, size = {}, 0
    with tarfile.open(archive) as tar:
        for count, member in enumerate(iter(tar.next, None), start=1):
            tar.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
            size += member.size
            _require_limits(archive, folder, count, size, written=size - member.size)
            if member.isdir() or not (target := destination(folder, member.name, archive.name)):
                continue
            if member.issym():
                links[target] = member.linkname
            elif member.islnk():
                links[target] = str(folder / member.linkname)
            elif member.isfile() and (content := tar.extractfile(member)):
                with target.open("xb") as copy:
                    shutil.copyfileobj(content, copy)
        while tar.fileobj.read(2**20):  # gzip checks its checksum only at the very end.
            pass
    _link(links.items())


def _link(links: Iterable[tuple[Path, str]]) -> None:
    """Create links last, so that nothing is written through one. Readers check where they lead."""
    for link, target in links:
        link.symlink_to(target)


def _require_few_members(archive: Path) -> None:
    """Check the number of members first, as `zipfile` reads the whole directory into memory."""
    with archive.open("rb") as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - ZIP_TAIL_BYTES, 0))
        if record := ZIP64_END.search(stream.read()):
            _require_limits(archive, archive.parent, int.from_bytes(record[1], "little"), 0)


def _require_limits(archive: Path, folder: Path, members: int, size: int, written: int = 0) -> None:
    if members > limits.ARCHIVE_MEMBERS:
        raise DataError(
            f"{archive.name} is over the limit of {limits.ARCHIVE_MEMBERS:,} members.",
            anonymous=True,
        )
    if size > limits.ARCHIVE_BYTES:
        raise DataError(
            f"{archive.name} unpacks to over the limit of {limits.ARCHIVE_BYTES:,} bytes.",
            anonymous=True,
        )
    limits.require_room(folder, size - written)
