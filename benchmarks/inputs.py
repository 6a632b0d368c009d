"""Files for the speed benchmarks, made from the real data."""

from pathlib import Path

import av
import harness
import numpy as np
from PIL import Image

from expertbank.data.decoding import media

DATA = harness.data_folder()


def pathmnist(split: str) -> tuple[np.ndarray, np.ndarray]:
    arrays = np.load(DATA / "pathmnist.npz")
    return arrays[f"{split}_images"], arrays[f"{split}_labels"][:, 0]


def thumbnails(folder: Path, count: int) -> Path:
    """PNG files of all nine classes, from the validation and test splits."""
    folder.mkdir()
    images = np.concatenate([pathmnist(split)[0] for split in ("test", "val")])
    for index in range(count):
        Image.fromarray(images[index % len(images)]).save(folder / f"{index}.png")
    return folder


def sites(folder: Path, count: int, per_class: int) -> list[Path]:
    """Tasks of three classes each, which share no image. Their classes recur."""
    (images, labels), tasks = pathmnist("train"), []
    for site in range(count):
        tasks.append(folder / f"site-{site}")
        for label in range(3 * (site % 3), 3 * (site % 3) + 3):
            (tasks[-1] / str(label)).mkdir(parents=True)
            own = images[labels == label][site // 3 * per_class :][:per_class]
            for index, image in enumerate(own):
                Image.fromarray(image).save(tasks[-1] / str(label) / f"{index}.png")
    return tasks


def photographs(folder: Path, per_class: int) -> Path:
    """Class folders of OCT scans, enlarged to JPEG files of 12 megapixels in colour."""
    rows = (DATA / "oct" / "labels.csv").read_text().splitlines()
    for label in ("CNV", "NORMAL"):
        (folder / label).mkdir(parents=True)
        names = [row.split(",")[0] for row in rows if f",{label}," in row][:per_class]
        for index, name in enumerate(names):
            grey = Image.open(DATA / "oct" / name).convert("L").resize((4000, 3000))
            tinted = Image.merge("RGB", [grey, grey.point(lambda v: v * 0.8), grey])
            tinted.save(folder / label / f"{index}.jpg", quality=92)
    return folder


def hd_video(file: Path) -> Path:
    """A lung ultrasound video, enlarged to 1080p H.264."""
    with av.open(str(file), "w") as container:
        track = container.add_stream("h264", 25, width=1920, height=1080)
        track.options = {"preset": "ultrafast"}
        for frame in media.read_file(DATA / "lung-ultrasound" / "videos" / "val-00.mp4"):
            shown = Image.fromarray(frame.pixels().squeeze()).convert("RGB")
            container.mux(track.encode(av.VideoFrame.from_image(shown).reformat(1920, 1080)))
        container.mux(track.encode())
    return file
