"""Error and time on PathMNIST's three tasks, beside Avalanche's methods, in one run."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

import harness
import torch

import expertbank
from expertbank.evaluation import scoring

PATHMNIST = harness.data_folder() / "pathmnist.npz"
HERE = Path(__file__).resolve().parent
SIZE = 112  # What expertbank chooses for these images
LEARN = """
import sys, expertbank
for task in range(3):
    classes = range(3 * task, 3 * task + 3)
    outcome = expertbank.learn(sys.argv[1], f"t{task}", classes=classes, home="home")
    assert outcome.verdict == "passed"
"""


def accuracy(scores: torch.Tensor, labels: torch.Tensor, size: int) -> float:
    """A continuum goes to the task whose best scores sum highest, and each image gets its class."""
    by_task = []
    for task in range(3):
        images = scoring.draw_continua((labels // 3 == task).nonzero()[:, 0], size, seed=0)
        best, within = scores[images].unflatten(2, (3, 3)).max(dim=3)
        chosen = best.sum(dim=1).argmax(dim=1)[:, None, None].expand(-1, size, 1)
        given = (3 * chosen + within.gather(2, chosen))[..., 0]
        by_task.append(float((given == labels[images]).double().mean()))
    return fmean(by_task)


def main(folder: Path) -> None:
    command = [
        harness.peers_python(),
        HERE / "avalanche_peers.py",
        PATHMNIST,
        str(SIZE),
        folder / "peers",
    ]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    peers, figures = torch.load(folder / "peers"), harness.Figures()
    errors, times = [], []
    for name, peer in peers["methods"].items():
        one, five = (100 - 100 * accuracy(peer["scores"], peers["labels"], n) for n in (1, 5))
        figures.add(f"{name} ({peer['setting']}): error, 1 image", one)
        figures.add(f"{name}: error, 5 images", five)
        figures.add(f"{name}: seconds", peer["seconds"])
        errors.append(one)
        times.append(peer["seconds"])

    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", LEARN, PATHMNIST], check=True, cwd=folder)
    seconds = time.perf_counter() - start
    score = expertbank.evaluate(PATHMNIST, home=folder / "home")
    one, five = (100 - 100 * fmean(score.of(images=n).by_task.values()) for n in (1, 5))
    figures.add("expertbank: error, 1 image", one, most=min(errors) / 2)
    figures.add("expertbank: error, 5 images", five)
    figures.add("expertbank: seconds", seconds, most=min(times) / 2)
    figures.show()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
