"""The one reader of image and video files. A file's content decides its format, never its name."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from expertbank.data import limits
from expertbank.data.decoding import frames
from expertbank.data.decoding.frames import Frame, NotAnImageError, UnreadableError
from expertbank.settings import LARGEST_SIDE

IMAGE_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "JPEG2000", "AVIF", "PPM")
SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".jp2",
    ".avif", ".pgm", ".ppm", ".dcm", ".dicom", ".ima",
    ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv",
    ".heic", ".nii", ".nii.gz", ".nrrd", ".mha", ".ndpi",  # Unsupported, and so refused
)  # fmt: skip

# A file is either read or reported as a fault, so Pillow's warnings add nothing.
warnings.filterwarnings("ignore", module=r"PIL\.")


def has_image_suffix(name: str) -> bool:
    """Tell whether the name is an image's or a video's. Such a file must not be passed over."""
    return name.lower().endswith(SUFFIXES)


def read_file(path: Path) -> Iterator[Frame]:
    try:
        if not path.is_file():
            raise UnreadableError("is missing")
        with path.open("rb") as stream:
            yield from read(stream, expect_image=has_image_suffix(path.name))
    except OSError as error:
        raise UnreadableError(f"cannot be opened: {error.strerror}") from error


def read(stream: BinaryIO, *, expect_image: bool = True) -> Iterator[Frame]:
    """Yield the one frame of a still image, or every frame of a video, cine or stack, in order."""
    try:
        for count, frame in enumerate(_decode(stream, expect_image)):
            if count == limits.VIDEO_FRAMES:
                raise UnreadableError(f"has more frames than the limit of {count:,}")
            yield frame
    except UnreadableError:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableError(f"has pixels over the limit of {limits.IMAGE_PIXELS:,}") from error
    except Exception as error:  # On a damaged file, decoders raise every kind of exception.
        reason = str(getattr(error, "strerror", None) or error).strip().partition("\n")[0]
        raise UnreadableError(f"is truncated or damaged ({reason})") from error


def _decode(stream: BinaryIO, expect_image: bool) -> Iterator[Frame]:
    head = stream.read(132)
    stream.seek(0)
    if not head and expect_image:
        raise UnreadableError("is empty")
    if head[128:] == b"DICM" or head[:2] == b"\x08\x00":  # Older scanners write no preamble.
        from expertbank.data.decoding import dicom

        return dicom.read(stream)
    try:
        image = Image.open(stream, formats=IMAGE_FORMATS)
    except UnidentifiedImageError:
        pass
    else:
        frames.require_size(*image.size)
        if not (image.format == "GIF" and getattr(image, "is_animated", False)):
            return _pages(image)

    from expertbank.data.decoding import video

    stream.seek(0)
    if container := video.recognise(stream):
        return video.read(container)
    kind = UnreadableError if expect_image else NotAnImageError
    raise kind("is damaged, or is not an image or video of a supported format")


def _pages(image: Image.Image) -> Iterator[Frame]:
    """Yield a stack's pages as frames, but no previews: smaller pages, or a phone's second one."""
    if image.format == "MPO" or getattr(image, "n_frames", 1) == 1:
        image.draft(None, (2 * LARGEST_SIDE, 2 * LARGEST_SIDE))  # A large JPEG decodes reduced.
        ImageOps.exif_transpose(image, in_place=True)
        yield Frame(frames.from_image(image).view)
        return
    size = image.size
    pages = (page for page in ImageSequence.Iterator(image) if page.size == size)
    for index, page in enumerate(pages):
        yield Frame(frames.from_image(ImageOps.exif_transpose(page)).view, index)
