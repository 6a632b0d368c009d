"""Each ordinary form of an image gives the pixels, and so the prediction, of its clean twin."""

import os
from fractions import Fraction
from pathlib import Path

import files
import gdcm
import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import Dataset, uid
from pydicom.pixels import convert_color_space

import expertbank
from expertbank.data.decoding import conversion, media
from expertbank.data.decoding.faults import NotAnImageError, UnreadableError

COLOUR = files.frames("dots", 1, side=40)[0][:32]
GREY = COLOUR[..., 0].copy()
GREY[0, :2] = 0, 255
PALETTE = Image.fromarray(COLOUR).quantize(64)
TWELVE_BITS = (GREY / 255 * 4095).round().astype(np.uint16)
DEEP_COLOUR = (COLOUR / 255 * 4095).round().astype(np.uint16)
PLANES = np.moveaxis(COLOUR, 2, 0)
HOT_PIXEL = TWELVE_BITS.copy()
HOT_PIXEL[0, 1] = 4096


def image(values, name, mode=None, **options):
    picture = values if isinstance(values, Image.Image) else Image.fromarray(values)
    return lambda: (picture.convert(mode) if mode else picture).save(name, **options) or name


def tiff(values, **options):
    return lambda: tifffile.imwrite("a.tif", values, **options) or "a.tif"


def encoded(encode, values, name, **options):
    return lambda: Path(name).write_bytes(encode(values, **options)) and name


def turned(name):
    exif = Image.Exif()
    exif[0x0112] = 6
    return (
        image(np.rot90(COLOUR), name, exif=exif, quality=100, subsampling=0)
        if name.endswith("jpg")
        else image(np.rot90(COLOUR), name, exif=exif)
    )


def dicom(values, photometric="MONOCHROME2", name="scan.dcm", **tags):
    return lambda: files.save(files.dicom(values, photometric, **tags), name)


def compressed(syntax, values=TWELVE_BITS, photometric="MONOCHROME2", **tags):
    """By GDCM, as pydicom itself writes few of the compressions that scanners use."""

    def write():
        files.save(files.dicom(values, photometric, **tags), "plain.dcm")
        reader, change, writer = (
            gdcm.ImageReader(),
            gdcm.ImageChangeTransferSyntax(),
            gdcm.ImageWriter(),
        )
        reader.SetFileName("plain.dcm")
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName("scan.dcm")
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
        assert pydicom.dcmread("scan.dcm").file_meta.TransferSyntaxUID.is_compressed
        return "scan.dcm"

    return write


def deflated():
    dataset = files.dicom(GREY)
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    return files.save(dataset, "scan.dcm")


def meta_without_preamble():
    file = files.save(files.dicom(GREY), "IM0002")
    file.write_bytes(file.read_bytes()[132:])
    return file


def big_endian_without_preamble():
    dataset = files.dicom(TWELVE_BITS, bits=12, PixelData=TWELVE_BITS.astype(">u2").tobytes())
    del dataset.file_meta
    dataset.save_as("IM0003", implicit_vr=False, little_endian=False)
    return "IM0003"


def without_preamble():
    dataset = files.dicom(GREY)
    del dataset.file_meta
    dataset.save_as("IM0001", implicit_vr=True, little_endian=True)
    return "IM0001"


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return [dataset]


def palette_dicom():
    colours = np.resize(PALETTE.getpalette(), (256, 3)).astype(np.uint16) * 257
    dataset = files.dicom(np.asarray(PALETTE), "PALETTE COLOR")
    for name, table in zip(("Red", "Green", "Blue"), colours.T, strict=True):
        dataset.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        dataset.add_new(f"{name}PaletteColorLookupTableData", "OW", table.tobytes())
    return files.save(dataset, "scan.dcm")


def voi_table():
    table = item()
    table[0].add_new("LUTDescriptor", "US", [256, 100, 12])
    table[0].add_new("LUTData", "US", [round(level / 255 * 4095) for level in range(256)])
    return dicom(GREY.astype(np.uint16) + 100, VOILUTSequence=table)()


# Hounsfield units from -128 to 127 fill the window; the two extreme pixels lie far outside it.
CT = (GREY.astype(np.int16) - 128 + 1024) * 2
CT[0, :2] = 0, 8000
RESCALE = {"RescaleSlope": 0.5, "RescaleIntercept": -1024}
WINDOW = {"WindowCenter": [0, 500], "WindowWidth": [256, 2000]}
ENHANCED = item(
    PixelValueTransformationSequence=item(**RESCALE), FrameVOILUTSequence=item(**WINDOW)
)

