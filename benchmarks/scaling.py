"""The time and memory of each command that reads images, on some and on ten times as many.

The images are thumbnails, which the trunk sees at 32 px, so that it hides little of the rest.
"""

from functools import partial
from pathlib import Path

import harness
import inputs
from tabulate import tabulate

FEWER, FEWER_TO_EXPLAIN = 3000, 20
SETTINGS = ["--settings", "../small.yaml"]
COMMANDS = {
    "validate": SETTINGS,
    "learn": ["--task", "colon", "--bank", "other", *SETTINGS],
    "predict": ["--csv", "predictions.csv"],
    "evaluate": [],
    "tune": ["--sensitivity", "0=0.8"],
    "audit": [],
    "drift": [],
    "suggest": ["--count", 100],
    "explain": [],
}


def costs(times: int, folder: Path) -> dict[str, harness.Cost]:
    """Run the commands with a bank of other images of the same classes."""
    run = partial(harness.expertbank, folder=folder)
    images, labels = inputs.pathmnist("val")
    known = inputs.write_task(inputs.Thumbnails(images, labels.astype(str)), folder / "known")
    run("learn", known, "--task", "colon", *SETTINGS)

    images, labels = (each[: times * FEWER] for each in inputs.shuffled_pathmnist())
    many = inputs.write_task(inputs.Thumbnails(images, labels.astype(str)), folder / "many")
    few = inputs.thumbnails(folder / "few", times * FEWER_TO_EXPLAIN)
    return {
        name: run(name, few if name == "explain" else many, *options)
        for name, options in COMMANDS.items()
    }


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "small.yaml").write_text("trunk: {size: 32}")
    fewer, more = (costs(times, folder / f"times-{times}") for times in (1, 10))
    rows = (
        [
            name,
            fewer[name].seconds,
            cost.seconds,
            cost.seconds / fewer[name].seconds,
            cost.gigabytes,
        ]
        for name, cost in more.items()
    )
    print(tabulate(rows, ["Command", "Seconds", "Tenfold", "Growth", "GB"], "github", ".2f"))


if __name__ == "__main__":
    harness.in_folder(main)
