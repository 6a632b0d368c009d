"""NIfTI volumes, as axial slices from the feet upwards, each as a radiologist views it.

The front of the body is at the top, and the patient's right is on the left, as in a DICOM slice.
"""

import gzip
import logging
import math
from collections.abc import Iterator
from typing import Any, BinaryIO

import nibabel
import numpy as np
from nibabel import orientations
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from expertbank.data import limits
from expertbank.data.decoding import conversion, depth
from expertbank.data.decoding.faults import DerivedObjectError, UnreadableError, not_read
from expertbank.data.decoding.frames import Extent, Frame, require_size

DISPLAY_AXES = orientations.axcodes2ornt(("I", "P", "L"))
"""Down the body, from front to back, and from right to left. Any two are rows and columns."""
SAMPLED_VOXELS, STRAY_VOXELS = 2**20, 0.0005
LABEL_INTENTS = ("label", "neuroname")

logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)


class Nifti:
    def __init__(self, stream: BinaryIO) -> None:
        stream.seek(0)
        is_zipped = stream.read(2) == b"\x1f\x8b"
        stream.seek(0)
        content: Any = gzip.GzipFile(fileobj=stream) if is_zipped else stream
        kind = nibabel.Nifti2Image if content.read(8)[4:7] == b"n+2" else nibabel.Nifti1Image
        content.seek(0)
        self._image: Any = kind.from_stream(content)
        header, shape = self._image.header, (*self._image.shape, 1, 1)
        if header.get_intent()[0] in LABEL_INTENTS:
            raise DerivedObjectError("is a NIfTI label map")
        if header.get_data_dtype().kind == "c" or math.prod(shape[4:]) > 1:
            raise not_read("a NIfTI volume of complex numbers or vectors")
        if math.prod(shape) * header.get_data_dtype().itemsize > limits.VOLUME_BYTES:
            raise UnreadableError(f"is a volume over the limit of {limits.VOLUME_BYTES:,} bytes")

        stored = orientations.io_orientation(self._image.affine)
        for axis in np.flatnonzero(np.isnan(stored[:, 0])):  # A single slice may have no thickness.
            stored[axis] = min({0, 1, 2} - set(stored[:, 0])), 1
        self._turn = orientations.ornt_transform(stored, DISPLAY_AXES)
        order = self._turn[:, 0].argsort()
        sizes, spacings = [shape[at] for at in order], [header["pixdim"][1 + at] for at in order]
        self._across = sizes.index(1) if 1 in sizes else 0  # A single slice keeps its own plane.
        self._count = sizes.pop(self._across) * shape[3]
        del spacings[self._across]
        self._pixels, self._aspect = math.prod(sizes), float(spacings[1] / spacings[0])
        require_size(*sizes[::-1])

    def extent(self) -> Extent:
        return Extent(self._count, self._pixels)

    def frames(self) -> Iterator[Frame]:
        stored = np.asarray(self._image.dataobj.get_unscaled())
        stored = stored.reshape(*(*stored.shape, 1, 1)[:3], -1)
        volumes = orientations.apply_orientation(stored, self._turn)
        in_order = np.moveaxis(volumes, (3, self._across), (0, 1))[:, ::-1]
        window = self._window(stored)
        for index, values in enumerate(each for volume in in_order for each in volume):
            if values.dtype.names:
                shown = structured_to_unstructured(values)[..., :3]
            else:
                shown = (
                    conversion.stretch(np.nan_to_num(values, posinf=0, neginf=0), *window)
                    if window
                    else values
                )
            picture = depth.from_array(shown, self._aspect)
            yield Frame.of(picture, index if self._count > 1 else None)

    def _window(self, stored: NDArray[Any]) -> tuple[float, float] | None:
        """Return the stored values that are black and white, unless their type or the task says.

        Fractions from 0 to 1 span black to white. Other signed or fractional values are stretched
        over the whole volume, and not slice by slice.
        """
        header, proxy = self._image.header, self._image.dataobj
        if header["cal_max"] > header["cal_min"]:
            ends = (float(header[name]) for name in ("cal_min", "cal_max"))
            black, white = ((end - proxy.inter) / proxy.slope for end in ends)
            return black, white
        if stored.dtype.names:
            return None
        sample = stored.ravel("K")[:: stored.size // SAMPLED_VOXELS | 1]
        finite = sample[np.isfinite(sample)] if np.isfinite(sample).any() else [0]
        low, high = np.quantile(finite, (STRAY_VOXELS, 1 - STRAY_VOXELS), method="nearest").tolist()
        if stored.dtype.kind in "iu" and stored.min() >= 0 and (proxy.slope, proxy.inter) == (1, 0):
            return None
        if stored.dtype.kind == "f" and low >= 0 and high <= 1:
            return depth.FRACTIONS
        return (low, high) if proxy.slope > 0 else (high, low)