# Name -> how to write it, its clean twin, and the mean difference that a lossy form may leave.
FORMS = {
    "bmp": (image(COLOUR, "a.bmp"), COLOUR, 0),
    "tiff": (image(COLOUR, "a.TIFF", compression="tiff_lzw"), COLOUR, 0),
    "webp": (image(COLOUR, "a.webp", lossless=True), COLOUR, 0),
    "jpeg": (image(COLOUR, "a.JPG", quality=100, subsampling=0), COLOUR, 1),
    "misnamed": (image(COLOUR, "a.jpg", format="PNG"), COLOUR, 0),
    "no extension": (image(COLOUR, "a", format="PNG"), COLOUR, 0),
    "alpha": (image(COLOUR, "a.png", "RGBA"), COLOUR, 0),
    "grey and alpha": (image(GREY, "a.png", "LA"), GREY, 0),
    "grey as colour": (image(GREY, "a.png", "RGB"), GREY, 0),
    "palette": (image(PALETTE, "a.png"), np.asarray(PALETTE.convert("RGB")), 0),
    "gif": (image(PALETTE, "a.gif"), np.asarray(PALETTE.convert("RGB")), 0),
    "one bit": (image(GREY > 170, "a.png"), (GREY > 170) * np.uint8(255), 0),
    "cmyk tiff": (image(COLOUR, "a.tif", "CMYK"), COLOUR, 0),
    "cmyk jpeg": (image(COLOUR, "a.jpg", "CMYK", quality=100), COLOUR, 1),
    "12 bits": (image(TWELVE_BITS, "a.png"), GREY, 0),
    "16 bits": (image(GREY.astype(np.uint16) * 257, "a.png"), GREY, 0),
    "16 bits, big-endian": (image((GREY.astype(np.uint16) * 257).astype(">u2"), "a.tif"), GREY, 0),
    "floats": (image(GREY.astype(np.float32) / 255, "a.tif"), GREY, 0),
    "10 bits": (image((GREY / 255 * 1023).round().astype(np.uint16), "a.png"), GREY, 0),
    "14 bits": (image((GREY / 255 * 16383).round().astype(np.uint16), "a.png"), GREY, 0),
    "12 bits and a hot pixel": (image(HOT_PIXEL, "a.png"), GREY, 0),
    "12-bit colour png": (encoded(imagecodecs.png_encode, DEEP_COLOUR, "a.png"), COLOUR, 0),
    "12-bit colour jpeg 2000": (
        encoded(imagecodecs.jpeg2k_encode, DEEP_COLOUR, "a.jp2"),
        COLOUR,
        0,
    ),
    "colour jpeg 2000 that states 12 bits": (
        encoded(imagecodecs.jpeg2k_encode, DEEP_COLOUR, "a.jp2", bitspersample=12),
        COLOUR,
        0,
    ),
    "12-bit colour ppm": (
        encoded(lambda v: b"P6 40 32 65535\n" + v.astype(">u2").tobytes(), DEEP_COLOUR, "a.ppm"),
        COLOUR,
        0,
    ),
    "tiff, soft alpha": (image(np.dstack([GREY * 0 + 255, GREY]), "a.tif"), GREY, 0),
    "dicom, low dose": (
        dicom(
            GREY, ImageType=["ORIGINAL", "PRIMARY", "LOW_DOSE"], RescaleSlope=0, RescaleIntercept=0
        ),
        GREY,
        0,
    ),
    "12-bit grey and alpha": (
        encoded(imagecodecs.png_encode, np.dstack([TWELVE_BITS, TWELVE_BITS * 0 + 65535]), "a.png"),
        GREY,
        0,
    ),
    "12-bit jpeg": (
        encoded(imagecodecs.jpeg8_encode, TWELVE_BITS, "a.jpg", level=100, bitspersample=12),
        GREY,
        1,
    ),
    "tiff, 12-bit colour": (tiff(DEEP_COLOUR), COLOUR, 0),
    "tiff, white is zero": (tiff(255 - GREY, photometric="miniswhite"), GREY, 0),
    "tiff, white is zero in 16 bits": (
        tiff((255 - GREY.astype(np.uint16)) * 257, photometric="miniswhite"),
        GREY,
        0,
    ),
    "tiff, white is zero in 1 bit": (
        tiff(GREY <= 170, photometric="miniswhite"),
        (GREY > 170) * np.uint8(255),
        0,
    ),
    "tiff, palette": (image(PALETTE, "a.tif"), np.asarray(PALETTE.convert("RGB")), 0),
    "tiff, alpha": (image(COLOUR, "a.tif", "RGBA"), COLOUR, 0),
    "tiff, ycbcr": (image(COLOUR, "a.tif", "YCbCr"), COLOUR, 2),
    "tiff, lab": (image(COLOUR, "a.tif", "LAB"), COLOUR, 2),
    "tiff, doubles": (tiff(GREY / 255), GREY, 0),
    "tiff, float colour": (tiff((COLOUR / 255).astype(np.float32), photometric="rgb"), COLOUR, 0),
    "tiff, big-endian bigtiff": (tiff(TWELVE_BITS, bigtiff=True, byteorder=">"), GREY, 0),
    "tiff, planes": (tiff(PLANES, photometric="rgb", planarconfig="separate"), COLOUR, 0),
    "tiff, tiles of jpeg 2000": (tiff(COLOUR, tile=(16, 16), compression="jpeg2000"), COLOUR, 0),
    "tiff, imagej channels": (tiff(PLANES, imagej=True, metadata={"axes": "CYX"}), COLOUR, 0),
    "tiff, ome channels": (
        tiff(PLANES, ome=True, photometric="minisblack", metadata={"axes": "CYX"}),
        COLOUR,
        0,
    ),
    "tiff, two channels": (tiff(COLOUR[..., :2]), COLOUR * np.uint8([1, 1, 0]), 0),
    "dicom, big-endian without preamble": (big_endian_without_preamble, GREY, 0),
    "dicom, meta without preamble": (meta_without_preamble, GREY, 0),
    "exif jpeg": (turned("a.jpg"), COLOUR, 1),
    "exif png": (turned("a.png"), COLOUR, 0),
    "exif tiff": (turned("a.tif"), COLOUR, 0),
    "dicom": (dicom(GREY), GREY, 0),
    "dicom, no extension": (dicom(GREY, name="1.2.840.7"), GREY, 0),
    "dicom, no preamble": (without_preamble, GREY, 0),
    "dicom, 12 bits": (dicom(TWELVE_BITS, bits=12), GREY, 0),
    "dicom, window": (dicom(CT, **RESCALE, **WINDOW), GREY, 0),
    "dicom, empty window": (dicom(GREY, WindowCenter=None, WindowWidth=None), GREY, 0),
    "dicom, enhanced": (dicom(CT, SharedFunctionalGroupsSequence=ENHANCED), GREY, 0),
    "dicom, voi table": (voi_table, GREY, 0),
    "dicom, monochrome1": (dicom(4095 - TWELVE_BITS, "MONOCHROME1", bits=12), GREY, 0),
    "dicom, rgb": (dicom(COLOUR, "RGB"), COLOUR, 0),
    "dicom, ybr": (dicom(convert_color_space(COLOUR, "RGB", "YBR_FULL"), "YBR_FULL"), COLOUR, 1),
    "dicom, palette": (palette_dicom, np.asarray(PALETTE.convert("RGB")), 0),
    "dicom, deflated": (deflated, GREY, 0),
    "dicom, rle": (compressed("RLELossless"), GREY, 0),
    "dicom, lossless jpeg": (compressed("JPEGLosslessProcess14_1"), GREY, 0),
    "dicom, signed lossless jpeg": (
        compressed(
            "JPEGLosslessProcess14_1", CT - 4096, RescaleSlope=0.5, RescaleIntercept=1024, **WINDOW
        ),
        GREY,
        0,
    ),
    "dicom, rgb lossless jpeg": (compressed("JPEGLosslessProcess14_1", COLOUR, "RGB"), COLOUR, 0),
    "dicom, rgb jpeg-ls": (compressed("JPEGLSLossless", COLOUR, "RGB"), COLOUR, 0),
    "dicom, jpeg-ls": (compressed("JPEGLSLossless"), GREY, 0),
    "dicom, jpeg 2000": (compressed("JPEG2000Lossless"), GREY, 0),
}


