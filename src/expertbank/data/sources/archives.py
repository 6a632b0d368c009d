"""Unpacks `.zip` and `.tar.gz` tasks, within limits, and never outside the scratch folder."""

import gzip
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from expertbank import progress
from expertbank.data import limits
from expertbank.data.decoding import media
from expertbank.data.sources import folders, tables
from expertbank.data.sources.listing import SPLIT_NAMES
from expertbank.errors import DataError

SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar")
UTF8_FLAG, MADE_ON_UNIX = 0x800, 3
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


def unpack(archive: Path, folder: Path) -> Path:
    """Returns the task's root: the archive's single top folder, if it has one."""
    progress.stage(f"Unpacking {archive.name}")
    folder.mkdir()
    try:
        (_unzip if archive.suffix.lower() == ".zip" else _untar)(archive, folder)
    except (FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        name = Path(error.filename2 or error.filename).relative_to(folder)
        raise refusal(archive.name, str(name), "is there twice") from error
    except (*DAMAGE, UnicodeDecodeError, NotImplementedError) as error:
        message = f"{archive.name} is truncated, damaged or of an unsupported kind"
        raise DataError(f"{message}: {error}.", anonymous=f"{message}.") from error
    top = [child for child in folder.iterdir() if _is_content(child)]
    wrapped = len(top) == 1 and stat.S_ISDIR(top[0].lstat().st_mode)
    return top[0] if wrapped and top[0].name.casefold() not in SPLIT_NAMES else folder


def _is_content(path: Path) -> bool:
    """Not clutter, and not a README or a licence."""
    is_data = (
        path.is_dir() or media.promises_picture(path.name) or path.suffix.lower() in tables.SUFFIXES
    )
    return is_data and not folders.is_clutter(path.name)


def destination(folder: Path, name: str, origin: str) -> Path | None:
    """Where a member of an archive or a bucket belongs, with its folder made. None for clutter."""
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise refusal(origin, name, folders.OUTSIDE)
    if not path.parts or name.endswith(("/", "\\")) or any(map(folders.is_clutter, path.parts)):
        return None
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
            if member.create_system == MADE_ON_UNIX and not member.flag_bits & UTF8_FLAG:
                name = name.encode("cp437").decode(errors="surrogateescape")  # As macOS writes.
            if member.flag_bits & 1:
                raise DataError(f"{archive.name} is encrypted. Unpack it, and pass the folder.")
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
    """Made last, so that nothing is written through one. Readers refuse those that lead outside."""
    for link, target in links:
        link.symlink_to(target)


def _require_few_members(archive: Path) -> None:
    """Opening a zip reads its whole directory, so ask its closing record first."""
    with archive.open("rb") as stream:
        if record := zipfile._EndRecData(stream):  # type: ignore[attr-defined]
            _require_limits(archive, archive.parent, record[zipfile._ECD_ENTRIES_TOTAL], 0)  # type: ignore[attr-defined]


def _require_limits(archive: Path, folder: Path, members: int, size: int, written: int = 0) -> None:
    if members > limits.ARCHIVE_MEMBERS:
        raise DataError(f"{archive.name} is over the limit of {limits.ARCHIVE_MEMBERS:,} members.")
    if size > limits.ARCHIVE_BYTES:
        raise DataError(
            f"{archive.name} unpacks to over the limit of {limits.ARCHIVE_BYTES:,} bytes."
        )
    limits.require_room(folder, size - written)
