"""Sound DICOM files that pydicom, left to itself, refuses or shows wrongly."""

import io
from pathlib import Path

import files
import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, examples, uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate
from pydicom.tag import Tag

from expertbank.data.decoding import media
from expertbank.data.decoding.faults import DerivedObjectError, UnreadableError

RAMP = np.tile(np.linspace(0, 4095, 64).astype(np.uint16), (16, 1))
ORANGE = np.full((16, 64, 3), (200, 60, 30), np.uint8)
ADOBE = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x01"


def shown(dataset, syntax=None, encoded=None, **tags):
    dataset.update(tags)
    if syntax:
        dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, encapsulate([encoded])
        dataset["PixelData"].VR = "OB"
    return files.read(files.save(dataset, "a.dcm"))[0].astype(int)


def is_the_ramp(pixels):
    return np.abs(pixels[..., 0] - RAMP / 4095 * 255).max() <= 8


@pytest.mark.parametrize("marker", [b"", ADOBE])
def test_a_colour_jpeg_is_converted_once(marker):
    Image.fromarray(ORANGE).save(stream := io.BytesIO(), "JPEG", quality=95)
    encoded = stream.getvalue()[:2] + marker + stream.getvalue()[2:]
    pixels = shown(
        files.dicom(ORANGE, "RGB"),
        uid.JPEGBaseline8Bit,
        encoded,
        PhotometricInterpretation="YBR_FULL_422",
    )
    assert np.abs(pixels - ORANGE).max() <= 3


@pytest.mark.parametrize("depth", [8, 12])
def test_a_voi_table_of_any_depth(depth):
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [4096, 0, depth])
    table.add_new("LUTData", "US", [value >> (12 - depth) for value in range(4096)])
    assert is_the_ramp(shown(files.dicom(RAMP, bits=12), VOILUTSequence=[table]))


@pytest.mark.parametrize(
    "tags",
    [
        {"RescaleSlope": None, "RescaleIntercept": None},
        {"WindowCenter": 2048, "WindowWidth": 4096, "VOILUTFunction": ""},
        {
            "RescaleSlope": "1e-6",
            "RescaleIntercept": 0,
            "WindowCenter": "0.002048",
            "WindowWidth": "0.004096",
        },
    ],
)
def test_empty_elements_and_narrow_windows(tags):
    assert is_the_ramp(shown(files.dicom(RAMP, bits=12), **tags))


def test_the_jpeg_2000_family():
    signed = RAMP.astype(np.int16) - 2048
    encoded = imagecodecs.jpeg2k_encode(signed, codecformat="j2k", bitspersample=12)
    assert is_the_ramp(shown(files.dicom(signed, bits=12), uid.JPEG2000Lossless, encoded))
    assert is_the_ramp(
        shown(files.dicom(RAMP, bits=12), uid.HTJ2KLossless, imagecodecs.htj2k_encode(RAMP))
    )
    deep = ORANGE.astype(np.uint16) * 257
    encoded = imagecodecs.jpeg2k_encode(deep, codecformat="j2k")
    assert np.array_equal(
        shown(
            files.dicom(deep, "RGB"),
            uid.JPEG2000Lossless,
            encoded,
            PhotometricInterpretation="YBR_RCT",
        ),
        ORANGE,
    )
    assert files.read(examples.get_path("jpeg2k"))[0].std() > 5


@pytest.mark.parametrize("padding", [-2000, -32768, 9000])
def test_padding_is_black_and_has_no_say_in_the_range(padding):
    padded = RAMP.astype(np.int16)
    padded[0] = padding
    dataset = files.dicom(padded)
    dataset.add_new("PixelPaddingValue", "SS", padding)
    pixels = shown(dataset)
    assert not pixels[0].any() and is_the_ramp(pixels[1])


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_an_inverse_presentation_inverts_once(photometric):
    assert is_the_ramp(shown(files.dicom(4095 - RAMP, photometric), PresentationLUTShape="INVERSE"))


def test_a_presentation_table():
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [4096, 0, 12])
    table.add_new("LUTData", "US", list(range(4095, -1, -1)))
    assert is_the_ramp(shown(files.dicom(4095 - RAMP), PresentationLUTSequence=[table]))


def test_float_pixels_with_a_window():
    dataset = files.dicom(RAMP, BitsAllocated=32, WindowCenter=1, WindowWidth=2)
    del dataset.PixelData, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation
    assert is_the_ramp(shown(dataset, FloatPixelData=(RAMP / 2047.5).astype("<f4").tobytes()))


@pytest.mark.parametrize(
    ("name", "value", "height"),
    [("PixelSpacing", b"0,4\\0,2 ", 32), ("PixelSpacing", b"0.4,0.2 ", 32), ("PixelSpacing", b"0\\0 ", 16),
     ("PixelSpacing", b"\\1", 16), ("WindowWidth", b"0\\0 ", 16)],
)  # fmt: skip
def test_decimal_commas_and_empty_or_zero_pairs(name, value, height):
    dataset = files.dicom(RAMP, WindowCenter=0)
    dataset[name] = RawDataElement(Tag(name), "DS", len(value), value, 0, False, True)
    dataset.set_original_encoding(False, True, "iso8859")
    pixels = shown(dataset)
    assert len(pixels) == height and is_the_ramp(pixels[0])


def test_a_subsampled_jpeg_is_not_rgb_whatever_the_file_says():
    Image.fromarray(ORANGE).save(stream := io.BytesIO(), "JPEG", quality=95, subsampling=1)
    without_jfif = stream.getvalue()[:2] + stream.getvalue()[20:]
    pixels = shown(files.dicom(ORANGE, "RGB"), uid.JPEGBaseline8Bit, without_jfif)
    assert np.abs(pixels - ORANGE).max() <= 3


def test_a_video_within_dicom():
    clip = files.video("a.mp4", [ORANGE] * 5, "libx264", "yuv420p").read_bytes()
    pixels = shown(files.dicom(ORANGE, "RGB", PatientID="P1"), uid.MPEG4HP41, clip)
    assert np.abs(pixels - ORANGE).max() <= 4
    frames = [(each.time, each.patient) for each in media.read_file(Path("a.dcm"))]
    assert frames == [(n / 25, "P1") for n in range(5)]
    with pytest.raises(UnreadableError, match="5 of its 50 frames"):
        shown(files.dicom(ORANGE, "RGB", NumberOfFrames=50), uid.MPEG4HP41, clip)


@pytest.mark.parametrize("kind", [uid.SegmentationStorage, uid.RTDoseStorage])
def test_segmentations_and_doses_are_not_scans(kind):
    with pytest.raises(DerivedObjectError):
        shown(files.dicom(RAMP), SOPClassUID=kind)
