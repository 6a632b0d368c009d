"""DICOM images and cine loops, as a viewer shows them."""

import copy
import logging
import os
import warnings
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut, iter_pixels
from pydicom.uid import UID, ImplicitVRLittleEndian

from expertbank.data import limits
from expertbank.data.decoding import dicom_codecs, frames
from expertbank.data.decoding.frames import Frame, NotAnImageError, UnreadableError

# pydicom quotes file names and the values that it dislikes, and logs must not hold those.
logging.getLogger("pydicom").propagate = False
warnings.filterwarnings("ignore", module=r"pydicom\.")


def read(stream: BinaryIO) -> Iterator[Frame]:
    if stream.seek(0, os.SEEK_END) > limits.DICOM_BYTES:
        raise UnreadableError(f"is a DICOM file over the limit of {limits.DICOM_BYTES:,} bytes")
    stream.seek(0)
    dataset = pydicom.dcmread(stream, force=True)
    if "Rows" not in dataset:
        kind = UID(dataset.file_meta.get("MediaStorageSOPClassUID", ""))
        is_whole = kind.type == "SOP Class" or (kind.is_private and "SOPClassUID" in dataset)
        if kind and is_whole and "Image" not in kind.name:
            raise NotAnImageError(f"is a DICOM file without an image ({kind.name})")
        raise UnreadableError("is truncated or damaged (it ends before its pixels)")
    frames.require_size(dataset.Columns, dataset.Rows)
    dataset.file_meta.TransferSyntaxUID = dataset.file_meta.get(
        "TransferSyntaxUID", ImplicitVRLittleEndian
    )

    patient = str(dataset.get("PatientID") or "")
    is_cine = int(dataset.get("NumberOfFrames") or 1) > 1
    times = _times(dataset)
    plugin = dicom_codecs.PLUGINS.get(dataset.file_meta.TransferSyntaxUID, "")
    for index, stored in enumerate(iter_pixels(dataset, decoding_plugin=plugin)):
        _adopt_functional_groups(dataset, index)
        shown = frames.from_array(_shown(stored, dataset), _pixel_aspect(dataset))
        time = times[index] if index < len(times) else None
        yield Frame(shown.view, index if is_cine else None, time if is_cine else None, patient)


def _shown(stored: NDArray[Any], dataset: Dataset) -> NDArray[Any]:
    """Return the values that a viewer would show. pydicom has already turned YBR into RGB."""
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 3:
        return stored
    for name in ("RescaleSlope", "RescaleIntercept", "VOILUTFunction"):
        if name in dataset and dataset[name].is_empty:  # pydicom would take it for a value.
            del dataset[name]
    values = apply_modality_lut(stored, dataset)
    if dataset.get("VOILUTSequence"):
        table = dataset.VOILUTSequence[0]
        values, black, white = _apply_voi_table(values, table), 0, 2 ** table.LUTDescriptor[2] - 1
    elif dataset.get("WindowCenter") is not None and dataset.get("WindowWidth"):
        if np.ravel(dataset.WindowWidth)[0] < 1 and dataset.get("VOILUTFunction") != "SIGMOID":
            dataset.VOILUTFunction = "LINEAR_EXACT"  # The default is for whole numbers.
        values = apply_voi_lut(values, dataset)
        with np.errstate(over="ignore"):
            black, white = apply_voi_lut(np.array([-1e12, 1e12]), dataset)
    elif values.dtype == np.uint8 or (stored.dtype == np.uint8 and np.array_equal(values, stored)):
        black, white = 0, 255
    else:
        black, white = values.min(), values.max()
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        black, white = white, black
    return frames.stretch(values, float(black), float(white))


def _apply_voi_table(values: NDArray[Any], table: Dataset) -> NDArray[Any]:
    """Apply a VOI table. It is widened first, as pydicom's indices would wrap around at 8 bits."""
    wide, holder = copy.deepcopy(table), Dataset()
    wide.LUTDescriptor = [*table.LUTDescriptor[:2], 16]
    holder.VOILUTSequence, holder.file_meta = [wide], FileMetaDataset()
    holder.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return apply_voi_lut(values.astype(np.int32), holder)


def _adopt_functional_groups(dataset: Dataset, frame: int) -> None:
    """Copy an enhanced file's rescale, window and spacing to where pydicom looks for them."""
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    own = (dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    names = ("PixelValueTransformationSequence", "FrameVOILUTSequence", "PixelMeasuresSequence")
    for group in (*shared, *own):
        for name in names:
            for item in (group.get(name) or [])[:1]:
                dataset.update(item)


def _pixel_aspect(dataset: Dataset) -> float:
    for name in ("PixelAspectRatio", "PixelSpacing", "ImagerPixelSpacing"):
        if name in dataset and dataset[name].VM == 2 and min(dataset[name].value) > 0:
            height, width = dataset[name].value
            return float(width) / float(height)
    return 1.0


def _times(dataset: Dataset) -> list[float]:
    """Return each frame's time in seconds. A stack of slices has no times."""
    if steps := dataset.get("FrameTimeVector"):
        return list(map(float, np.cumsum(steps) / 1000))
    if step := dataset.get("FrameTime"):
        frames = min(int(dataset.get("NumberOfFrames") or 1), limits.VIDEO_FRAMES)
        return [index * float(step) / 1000 for index in range(frames)]
    return []
