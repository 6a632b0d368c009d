"""Time and memory of decoding one file of each kind, from its bytes to the reduced pixels."""

import sys
import tempfile
import time
from pathlib import Path

import harness
import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from pydicom import Dataset, uid
from tabulate import tabulate

from expertbank.data.decoding import media

SECONDS = 1.5


def write(folder: Path) -> None:
    """Write enlarged copies of a real scan, with noise in their lowest bits."""
    scan = Image.open(harness.data_folder() / "skin" / "00000.jpg")
    for side in (64, 3000):
        colour = np.asarray(scan.resize((side, side)))
        deep = colour * np.uint16(16) + np.random.default_rng(0).integers(0, 4, colour.shape, "u2")
        for suffix in ("jpg", "png", "tif"):
            Image.fromarray(colour).save(folder / f"{side} px, colour.{suffix}", compress_level=1)
        for kind, values in (("grey", deep[..., 0].copy()), ("colour", deep)):
            name = folder / f"{side} px, 12-bit {kind}"
            Path(f"{name}.png").write_bytes(imagecodecs.png_encode(values, level=1))
            tifffile.imwrite(f"{name}.tif", values)
        dataset = Dataset()
        dataset.SOPClassUID, dataset.SOPInstanceUID = uid.CTImageStorage, uid.generate_uid()
        dataset.set_pixel_data(deep[..., 0].copy(), "MONOCHROME2", 12)
        dataset.WindowCenter, dataset.WindowWidth = 2048, 4096
        dataset.save_as(folder / f"{side} px, window.dcm", enforce_file_format=True)
    (folder / "1080i.mov").symlink_to(harness.data_folder() / "video-formats/xdcam-ex-1080i50.mov")


def measure(file: Path) -> None:
    """Print the least milliseconds of many runs, and this process's peak of megabytes."""
    times = []
    while len(times) < 3 or sum(times) < SECONDS:
        start = time.perf_counter()
        assert [frame.pixels() for frame in media.read_file(file)]
        times.append(time.perf_counter() - start)
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(1000 * min(times), int(peak) / 1000)


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(measure(Path(sys.argv[1])))
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        rows = [
            [file.name, *map(float, harness.output([sys.executable, __file__, str(file)]).split())]
            for file in sorted(Path(scratch).iterdir())
        ]
    print(tabulate(rows, ["File", "Milliseconds", "Peak memory, MB"], "github", ("", ".2f", ".0f")))
