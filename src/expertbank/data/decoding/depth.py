"""Images of more than 8 bits, whose files do not say which values are black and white.

A 16-bit file may hold 10, 12 or 14 bits. If each image were scaled by itself, a dark one would
come out as bright as any other. So all images of a task share one display range.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from expertbank.data.decoding import conversion
from expertbank.data.decoding.faults import UnreadableError
from expertbank.pixels import FORMAT_2_RANGE, OWN_RANGE, DisplayRange, Pixels, Scaling

DEEP_MODES = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
DEPTHS, FORMAT_2_DEPTHS = (8, 10, 12, 14, 16), (8, 12, 16)
FRACTIONS, SIXTEEN_BITS = DisplayRange(0, 1), DisplayRange(0, 2**16 - 1)
HIGH_BYTE = DisplayRange(127.5, 127.5 + 255 * 256)
"""Within this range, each value is rounded to its high byte."""
STRAY_PIXELS = 0.001
"""This share of an image's pixels, and at least one, has no say in its depth."""
STRAY_IMAGES = 0.02
"""This share of a task's images has no say in its range."""


@dataclass(frozen=True, eq=False)
class DeepImage:
    """An image at its full size, of shape (height, width) or (height, width, 3)."""

    values: NDArray[Any]
    pixel_aspect: float = 1.0
    is_negative: bool = False
    alpha: NDArray[np.uint8] | None = None
    was_read_at_16_bits: bool = False
    """Whether the tasks of bank format 2 took such a file to use all 16 bits."""

    @cached_property
    def own_range(self) -> DisplayRange:
        """The least depth that holds all but stray pixels, or else the values' whole range."""
        if (fixed := self._range_without_depth) is not None:
            return fixed
        strays = max(STRAY_PIXELS * self.values.size, self.values[0, 0].size)
        whites = [2**depth - 1 for depth in DEPTHS]
        for white, lower in zip(whites[:0:-1], whites[-2::-1], strict=True):
            if self._extremes.white > lower and self._has_more_above(lower, strays):
                return DisplayRange(0, white)
        return DisplayRange(0, whites[0])

    def range_under(self, scaling: Scaling) -> DisplayRange:
        if isinstance(scaling, DisplayRange):
            return shown_range(self.own_range, scaling)
        if scaling == OWN_RANGE:
            return self.own_range
        if self.was_read_at_16_bits:
            return HIGH_BYTE
        whites = (2**depth - 1 for depth in FORMAT_2_DEPTHS if self._extremes.white < 2**depth)
        return self._range_without_depth or DisplayRange(0, next(whites))

    def shown(self, within: DisplayRange) -> Pixels:
        black, white = within[::-1] if self.is_negative else within

        def band(rows: slice) -> NDArray[np.uint8]:
            levels = conversion.stretch(self.values[rows], black, white)
            return levels if self.alpha is None else np.dstack([levels, self.alpha[rows]])

        return conversion.from_bands(band, self.values.shape, self.pixel_aspect)

    def _has_more_above(self, level: int, most: float) -> bool:
        """Count band by band, as the first is usually enough."""
        bands = np.array_split(self.values, self.values.size // conversion.BAND_PIXELS + 1)
        return any(n > most for n in accumulate(np.count_nonzero(each > level) for each in bands))

    @cached_property
    def _extremes(self) -> DisplayRange:
        return DisplayRange(float(self.values.min()), float(self.values.max()))

    @property
    def _range_without_depth(self) -> DisplayRange | None:
        """The range of values that are not whole numbers of up to 16 bits."""
        low, high = self._extremes
        if self.values.dtype.kind in "iu" and low >= 0 and high <= SIXTEEN_BITS.white:
            return None
        return FRACTIONS if low >= 0 and high <= 1 else self._extremes


Picture = Pixels | DeepImage
"""What a decoder makes of one image."""


def from_array(values: NDArray[Any], pixel_aspect: float = 1.0, **traits: Any) -> Picture:
    """Take an array of any numeric type, with one or three channels. `traits` are `DeepImage`'s."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise UnreadableError("has pixels that are not finite numbers")
    if values.dtype != np.uint8:
        return DeepImage(values, pixel_aspect, **traits)
    if any(trait is not None and trait is not False for trait in traits.values()):
        return DeepImage(values, pixel_aspect, **traits).shown(DisplayRange(0, 255))
    return conversion.from_bytes(values, pixel_aspect)


def from_image(image: Image.Image) -> Picture:
    is_deep = image.mode in DEEP_MODES
    return from_array(np.asarray(image)) if is_deep else conversion.from_image(image)


def shared_range(own: Sequence[DisplayRange]) -> DisplayRange:
    """Return the range for a task whose images have these ranges of their own."""
    strays = int(STRAY_IMAGES * len(own))
    blacks, whites = (sorted(ends) for ends in zip(*own, strict=True))
    return DisplayRange(blacks[strays], whites[-1 - strays])


def shown_range(own: DisplayRange, shared: DisplayRange) -> DisplayRange:
    """Return the task's range, unless an image's values are plainly in other units."""
    span = shared.white - shared.black
    exceeds = own.white > shared.white + span or own.black < shared.black - span
    return own if exceeds or (own == FRACTIONS and span >= 255) else shared


@dataclass(frozen=True)
class Display:
    """Shows pictures as one task, or as the tasks of a bank, have learned to see them."""

    scalings: Sequence[Scaling] = (OWN_RANGE,)
    choose: Callable[[Mapping[Scaling, Pixels]], Pixels] | None = None
    """Picks one where the scalings show an image differently."""

    def show(self, picture: Picture) -> Pixels:
        if not isinstance(picture, DeepImage):
            return picture
        ranges = {scaling: picture.range_under(scaling) for scaling in self.scalings}
        shown = {each: picture.shown(each) for each in set(ranges.values())}
        if self.choose and len(shown) > 1:
            return self.choose({scaling: shown[each] for scaling, each in ranges.items()})
        return shown[ranges[self.scalings[0]]]

    def keeps(self, own: DisplayRange) -> bool:
        """Tell whether an image is sure to be shown within its own range."""
        shared = (each for each in self.scalings if isinstance(each, DisplayRange))
        return FORMAT_2_RANGE not in self.scalings and all(
            shown_range(own, each) == own for each in shared
        )
