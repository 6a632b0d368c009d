"""Inputs past a limit are refused by their headers, in a process whose memory is capped."""

import gzip
import io
import resource
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib
from pathlib import Path

import files
import numpy as np
import pytest
from numpy.lib import format as npy

from expertbank.data import limits

MEMORY_CAP = 2**30
SCRIPT = """
import files, pathlib
from expertbank.errors import DataError
for source in sorted(pathlib.Path("sources").iterdir()):
    try:
        print(source.name, *files.ingest(source).table.fault)
    except DataError as error:
        print(source.name, error)
"""


def png(path, side):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(2**20))))


def in_class(name):
    Path("sources", name, "class").mkdir(parents=True)
    return Path("sources", name, "class", name)


def write_sources():
    png(in_class("large.png"), 9_000)
    png(in_class("vast.png"), 100_000)
    files.save(
        files.dicom(np.zeros((2, 2), np.uint8), Rows=60_000, Columns=60_000), in_class("large.dcm")
    )
    with in_class("long.dcm").open("wb") as file:
        file.write(bytes(128) + b"DICM")
        file.truncate(limits.VOLUME_BYTES + 1)
    video = files.video(in_class("large.avi"), files.frames("dots", 1))
    video.write_bytes(
        video.read_bytes().replace(struct.pack("<II", 32, 32), struct.pack("<II", 16000, 16000))
    )

    Path("sources/rows.csv").write_text("path,label\n" + "a,b\n" * (limits.TABLE_ROWS + 1))
    with open("sources/bytes.csv", "wb") as file:
        file.truncate(limits.TABLE_BYTES + 1)

    member = tarfile.TarInfo("class/a.png")
    member.size = limits.ARCHIVE_BYTES + 1
    Path("sources/bytes.tar.gz").write_bytes(gzip.compress(member.tobuf() + bytes(2**20)))
    with zipfile.ZipFile("sources/bytes.zip", "w") as archive:
        archive.writestr("class/a.png", b"")
        archive.infolist()[0].file_size = limits.ARCHIVE_BYTES + 1
    with zipfile.ZipFile("sources/members.zip", "w") as archive:
        archive.writestr("a", b"")
        archive.filelist *= limits.ARCHIVE_MEMBERS + 1

    for name, shape in (("pixels", (1, 50_000, 50_000)), ("images", (10**9, 28, 28))):
        with zipfile.ZipFile(f"sources/{name}.npz", "w") as archive:
            for array, size in (("images", shape), ("labels", (1,))):
                header = io.BytesIO()
                npy.write_array_header_1_0(
                    header, {"descr": "|u1", "fortran_order": False, "shape": size}
                )
                archive.writestr(f"train_{array}.npy", header.getvalue() + b"\0")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
def test_each_limit_under_a_memory_cap(monkeypatch):
    write_sources()
    monkeypatch.setenv("PYTHONPATH", str(Path(files.__file__).parent))
    printed = subprocess.check_output(
        [sys.executable, "-c", SCRIPT],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
        text=True,
    ).splitlines()
    assert len(printed) == 12
    assert [line for line in printed if "over the limit of" not in line] == []
