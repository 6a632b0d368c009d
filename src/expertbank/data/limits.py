"""The largest inputs that are read. Each is well above real use, and checked before the work."""

import shutil
from pathlib import Path

from expertbank.errors import NoRoomError

IMAGE_PIXELS = 80_000_000
VOLUME_BYTES = 2**30
"""This holds for DICOM and NIfTI files, which are read into memory whole."""
VIDEO_FRAMES = 1_000_000
ARCHIVE_BYTES = 200 * 2**30
ARCHIVE_MEMBERS = 1_000_000
TABLE_BYTES = 2**28
TABLE_ROWS = 1_000_000
WORKBOOK_BYTES = 2**27
WORKBOOK_CELLS = 3_000_000
REQUEST_IMAGES = 10_000
REQUEST_IMAGE_PIXELS = 30_000_000
REQUEST_PIXELS = 5_000_000_000


def require_room(folder: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise NoRoomError(
            f"The source needs {size / 2**30:,.1f} GiB of scratch space, and {free / 2**30:,.1f} "
            "GiB is free. Set TMPDIR to a folder on a larger disk.",
            anonymous=True,
        )
