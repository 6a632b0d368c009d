"""DICOM images, cine loops and videos."""

import io
import logging
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import generate_fragments, parse_basic_offsets
from pydicom.pixels import get_decoder, iter_pixels
from pydicom.tag import Tag

from expertbank.data import limits
from expertbank.data.decoding import depth, dicom_codecs, dicom_display
from expertbank.data.decoding.faults import DerivedObjectError, UnreadableError, damaged, not_read
from expertbank.data.decoding.frames import Decoder, Extent, Frame, require_size

PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
DERIVED_CLASSES = (uid.SegmentationStorage, uid.RTDoseStorage)
DERIVED_MODALITIES = ("SEG", "RTDOSE")
DOSE_REPORT = re.compile(r"DOSE[ _]?(INFO|REPORT|RECORD)")
FEWEST_FRAMES = 0.9
"""A video has at least this share of the frames that its file states, which is often a guess."""
SPACINGS = ("PixelAspectRatio", "PixelSpacing", "ImagerPixelSpacing")
NUMBERS = (
    *SPACINGS, "RescaleSlope", "RescaleIntercept", "WindowCenter", "WindowWidth",
    "FrameTime", "FrameTimeVector",
)  # fmt: skip
FUNCTIONAL_GROUPS = (
    "PixelValueTransformationSequence", "FrameVOILUTSequence", "PixelMeasuresSequence",
)  # fmt: skip

# pydicom quotes file names and the values that it dislikes, and logs must not hold those.
logging.getLogger("pydicom").propagate = False
warnings.filterwarnings("ignore", module=r"pydicom\.")


class Dicom:
    def __init__(self, stream: BinaryIO) -> None:
        if stream.seek(0, os.SEEK_END) > limits.VOLUME_BYTES:
            raise UnreadableError(
                f"is a DICOM file over the limit of {limits.VOLUME_BYTES:,} bytes"
            )
        stream.seek(0)
        stream.seek(4 if stream.read(4) == b"DICM" else 0)
        self._dataset = dataset = pydicom.dcmread(stream, force=True)
        _require_scan(dataset)
        require_size(dataset.Columns, dataset.Rows)
        is_big_endian = dataset.original_encoding[1] is False
        guessed = uid.ExplicitVRBigEndian if is_big_endian else uid.ImplicitVRLittleEndian
        self._syntax = dataset.file_meta.get("TransferSyntaxUID") or guessed
        dataset.file_meta.TransferSyntaxUID = self._syntax
        self._count = int(dataset.get("NumberOfFrames") or 1)

    def extent(self) -> Extent:
        if self._syntax in uid.MPEGTransferSyntaxes:
            return self._video().extent()
        return Extent(self._count, self._dataset.Rows * self._dataset.Columns)

    def frames(self) -> Iterator[Frame]:
        patient, study = (
            str(self._dataset.get(name) or "") for name in ("PatientID", "StudyInstanceUID")
        )
        is_video = self._syntax in uid.MPEGTransferSyntaxes
        count = 0
        for frame in self._video().frames() if is_video else self._pictures():
            count += 1
            yield replace(frame, patient=patient, study=study)
        if is_video and count < FEWEST_FRAMES * self._count:
            raise damaged(f"it has {count:,} of its {self._count:,} frames")

    def _pictures(self) -> Iterator[Frame]:
        dataset, plugin = self._dataset, dicom_codecs.PLUGINS.get(self._syntax, "")
        try:
            get_decoder(self._syntax)
        except NotImplementedError as error:
            raise not_read(f"a DICOM file in the syntax '{self._syntax.name}'") from error
        _mend_numbers(dataset)
        times = self._times()
        for index, stored in enumerate(iter_pixels(dataset, decoding_plugin=plugin)):
            _adopt_functional_groups(dataset, index)
            shown = depth.from_array(dicom_display.shown(stored, dataset), _pixel_aspect(dataset))
            time = times[index] if index < len(times) else None
            yield replace(Frame.of(shown, index), time=time) if self._count > 1 else Frame.of(shown)

    def _video(self) -> Decoder:
        from expertbank.data.decoding import video

        parse_basic_offsets(fragments := io.BytesIO(self._dataset.PixelData))
        if recording := video.recognise(io.BytesIO(b"".join(generate_fragments(fragments)))):
            return recording
        raise damaged("its video cannot be opened")

    def _times(self) -> list[float]:
        """Return each frame's time in seconds. A stack of slices has no times."""
        if np.any(steps := self._dataset.get("FrameTimeVector") or 0):
            return list(map(float, np.cumsum(steps) / 1000))
        if step := self._dataset.get("FrameTime"):
            count = min(self._count, limits.VIDEO_FRAMES)
            return [index * float(step) / 1000 for index in range(count)]
        return []


def _require_scan(dataset: Dataset) -> None:
    """Refuse what was made from scans or about them, and a scan that ends before its pixels."""
    stated = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
    kind = uid.UID(stated or "")
    if kind in DERIVED_CLASSES or dataset.get("Modality") in DERIVED_MODALITIES:
        raise DerivedObjectError(f"is a DICOM object that is not a scan ({kind.name})")
    if DOSE_REPORT.search(str(dataset.get("ImageType", ""))):
        raise DerivedObjectError("is a DICOM object that is not a scan (a dose report)")
    if not any(name in dataset for name in PIXELS):
        is_whole = kind.type == "SOP Class" or (kind.is_private and "SOPClassUID" in dataset)
        if kind and is_whole and "Image" not in kind.name:
            raise DerivedObjectError(f"is a DICOM file without an image ({kind.name})")
        raise damaged("it ends before its pixels")
    if not dataset.get("Rows") or not dataset.get("Columns"):
        raise damaged("it does not state its size")


def _mend_numbers(dataset: Dataset) -> None:
    """Read decimal commas, and drop what is empty or half empty. pydicom would stop at both."""
    for tag in map(Tag, NUMBERS):
        if isinstance(raw := dataset.get_item(tag, keep_deferred=True), RawDataElement):
            text = (raw.value or b"").strip(b" \0")
            # Beside decimal points, a comma can only stand between two numbers.
            text = text.replace(b",", b"\\" if b"." in text else b".")
            if not all(part.strip() for part in text.split(b"\\")):
                del dataset[tag]
            elif b"," in (raw.value or b""):
                dataset[tag] = raw._replace(VR="DS", value=text, length=len(text))
    if dataset.get("RescaleSlope") == 0:
        del dataset.RescaleSlope
    if "VOILUTFunction" in dataset and not dataset.VOILUTFunction:
        del dataset.VOILUTFunction


def _adopt_functional_groups(dataset: Dataset, frame: int) -> None:
    """Copy an enhanced file's rescale, window and spacing to where pydicom looks for them."""
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    own = (dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    for group in (*shared, *own):
        for name in FUNCTIONAL_GROUPS:
            for item in (group.get(name) or [])[:1]:
                _mend_numbers(item)
                dataset.update(item)


def _pixel_aspect(dataset: Dataset) -> float:
    for name in SPACINGS:
        if name in dataset and dataset[name].VM == 2 and min(dataset[name].value) > 0:
            height, width = dataset[name].value
            return float(width) / float(height)
    return 1.0