@pytest.mark.parametrize(("write", "twin", "tolerance"), FORMS.values(), ids=FORMS)
def test_a_form_gives_its_twins_pixels(write, twin, tolerance):
    (read,) = files.read(write())
    assert read.shape == np.atleast_3d(twin).shape
    assert np.abs(read.astype(int) - np.atleast_3d(twin)).mean() <= tolerance


def test_each_form_gets_its_twins_prediction(learned_home):
    for number, (write, twin, _) in enumerate(FORMS.values()):
        Path(write()).rename(f"form-{number}")
        Image.fromarray(twin).save(f"twin-{number}", "PNG")
    found = expertbank.predict(
        [f"{kind}-{n}" for kind in ("form", "twin") for n in range(len(FORMS))], home=learned_home
    )
    for (*_, tolerance), form, clean in zip(
        FORMS.values(), found, found[len(FORMS) :], strict=False
    ):
        assert (form.label, form.nearest) == (clean.label, clean.nearest)
        assert form.confidence == pytest.approx(clean.confidence, abs=0.05 if tolerance else 1e-5)
    assert len(found) == 2 * len(FORMS)


def test_what_is_transparent_is_black():
    Image.new("RGBA", (2, 2), (9, 200, 30, 0)).save("a.png")
    assert not files.read("a.png")[0].any()


