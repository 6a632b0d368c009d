"""Frames a second of the paper's pairs at 224 px, beside algorithm 1 as it is written.

Both run on a GPU if there is one, from the same decoded frames and weights. expertbank batches the
main model and, on a GPU, replays the auxiliary one as CUDA graphs.
"""

import argparse
import time
from itertools import islice

import harness
import torch

from expertbank.bank import images
from expertbank.bank.experts.smoother import AuxiliaryNetwork
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.finetuning.classifier import Classifier
from expertbank.bank.finetuning.job import Design
from expertbank.bank.recipes import Paper
from expertbank.data.decoding import media
from expertbank.settings import PAPER_AUXILIARIES
from expertbank.video.adaptify import Adaptify
from expertbank.video.auxiliary import NetworkAuxiliary
from expertbank.video.frames import Frames

VIDEO = harness.data_folder() / "lung-ultrasound" / "videos" / "test-00.mp4"
SIZE, WARM_UP = 224, 3
PARAMETERS = {"buffer": 3, "alpha": 1, "beta": 0.5, "learning_rate": 1e-4, "momentum": 0.9}


def pretrained(name: str) -> Backbone:
    return Backbone.of(Classifier.pretrained(Design(name, SIZE, 3, "linear"), None, seed=0))


def literal(main: Classifier, auxiliary: Classifier, frames: list) -> list[int]:
    rate, momentum = PARAMETERS["learning_rate"], PARAMETERS["momentum"]
    optimizer, held, labels = torch.optim.SGD(auxiliary.parameters(), rate, momentum), [], []
    for frame in frames:
        x = images.resize([frame], SIZE)
        with torch.no_grad():
            y_main = main(x).softmax(dim=1)
        logits = auxiliary(x)
        was_full = len(held) == PARAMETERS["buffer"]
        held = [*held[was_full:], logits.detach().softmax(dim=1)]
        label = (y_main + PARAMETERS["beta"] * (sum(held) if was_full else held[-1])).argmax(dim=1)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, label).backward()
        optimizer.step()
        labels.append(int(label))
    return labels


def ours(main: Classifier, auxiliary: NetworkAuxiliary, frames: list) -> list[int]:
    seen = Frames(main.logits(frames).double().softmax(dim=1).numpy(), torch.empty(0), frames)
    return Adaptify(auxiliary, **PARAMETERS, guard=0).label(seen).tolist()


def timed(run, main: Classifier, make, frames: list) -> tuple[float, list[int]]:
    run(main, make(), frames[:WARM_UP])
    auxiliary, start = make(), time.perf_counter()
    with images.full_precision():
        labels = run(main, auxiliary, frames)
    return len(frames) / (time.perf_counter() - start), labels


def compare(name: str, main: Classifier, frames: list, figures: harness.Figures) -> None:
    trained = pretrained(name)
    network = NetworkAuxiliary(AuxiliaryNetwork(trained, inverse_temperature=1))
    slow, expected = timed(literal, main, trained.build, frames)
    fast, given = timed(ours, main, lambda: network, frames)
    same = sum(a == b for a, b in zip(given, expected, strict=True)) / len(frames)
    figures.add(f"{name}: literal, frames a second", slow)
    figures.add(
        f"{name}: against that", fast / slow, least=8 if torch.cuda.is_available() else None
    )
    figures.add(f"{name}: the same labels, %", 100 * same, least=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=500)
    decoded = [each.pixels() for each in islice(media.read_file(VIDEO), parser.parse_args().frames)]
    table, resnet = harness.Figures(), pretrained(Paper.network).build()
    for each in PAPER_AUXILIARIES:
        compare(each, resnet, decoded, table)
    table.show()
