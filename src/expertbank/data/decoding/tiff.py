"""TIFF files, as a viewer shows them: channels together, slices as frames, and no previews."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage, TiffPageSeries

from expertbank.data import limits
from expertbank.data.decoding import conversion, depth
from expertbank.data.decoding.faults import UnreadableError, damaged, not_read
from expertbank.data.decoding.frames import Extent, Frame, require_size

MOST_CHANNELS = 3
MOST_SAMPLES = 16
"""No image is this narrow. A last axis of up to this length holds channels."""
ORIENTATION_TAG = 274
JPEG_FAMILY = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)
PREVIEWS = ("thumbnail", "label", "macro", "overview")
COLOUR_SAMPLES: dict[int, int] = {
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
PILLOW_MODES: dict[int, str] = {
    PHOTOMETRIC.YCBCR: "YCbCr",
    PHOTOMETRIC.CIELAB: "LAB",
    PHOTOMETRIC.SEPARATED: "CMYK",
}

# tifffile quotes file names, and logs must not hold those.
logging.getLogger("tifffile").propagate = False
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Tiff:
    def __init__(self, stream: BinaryIO) -> None:
        # An OME file may name other files, which must not be opened.
        self._file = tifffile.TiffFile(stream, name="image.tif", _multifile=False)
        self._stacks = list(map(_Stack, _without_previews(self._file.series)))

    def extent(self) -> Extent:
        pages = (stack.page for stack in self._stacks)
        return Extent(sum(map(len, self._stacks)), max(map(_area, pages)))

    def frames(self) -> Iterator[Frame]:
        is_still = self.extent().frames == 1
        pictures = (picture for stack in self._stacks for picture in stack.pictures())
        for index, picture in enumerate(pictures):
            yield Frame.of(picture, None if is_still else index)


def _without_previews(series: Sequence[TiffPageSeries]) -> list[TiffPageSeries]:
    """Leave out the images that are marked as previews, or have at most half the largest's side."""
    if not series:
        raise damaged("it has no image")
    full = [s for s in series if not s.keyframe.is_reduced and s.name.lower() not in PREVIEWS]
    largest = max(_area(each.keyframe) for each in full or series)
    return [each for each in full or series if _area(each.keyframe) > 0.3 * largest]


def _area(page: TiffPage) -> int:
    return page.imagewidth * page.imagelength


class _Stack:
    """One series of a file. Its pages are channels along one axis, and frames along the others."""

    def __init__(self, series: TiffPageSeries) -> None:
        self.series, self.page = series, series.keyframe
        require_size(self.page.imagewidth, self.page.imagelength)
        if self.page.photometric not in COLOUR_SAMPLES:
            kind = getattr(self.page.photometric, "name", self.page.photometric)
            raise not_read(f"a TIFF with the colour model {kind}")
        if self.page.compression not in tifffile.TIFF.DECOMPRESSORS:
            kind = getattr(self.page.compression, "name", self.page.compression)
            raise not_read(f"a TIFF with the compression {kind}")
        if series.dtype.kind not in "biuf":
            raise not_read("a TIFF of complex numbers")

        count = series.size // max(self.page.size, 1)
        if count > limits.VIDEO_FRAMES or self.page.nbytes > limits.VOLUME_BYTES:
            raise UnreadableError(f"has pages over the limit of {limits.VOLUME_BYTES:,} bytes")
        # Given an array with its channels last, tifffile writes each of its rows as a page.
        self.has_rows_as_pages = (
            series.kind == "shaped"
            and series.axes in ("QYX", "YXC")
            and self.page.shape == series.shape[1:]
            and series.shape[2] <= MOST_SAMPLES < series.shape[0]
        )
        channels, after = 1, 1
        if (axis := series.axes.find("C")) >= 0:
            after = math.prod(series.shape[axis + 1 :]) // max(self.page.size, 1)
            channels = series.shape[axis] if after else 1  # Otherwise one page holds them all.
        pages = np.arange(count).reshape(-1, channels, after or 1)
        self.pages_by_frame: list[list[int]] = pages.swapaxes(1, 2).reshape(-1, channels).tolist()
        samples = series.shape[2] if self.has_rows_as_pages else self.page.samplesperpixel
        if channels * samples > MOST_CHANNELS + (2 if channels == 1 else 0):
            raise _too_many(channels * samples)

    def __len__(self) -> int:
        return 1 if self.has_rows_as_pages else len(self.pages_by_frame) * self.page.imagedepth

    def pictures(self) -> Iterator[depth.Picture]:
        if self.has_rows_as_pages:
            yield _picture(self.series.asarray(), self.page)
            return
        for pages in self.pages_by_frame:
            parts = list(map(self._read, pages))
            for values in parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1):
                yield _picture(values, self.page)

    def _read(self, number: int) -> NDArray[Any]:
        """Return a page in the shape (depth, height, width, samples)."""
        page, file = self.page, self.page.parent
        if self.series.is_truncated and self.series.dataoffset:  # Only the first has a header.
            file.filehandle.seek(self.series.dataoffset + number * page.nbytes)
            values = file.filehandle.read_array(file.byteorder + self.series.dtype.char, page.size)
        elif (stored := self.series[number]) is None:
            raise UnreadableError("is part of an OME-TIFF set, and lacks some of its planes")
        else:
            ends = map(sum, zip(stored.dataoffsets, stored.databytecounts, strict=False))
            if max(ends, default=math.inf) > file.filehandle.size:
                raise damaged("it ends before its pixels")
            values = stored.asarray(maxworkers=1)
        return np.moveaxis(values.reshape(page.shaped), 0, -1).reshape(*page.shaped[1:4], -1)


