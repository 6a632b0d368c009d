"""Frames a second of the paper's pairs at 224 px, beside algorithm 1 as it is written.

Both run on a GPU if there is one, from the same frames and weights. expertbank batches the main
model and, on a GPU, replays the auxiliary one as CUDA graphs. Time depends on neither the frames
nor the weights, so both are random, and nothing is downloaded.
"""

import argparse
import time

import harness
import numpy as np
import torch

from expertbank.bank import images
from expertbank.bank.experts.smoother import AuxiliaryNetwork
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.finetuning.classifier import Classifier
from expertbank.bank.finetuning.job import Design
from expertbank.bank.recipes import Paper
from expertbank.data import synthetic
from expertbank.settings import PAPER_AUXILIARIES
from expertbank.video.adaptify import Adaptify
from expertbank.video.auxiliary import NetworkAuxiliary
from expertbank.video.frames import Frames

SIZE, WARM_UP = 224, 3
PARAMETERS = {"buffer": 3, "alpha": 1, "beta": 0.5, "learning_rate": 1e-4, "momentum": 0.9}


def untrained(name: str) -> Backbone:
    torch.manual_seed(0)
    return Backbone.of(Classifier.untrained(Design(name, SIZE, 3, "linear")))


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


def frames_per_second(run, main: Classifier, make, frames: list) -> float:
    run(main, make(), frames[:WARM_UP])
    auxiliary, start = make(), time.perf_counter()
    with images.full_precision():
        run(main, auxiliary, frames)
    return len(frames) / (time.perf_counter() - start)


def compare(name: str, main: Classifier, frames: list, figures: harness.Figures) -> None:
    trained = untrained(name)
    network = NetworkAuxiliary(AuxiliaryNetwork(trained, inverse_temperature=1))
    slow = frames_per_second(literal, main, trained.build, frames)
    fast = frames_per_second(ours, main, lambda: network, frames)
    figures.add(f"{name}: literal, frames a second", slow)
    figures.add(
        f"{name}: against that", fast / slow, least=8 if torch.cuda.is_available() else None
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=500)
    random = np.random.default_rng(0)
    decoded = [synthetic.image("clouds", random, SIZE) for _ in range(parser.parse_args().frames)]
    table, resnet = harness.Figures(), untrained(Paper.network).build()
    for each in PAPER_AUXILIARIES:
        compare(each, resnet, decoded, table)
    table.show()
