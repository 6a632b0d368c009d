"""TIFF pages and NIfTI volumes, and formats that are named and not read."""

import io
from pathlib import Path

import files
import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

from expertbank.data.decoding import conversion, media
from expertbank.data.decoding.faults import NotAnImageError, UnreadableError

STACK = np.random.default_rng(0).integers(0, 256, (4, 3, 32, 40), np.uint8)
SLICES = STACK[:, 0]


@pytest.mark.parametrize("order", ["ZCYX", "CZYX"])
def test_channels_are_shown_together_and_slices_apart(order):
    values = STACK if order == "ZCYX" else STACK.swapaxes(0, 1)
    tifffile.imwrite("a.tif", values, ome=True, photometric="minisblack", metadata={"axes": order})
    assert np.array_equal(files.read("a.tif"), np.moveaxis(STACK, 1, 3))


def test_a_stack_with_one_header_or_one_for_each_slice():
    tifffile.imwrite("one.tif", SLICES, imagej=True, truncate=True, metadata={"axes": "ZYX"})
    for each in SLICES:
        tifffile.imwrite("many.tif", each, append=True)
    for name in ("one.tif", "many.tif"):
        assert np.array_equal(files.read(name), SLICES[..., None])


def test_previews_and_pyramid_levels_are_no_frames():
    with tifffile.TiffWriter("a.tif") as writer:
        writer.write(SLICES[1, :30], subfiletype=1)
        writer.write(SLICES[0])
        writer.write(SLICES[0, ::2, ::2])
    (frame,) = media.read_file(Path("a.tif"))
    assert frame.index is None and np.array_equal(frame.pixels()[..., 0], SLICES[0])


@pytest.mark.parametrize(
    ("shape", "options", "channels"),
    [((32, 40, 4), {}, 4), ((32, 40, 7), {}, 7), ((32, 40, 6), {"metadata": {"axes": "YXC"}}, 6),
     ((5, 32, 40), {"planarconfig": "separate", "photometric": "minisblack"}, 5),
     ((4, 32, 40), {"imagej": True, "metadata": {"axes": "CYX"}}, 4)],
)  # fmt: skip
def test_too_many_channels_are_refused_by_number(shape, options, channels):
    tifffile.imwrite("a.tif", np.resize(STACK, shape), **options)
    with pytest.raises(UnreadableError, match=f"has {channels} channels"):
        files.read("a.tif")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_orientation_turns_an_array_as_pillow_turns_an_image(orientation):
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(SLICES[0]).save("a.png", exif=exif)
    assert np.array_equal(
        conversion.upright(SLICES[0], orientation), files.read("a.png")[0][..., 0]
    )


@pytest.mark.parametrize("axes", ["LPS", "RAS", "PIL", "SRA"])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_volume_gives_the_same_slices_however_it_is_stored(axes, name):
    """In the order LPS, a DICOM slice's columns run along the first axis and its rows the second."""
    volume = nibabel.Nifti1Image(SLICES.T, np.diag([-1, -1, 3, 1]))
    turn = nibabel.orientations.ornt_transform(
        *map(nibabel.orientations.axcodes2ornt, ("LPS", axes))
    )
    nibabel.save(volume.as_reoriented(turn), name)
    assert np.array_equal(files.read(name), SLICES[..., None])
    assert media.extent(io.BytesIO(Path(name).read_bytes())) == (4, 32 * 40)


def test_a_single_slice_without_thickness():
    (image := nibabel.Nifti1Image(SLICES[0].T, None)).header.set_sform(np.diag([-1, -1, 0, 1]), 1)
    nibabel.save(image, "a.nii")
    assert np.array_equal(files.read("a.nii")[0][..., 0], SLICES[0])


def test_the_slices_of_a_volume_share_its_range():
    units = np.stack([np.full((8, 8), value, np.int16) for value in (-1000, 0, 1550)], axis=2)
    nibabel.save(nibabel.Nifti1Image(units, np.eye(4)), "a.nii")
    assert [each.max() for each in files.read("a.nii")] == [0, 100, 255]


@pytest.mark.parametrize(
    ("name", "start", "expected"),
    [("a.npy", b"\x93NUMPY\x01", "NumPy"), ("no-suffix", b"NRRD0004", "NRRD"), ("a.jpg", b"\0\0\0\x18ftypheic", "HEIF"),
     ("a.mrxs", b"[GENERAL]", "MIRAX"), ("a.png", b"version https://git-lfs.github.com", "git lfs pull"),
     ("a.png", b"<html>404", "any known format")],
)  # fmt: skip
def test_a_kind_that_is_not_read_is_named_and_never_called_damaged(name, start, expected):
    Path(name).write_bytes(start + bytes(600))
    with pytest.raises(UnreadableError, match=expected) as refusal:
        files.read(name)
    assert "damaged" not in str(refusal.value) and not isinstance(refusal.value, NotAnImageError)
