"""Writes images, videos and DICOM files, and reads them back as the product does."""

import tempfile
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage, generate_uid

from expertbank.data import synthetic
from expertbank.data.dataset import Dataset as Task
from expertbank.data.decoding import media
from expertbank.data.layouts.listing import Selection
from expertbank.data.sources.choices import Layout
from expertbank.settings import Settings


def frames(pattern, count, seed=0, side=32):
    random = np.random.default_rng(seed)
    return [synthetic.image(pattern, random, side) for _ in range(count)]


def scans(*names, seed=0):
    """Write a different image under each name."""
    for name, image in zip(names, frames("clouds", len(names), seed), strict=True):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(name, "PNG")


def noise():
    return Image.fromarray(np.random.default_rng(0).integers(0, 2, (32, 32), np.uint8) * 255)


def video(
    path, images, codec="ffv1", pixel_format="bgr0", rate=25, times=None, options=None, **track
):
    """Lossless by default. `times` are in milliseconds."""
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, rate)
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        stream.cctx.pix_fmt, stream.cctx.bit_rate = pixel_format, 8_000_000
        if times:
            stream.cctx.time_base = Fraction(1, 1000)
        if "aspect" in track:
            stream.cctx.sample_aspect_ratio = track["aspect"]
        if "rotation" in track:
            stream.set_display_rotation(track["rotation"], hflip=track.get("mirrored", False))
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(image), "rgb24" if image.ndim == 3 else "gray16le"
            )
            if times:
                frame.pts, frame.time_base = times[index], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(path)


def dicom(values, photometric="MONOCHROME2", bits=None, **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.SOPInstanceUID = SecondaryCaptureImageStorage, generate_uid()
    dataset.set_pixel_data(values, photometric, bits or 8 * values.itemsize)
    dataset.update(tags)
    return dataset


def save(dataset, path):
    dataset.save_as(path, enforce_file_format=True)
    return Path(path)


def read(path):
    return [frame.pixels() for frame in media.read_file(Path(path))]


def ingest(source, *classes, settings=None, confined=False, **layout):
    folder = Path(tempfile.mkdtemp(dir=".", prefix=".ingested"))
    return Task.ingest(
        str(source),
        Selection(classes),
        settings or Settings(),
        folder,
        Layout(**layout),
        confined=confined,
    )
