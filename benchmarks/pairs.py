"""The Adaptify paper's three pairs on lung ultrasound: ResNet-50 with each auxiliary network.

The defaults suit a CPU. The paper's scale is --size 224 --epochs 64.
"""

import argparse
import tempfile
from pathlib import Path

import harness

import expertbank
from expertbank.cli.output import video
from expertbank.settings import AdaptifySettings, BackboneSettings, Policy, Settings

LUNGS = harness.data_folder() / "lung-ultrasound" / "labels.csv"


def main(size: int, epochs: int, guard: float | None, folder: Path) -> None:
    settings = Settings(
        backbone=BackboneSettings(size=size, epochs=epochs),
        adaptify=AdaptifySettings(learning_rate=1e-4, momentum=0.9, guard=guard),
    )
    shared = {"settings": settings, "home": folder, "policy": Policy(min_skill=0)}
    expertbank.learn(LUNGS, "lungs", recipe="paper", report=folder / "data.html", **shared)
    result = expertbank.adaptify(LUNGS, "lungs", aux="paper", report=folder, **shared)
    video.figures(result)
    for row in result.rows:
        print(row.name, f"validation score {row.validation_score:.3f}", row.parameters)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=96)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--guard", type=float, help="0 gives the method as published")
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), folder=Path(scratch))