def test_large_images_are_reduced_as_they_are_decoded():
    large = Image.fromarray(COLOUR).resize((3000, 2000), Image.Resampling.BICUBIC)
    large.save("a.png", compress_level=1)
    large.save("a.jpg", quality=95)
    (exact,), (drafted,) = files.read("a.png"), files.read("a.jpg")
    assert exact.shape == drafted.shape == (224, 224, 3)
    assert np.abs(exact.astype(int) - drafted).mean() < 1


def test_pixels_that_are_not_square():
    files.save(files.dicom(GREY, PixelAspectRatio=[2, 1]), "tall.dcm")
    files.video("wide.mov", [COLOUR], "png", "rgb24", aspect=Fraction(2))
    for file, values, size in (("tall.dcm", GREY, (40, 64)), ("wide.mov", COLOUR, (80, 32))):
        Image.fromarray(values).resize(size, Image.Resampling.BICUBIC).save("twin.png")
        assert np.array_equal(files.read(file), files.read("twin.png"))


def test_a_stack_and_a_cine_are_frames():
    stack = np.stack([GREY, 255 - GREY, GREY // 2])
    pages = [*map(Image.fromarray, stack), Image.new("L", (8, 8))]
    pages[0].save("stack.tif", save_all=True, append_images=pages[1:])
    files.save(files.dicom(stack, FrameTime=40, PatientID="P7"), "cine.dcm")
    for file in ("stack.tif", "cine.dcm"):
        assert np.array_equal(files.read(file), stack[..., None])
    frames = [(each.index, each.time, each.patient) for each in media.read_file(Path("cine.dcm"))]
    assert frames == [(0, 0, "P7"), (1, 0.04, "P7"), (2, 0.08, "P7")]


@pytest.mark.parametrize(
    "form",
    [
        "bmp",
        "tiff",
        "tiff, planes",
        "webp",
        "jpeg",
        "alpha",
        "gif",
        *(f for f in FORMS if f.startswith("dicom") and "preamble" not in f),
    ],
)
@pytest.mark.parametrize("share", [0, 0.1, 0.6, 0.95])
def test_a_truncated_file_is_unreadable(form, share):
    file = Path(FORMS[form][0]()).rename("cut.dcm")
    os.truncate(file, int(file.stat().st_size * share))
    with pytest.raises(UnreadableError) as failure:
        files.read(file)
    assert not isinstance(failure.value, NotAnImageError)


@pytest.mark.parametrize("form", ["rle", "lossless jpeg", "jpeg-ls", "jpeg 2000"])
def test_damaged_compressed_pixels_never_end_the_process(form):
    data = Path(FORMS[f"dicom, {form}"][0]()).read_bytes()
    start = data.index(b"\xe0\x7f\x10\x00") + 28
    refused = 0
    for at in range(start, start + 90):
        Path("damaged.dcm").write_bytes(data[:at] + bytes([data[at] ^ 0x55, 0]) + data[at + 2 :])
        try:
            files.read("damaged.dcm")
        except UnreadableError:
            refused += 1
    assert refused


def test_a_dicom_report_is_not_an_image():
    report = files.dicom(GREY, SOPClassUID=uid.BasicTextSRStorage)
    del report[0x00280000:]
    with pytest.raises(NotAnImageError, match="Basic Text SR"):
        files.read(files.save(report, "report.dcm"))


@given(
    st.integers(200, 1500),
    st.integers(200, 1500),
    st.sampled_from([1, 2, 3, 4]),
    st.sampled_from([0.3, 1, 2]),
)
@settings(max_examples=15)
def test_an_array_is_reduced_exactly_as_an_image_is(height, width, channels, aspect):
    values = np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8)
    expected = conversion.from_image(Image.fromarray(values.squeeze()), aspect)
    assert np.array_equal(conversion.from_bytes(values, aspect), expected)
