"""The one reader of image and video files. It gives each format to the library made for it.

A file's content decides its format. Its name counts only where no decoder knows the content.
"""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from PIL import Image

from expertbank.data import limits
from expertbank.data.decoding import formats, pictures
from expertbank.data.decoding.faults import NotAnImageError, UnreadableError, damaged, not_read
from expertbank.data.decoding.frames import Decoder, Extent, Frame

LACK_OF_MEMORY = re.compile(r"MemoryError|(unable to|cannot) allocate|out of memory", re.IGNORECASE)
"""Some decoders report a lack of memory only in the text of another error."""
POINTERS = (b"version https://git-lfs", b"/annex/objects/")
NOT_FETCHED = "fetch its content with 'dvc pull', 'git lfs pull', 'git annex get' or 'datalad get'"


def read_file(path: Path) -> Iterator[Frame]:
    try:
        if not path.is_file():
            is_link = path.is_symlink() and not path.exists()
            raise UnreadableError(f"is a broken link: {NOT_FETCHED}" if is_link else "is missing")
        with path.open("rb") as stream:
            yield from read(stream, path.name)
    except OSError as error:
        raise UnreadableError(f"cannot be opened: {error.strerror}") from error


def read(stream: BinaryIO, name: str = "") -> Iterator[Frame]:
    """Yield the one frame of a still image, or every frame of a video, cine or stack, in order."""
    with _explain_errors():
        count = 0
        for count, frame in enumerate(_open(stream, name).frames(), start=1):
            if count > limits.VIDEO_FRAMES:
                raise UnreadableError(f"has more frames than the limit of {limits.VIDEO_FRAMES:,}")
            yield frame
        if not count:
            raise UnreadableError("holds no frame")


def extent(stream: BinaryIO) -> Extent:
    """Return how much a file holds, without decoding it."""
    with _explain_errors():
        return _open(stream, "").extent()


@contextmanager
def _explain_errors() -> Iterator[None]:
    try:
        yield
    except (UnreadableError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableError(f"has pixels over the limit of {limits.IMAGE_PIXELS:,}") from error
    except Exception as error:  # On a damaged file, decoders raise every kind of exception.
        if LACK_OF_MEMORY.search(str(error)):
            raise MemoryError from error
        reason = str(getattr(error, "strerror", None) or error).strip().partition("\n")[0]
        if isinstance(error, NotImplementedError):
            raise not_read(f"a variant of its format ({reason})") from error
        raise damaged(reason) from error


def _open(stream: BinaryIO, name: str) -> Decoder:
    """Return the file's decoder. A library is imported only when a file needs it."""
    head = stream.read(formats.HEAD_BYTES)
    stream.seek(0)
    if formats.DICOM.starts(head):
        from expertbank.data.decoding.dicom import Dicom

        return Dicom(stream)
    if unread := formats.unread_by_content(head):
        raise not_read(unread.name)
    if formats.TIFF.starts(head):
        from expertbank.data.decoding.tiff import Tiff

        return Tiff(stream)
    if picture := pictures.recognise(stream, head):
        return picture
    if formats.NIFTI.starts(head) or formats.NIFTI.starts(_gunzipped_head(stream)):
        from expertbank.data.decoding.nifti import Nifti

        return Nifti(stream)

    from expertbank.data.decoding import video

    if recording := video.recognise(stream):
        return recording
    raise _why_unknown(head, name)


def _gunzipped_head(stream: BinaryIO) -> bytes:
    stream.seek(0)
    with suppress(zlib.error):
        return zlib.decompressobj(wbits=31).decompress(stream.read(2**13), formats.HEAD_BYTES)
    return b""


def _why_unknown(head: bytes, name: str) -> UnreadableError:
    if known := next((each for each in formats.READ if each.starts(head)), None):
        return damaged(f"it starts as {known.name} does, and cannot be opened")
    if head.startswith(POINTERS) and formats.has_image_suffix(name):
        return UnreadableError(f"is only a pointer: {NOT_FETCHED}")
    if unread := formats.unread_by_name(name):
        return not_read(unread.name)
    kind = UnreadableError if formats.has_image_suffix(name) else NotAnImageError
    return kind("is not an image or video of any known format" if head else "is empty")
