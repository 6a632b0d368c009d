"""Adaptify with defaults on lung ultrasound: its figures on the test videos, and its speed."""

import tempfile
import time
from itertools import islice, pairwise
from pathlib import Path

import harness
import intervals
import timm
import torch

import expertbank
from expertbank.bank import images
from expertbank.bank.prediction import predict
from expertbank.cli.output import video
from expertbank.data.dataset import Dataset
from expertbank.data.decoding import media
from expertbank.data.layouts.listing import Selection
from expertbank.registry.references import load_model
from expertbank.settings import Settings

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


def calibration_error(home: Path) -> tuple[float, float]:
    """On the frames that are sampled from the test clips."""
    bank = load_model("champion", "expertbank", home, home).bank
    data = Dataset.ingest(str(LUNGS), Selection(splits=("test",)), Settings(), home / "test")
    given = predict(bank, data.pixels(data.images)).by_image(bank)
    right = (data.images.label == [each.nearest for each in given]).tolist()
    return intervals.calibration_error([each.confidence for each in given], right, data.images.row)


def main(home: Path) -> None:
    figures = harness.Figures()
    outcome = expertbank.learn(LUNGS, "lungs", home=home, report=home / "data.html")
    figures.add("Accuracy on single frames", 100 * outcome.metrics["test_accuracy/lungs"])
    error, by_chance = calibration_error(home)
    figures.add("Calibration error on single frames", error, most=max(5, by_chance))
    result = expertbank.adaptify(LUNGS, "lungs", window=200, home=home, report=home)
    video.figures(result)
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
