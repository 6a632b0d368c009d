"""Adaptify with defaults on lung ultrasound: its figures on the test videos, and its speed."""

import tempfile
import time
from itertools import islice, pairwise
from pathlib import Path

import harness
import timm
import torch

import expertbank
from expertbank.bank import images
from expertbank.cli import video_views
from expertbank.data.decoding import media

LUNGS = harness.data_folder() / "lung-ultrasound"
VIDEOS = sorted(LUNGS.glob("videos/test-*"))


def literal_loop(frames: int = 60) -> float:
    """Frames a second of algorithm 1 as it is written, with ResNet-50 and ResNet-18 at 224 px."""
    main, auxiliary = (
        timm.create_model(name, num_classes=3).eval() for name in ("resnet50", "resnet18")
    )
    optimizer, held = torch.optim.SGD(auxiliary.parameters(), 1e-4, 0.9), []
    for frame in islice(media.read_file(VIDEOS[0]), frames + 1):
        x = images.resize([frame.pixels()], 224, "cpu").contiguous() / 255
        with torch.no_grad():
            y_main = main(x).softmax(dim=1)
        logits = auxiliary(x)
        held = [*held[-2:], logits.detach().softmax(dim=1)]
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, (y_main + sum(held)).argmax(dim=1)).backward()
        optimizer.step()
        if frame.index == 0:  # It warms the kernels up.
            start = time.perf_counter()
    return frames / (time.perf_counter() - start)


def main(home: Path) -> None:
    figures = harness.Figures()
    expertbank.learn(LUNGS, "lungs", home=home, report=home / "data.html")
    result = expertbank.adaptify(LUNGS, "lungs", window=200, home=home, report=home)
    video_views.figures(result)
    alone = result.row("main").test.overall
    for name in dict.fromkeys(["adaptify/head", result.chosen]):
        ours = result.row(name).test.overall
        needless = ours["needless_changes"].value / alone["needless_changes"].value
        gain = 100 * (ours["accuracy"].value - alone["accuracy"].value)
        figures.add(f"{name}: needless changes, against the main model's", needless, most=0.2)
        figures.add(f"{name}: points of accuracy over the main model", gain, least=-1)

    start = time.perf_counter()
    given = expertbank.predict(VIDEOS, home=home)
    rate = len(given) / (time.perf_counter() - start)
    changes = sum(a.label != b.label for a, b in pairwise(given) if b.frame)
    figures.add(
        "predict: changes in 1,000 frames, with those to and from unknown",
        1000 * changes / len(given),
    )
    figures.add("predict, with decoding, frames a second", rate, least=30)

    stream, start = expertbank.stream("lungs", home=home), time.perf_counter()
    pushed = [stream.push(frame.pixels()) for frame in media.read_file(VIDEOS[0])]
    figures.add(
        "stream, a frame at a time, frames a second",
        len(pushed) / (time.perf_counter() - start),
        least=30,
    )
    figures.add("The literal loop, frames a second", literal := literal_loop())
    figures.add("predict, against the literal loop", rate / literal, least=8)
    figures.show()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
