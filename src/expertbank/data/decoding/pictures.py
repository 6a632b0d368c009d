"""PNG, JPEG and the other common formats. Pillow reads them, except where it would lose bits."""

import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, ImageSequence, UnidentifiedImageError

from expertbank.data.decoding import conversion, depth, formats, jpeg
from expertbank.data.decoding.frames import Decoder, Extent, Frame, require_size
from expertbank.settings import LARGEST_SIDE

FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "GIF", "JPEG2000", "AVIF", "PPM")
JPEG_2000_START = b"\xff\x4f\xff\x51"
DEEP_COLOUR = {
    "PNG": re.compile(rb".{24}\x10[\x02\x04\x06]", re.DOTALL),
    "JPEG2000": re.compile(rb".*\xff\x4f\xff\x51.{36}\x00[\x02-\x04][\x08-\x0f]", re.DOTALL),
    "PPM": re.compile(rb"P6\s+(#.*\s+)*\d+\s+\d+\s+65535\s"),
}
"""How the files start that have over 8 bits in several channels, of which Pillow keeps only 8."""

# A file is either read or reported as a fault, so Pillow's warnings add nothing.
warnings.filterwarnings("ignore", module=r"PIL\.")


def recognise(stream: BinaryIO, head: bytes) -> Decoder | None:
    try:
        image = Image.open(stream, formats=FORMATS)
    except UnidentifiedImageError:
        stream.seek(0)
        header = formats.JPEG.starts(head) and jpeg.frame_header(encoded := stream.read())
        return DeepJpeg(encoded, header) if header and header.bits > 8 else None
    require_size(*image.size)
    if image.format == "GIF" and getattr(image, "is_animated", False):
        return None  # It is a video.
    deep = DEEP_COLOUR.get(image.format or "")
    return DeepColour(image, stream) if deep and deep.match(head) else Pages(image)


@dataclass
class Pages:
    """A still image, or the frames of an animation."""

    image: ImageFile.ImageFile

    def extent(self) -> Extent:
        is_photo = self.image.format == "MPO"  # A phone adds a second picture, as a preview.
        count = 1 if is_photo else getattr(self.image, "n_frames", 1)
        return Extent(count, self.image.width * self.image.height)

    def frames(self) -> Iterator[Frame]:
        if self.extent().frames > 1:
            for index, page in enumerate(ImageSequence.Iterator(self.image)):
                yield Frame.of(depth.from_image(ImageOps.exif_transpose(page)), index)
            return
        self.image.draft(None, (2 * LARGEST_SIDE,) * 2)  # A large JPEG decodes at a reduced size.
        ImageOps.exif_transpose(self.image, in_place=True)
        yield Frame.of(depth.from_image(self.image))


@dataclass
class DeepColour(Pages):
    """A PNG, JPEG 2000 or PPM image with more than 8 bits in each of several channels."""

    stream: BinaryIO

    def frames(self) -> Iterator[Frame]:
        import imagecodecs

        self.stream.seek(0)
        encoded, exif, is_full = self.stream.read(), Image.Exif(), True
        if self.image.format == "PNG":
            values = imagecodecs.png_decode(encoded)
        elif self.image.format == "PPM":
            shape, start = (self.image.height, self.image.width, 3), self.image.tile[0].offset
            values = np.frombuffer(encoded, ">u2", math.prod(shape), start).reshape(shape)
        else:
            values = imagecodecs.jpeg2k_decode(encoded)
            is_full = encoded[encoded.index(JPEG_2000_START) + 42] == 15  # The bits, less one
        exif.load(self.image.info.get("exif", b""))
        values, alpha = conversion.upright(values, exif.get(ExifTags.Base.Orientation, 1)), None
        if values.shape[2] in (2, 4):
            # The alpha channel may use as few of its 16 bits as the others do.
            values, opacity = values[..., :-1], values[..., -1]
            alpha = conversion.stretch(opacity, 0, float(opacity.max()))
        yield Frame.of(depth.DeepImage(values, alpha=alpha, was_read_at_16_bits=is_full))


@dataclass
class DeepJpeg:
    """A JPEG of 12 bits, or a lossless one of up to 16."""

    encoded: bytes
    header: jpeg.FrameHeader

    def extent(self) -> Extent:
        return Extent(1, self.header.width * self.header.height)

    def frames(self) -> Iterator[Frame]:
        import imagecodecs

        require_size(self.header.width, self.header.height)
        values = np.asarray(imagecodecs.jpeg8_decode(self.encoded))
        if self.header.bits < 16:
            values = conversion.stretch(values, 0, 2**self.header.bits - 1)
        yield Frame.of(depth.from_array(values))
