"""How the time of `predict` and of `learn` grows with the bank.

The images are thumbnails, whose trunk is so quick that it hides little of what the experts cost.
Each command is a whole process, and its time is the least of a few runs, taken in turn.
"""

import shutil
from functools import partial
from pathlib import Path

import harness
import inputs
import made_banks

TASKS, PER_CLASS, IMAGES, CLASSES = 50, 200, 10_000, 400


def learn(bank: Path, source: Path) -> harness.Cost:
    """Learn a task in a copy of the bank's store, which so stays as it was."""
    shutil.rmtree(copy := bank.with_name("copy"), ignore_errors=True)
    shutil.copytree(bank, copy, copy_function=harness.link_artifacts)
    # The gate refuses tissues that a bank has under finer names, after all the same work.
    options = "--task", "new", "--domain", "kind-0"
    return harness.expertbank("learn", source, *options, folder=copy, codes=(0, 3))


def main(folder: Path) -> None:
    sites = inputs.sites(TASKS, PER_CLASS)
    tasks = {
        "1 task": sites[:1],
        f"{TASKS - 1} tasks in one domain": sites[:-1],
        f"{TASKS - 1} tasks in ten domains": inputs.in_ten_kinds(sites[:-1]),
        f"{CLASSES} classes": inputs.fine_classes(CLASSES),
    }
    banks = {
        name: made_banks.register(each, folder / f"bank-{number}")
        for number, (name, each) in enumerate(tasks.items())
    }
    images = inputs.thumbnails(folder / "images", IMAGES)
    predict = partial(harness.expertbank, "predict", images, "--json")
    harness.compare(
        f"predict, on {IMAGES:,} images",
        {name: partial(predict, folder=bank) for name, bank in banks.items()},
    )
    source = inputs.write_task(sites[-1], folder / "new")
    harness.compare(
        f"learn, on {3 * PER_CLASS} images",
        {name: partial(learn, bank, source) for name, bank in banks.items()},
    )


if __name__ == "__main__":
    harness.in_folder(main)
