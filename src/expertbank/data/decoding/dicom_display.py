"""Turns a DICOM frame's stored values into those that a viewer shows."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut
from pydicom.uid import ImplicitVRLittleEndian

from expertbank.data.decoding import conversion

PADDING_PREFIXES = ("", "Float", "DoubleFloat")


def shown(stored: NDArray[Any], dataset: Dataset) -> NDArray[Any]:
    """Return grey levels from 0 to 255, or colours. pydicom has already turned YBR into RGB."""
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 3:
        return stored
    padding = _padding(stored, dataset)
    if padding is not None and not padding.all():  # It must have no say in the range.
        stored = np.where(padding, stored[~padding].min(), stored)
    values, black, white = _windowed(stored, dataset)
    # A MONOCHROME1 file says INVERSE too, and means the same inversion.
    is_inverse = dataset.get("PresentationLUTShape") == "INVERSE"
    if is_inverse or dataset.PhotometricInterpretation == "MONOCHROME1":
        black, white = white, black
    levels = conversion.stretch(values, float(black), float(white))
    for table in (dataset.get("PresentationLUTSequence") or [])[:1]:
        entries, first, bits = table.LUTDescriptor
        places = np.linspace(first, first + (entries or 2**16) - 1, 256).round()
        levels = conversion.stretch(_look_up(places, table), 0, 2**bits - 1)[levels]
    if padding is not None:
        levels[padding] = 0
    return levels


def _padding(stored: NDArray[Any], dataset: Dataset) -> NDArray[np.bool_] | None:
    """Return a mask of the pixels that lie outside what was scanned, if the file has any."""
    masks = [] if stored.dtype.kind != "f" else [~np.isfinite(stored)]
    for prefix in PADDING_PREFIXES:
        if (value := dataset.get(f"{prefix}PixelPaddingValue")) is not None:
            limit = dataset.get(f"{prefix}PixelPaddingRangeLimit")
            # Some scanners write a negative value as an unsigned one.
            ends = np.array([value, value if limit is None else limit]).astype(stored.dtype)
            masks.append((ends.min() <= stored) & (stored <= ends.max()))
    return np.logical_or.reduce(masks) if masks else None


def _windowed(stored: NDArray[Any], dataset: Dataset) -> tuple[NDArray[Any], float, float]:
    """Return the values after rescaling and the window, and those of black and white."""
    values = apply_modality_lut(stored, dataset)
    if dataset.get("VOILUTSequence"):
        table = dataset.VOILUTSequence[0]
        return _look_up(values, table), 0, 2 ** table.LUTDescriptor[2] - 1
    if "WindowCenter" in dataset and (width := np.ravel(dataset.get("WindowWidth", 0))[0]) > 0:
        if stored.dtype.kind == "f":  # pydicom takes the range of its output from these two.
            dataset.BitsStored, dataset.PixelRepresentation = 16, 0
        is_fine = width < 1 or stored.dtype.kind == "f"
        if is_fine and dataset.get("VOILUTFunction") != "SIGMOID":
            dataset.VOILUTFunction = "LINEAR_EXACT"  # The default is for whole numbers.
        with np.errstate(over="ignore"):
            black, white = apply_voi_lut(np.array([-1e12, 1e12]), dataset)
            return apply_voi_lut(values, dataset), black, white
    if values.dtype == np.uint8 or (stored.dtype == np.uint8 and np.array_equal(values, stored)):
        return values, 0, 255
    return values, values.min(), values.max()


def _look_up(values: NDArray[Any], table: Dataset) -> NDArray[Any]:
    """Apply a table. It is widened first, as pydicom's indices would wrap around at 8 bits."""
    wide, holder = copy.deepcopy(table), Dataset()
    wide.LUTDescriptor = [*table.LUTDescriptor[:2], 16]
    holder.VOILUTSequence, holder.file_meta = [wide], FileMetaDataset()
    holder.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return apply_voi_lut(values.astype(np.int32), holder)