def _picture(values: NDArray[Any], page: TiffPage) -> depth.Picture:
    """Convert one frame, of shape (height, width, samples)."""
    values = conversion.upright(values, page.tags.valueof(ORIENTATION_TAG, 1))
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return conversion.from_bytes(colours.astype(np.uint8)[values[..., 0].astype(np.uint16)])
    if values.dtype.kind in "bu" and page.bitspersample not in (8, 16, 32, 64):
        values = conversion.stretch(values, 0, int(np.max(np.exp2(page.bitspersample))) - 1)
    values, alpha = _split_alpha(values, page)

    # The JPEG decoder has turned YCbCr into RGB already.
    is_decoded = page.photometric == PHOTOMETRIC.YCBCR and page.compression in JPEG_FAMILY
    if (mode := PILLOW_MODES.get(page.photometric)) and not is_decoded:
        if values.itemsize > 1:
            values = conversion.stretch(values, *depth.SIXTEEN_BITS)
        size = values.shape[1], values.shape[0]
        return conversion.from_image(Image.frombytes(mode, size, values.tobytes()))
    if values.shape[2] > MOST_CHANNELS:
        raise _too_many(values.shape[2])
    if values.shape[2] == 2:  # Two channels are shown in red and green.
        values = np.dstack([values, np.zeros_like(values[..., 0])])
    return depth.from_array(
        values,
        is_negative=page.photometric == PHOTOMETRIC.MINISWHITE,
        alpha=alpha,
        was_read_at_16_bits=page.photometric == PHOTOMETRIC.RGB and values.dtype == np.uint16,
    )


def _split_alpha(
    values: NDArray[Any], page: TiffPage
) -> tuple[NDArray[Any], NDArray[np.uint8] | None]:
    """Return the samples that hold the image, and its opacity if a last sample holds that.

    tifffile marks a fourth channel of any kind as opacity. In its files, that is believed only of
    a channel which is mostly all or nothing.
    """
    if values.shape[2] != COLOUR_SAMPLES[page.photometric] + 1 or page.samplesperpixel == 1:
        return values, None
    extra = values[..., -1]
    if extra.min() == (most := extra.max()):
        return values[..., :-1], None
    is_graded = 2 * np.count_nonzero(extra == most) <= np.count_nonzero(extra)
    if not any(page.extrasamples) or (is_graded and "tifffile" in page.software):
        return values, None
    if page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA:  # The colours are darkened already.
        return values[..., :-1], None
    return values[..., :-1], extra if extra.itemsize == 1 else conversion.stretch(extra, 0, most)


def _too_many(channels: int) -> UnreadableError:
    return UnreadableError(
        f"has {channels} channels, and at most {MOST_CHANNELS} can be shown: save those that matter"
    )
