"""The time and memory of `predict --csv` and of `suggest`, up to a million thumbnails.

The trunk sees them at 32 px, so that it hides little of what the rest costs.
"""

import os
import tempfile
from pathlib import Path

import harness
import inputs
from tabulate import tabulate

PER_FOLDER = 5000
RUNS = [
    (["predict", "--csv", "out.csv"], (10_000, 100_000, 1_000_000)),
    (["suggest", "--count", 100], (10_000, 100_000)),
]


def pool(images: int, folder: Path) -> Path:
    """Make folders of links to the same files."""
    for number in range(images // PER_FOLDER):
        if not (part := folder / str(images) / str(number)).exists():
            part.mkdir(parents=True)
            for file in (folder / "files").iterdir():
                os.link(file, part / file.name)
    return folder / str(images)


def main(folder: Path) -> None:
    inputs.thumbnails(folder / "files", PER_FOLDER)
    (folder / "small.yaml").write_text("trunk: {size: 32}")
    task = ["--task", "colon", "--classes", "0,1,2", "--settings", "small.yaml"]
    harness.expertbank("learn", harness.data_folder() / "pathmnist.npz", *task, folder=folder)
    rows = []
    for command, sizes in RUNS:
        for images in sizes:
            cost = harness.expertbank(*command, pool(images, folder), folder=folder)
            rows.append([command[0], images, cost.seconds, cost.gigabytes])
    print(tabulate(rows, ["Command", "Images", "Seconds", "GB"], "github", ".2f"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
