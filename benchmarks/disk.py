"""The disk that the embedded store takes for twelve small tasks, and what `prune` frees."""

import tempfile
from itertools import cycle
from pathlib import Path

import expertbank
from expertbank.data import synthetic
from expertbank.registry.embedded.sharing import size_on_disk
from expertbank.settings import Policy

CLASSES = [("stripes", "dots"), ("clouds", "checks"), ("spokes", "mesh")]
ANYTHING_PASSES = Policy(min_skill=-1, min_separation=-100, max_batch_loss=1, max_regression_loss=1)


def main(folder: Path) -> None:
    home = folder / "home"
    for number, classes in zip(range(12), cycle(CLASSES)):
        source = synthetic.write_task(folder / str(number), classes, 40, seed=number)
        options = {"policy": ANYTHING_PASSES, "report": folder / "report.html", "home": home}
        outcome = expertbank.learn(source, f"task-{number}", domain="textures", **options)
        assert outcome.verdict == "passed", outcome.reasons
    copied = sum(file.stat().st_size for file in home.rglob("*") if file.is_file())
    print(f"With a copy of each file for each version: {copied / 1e6:.0f} MB")
    print(f"As stored: {size_on_disk(home) / 1e6:.0f} MB")
    expertbank.prune(2, yes=True, home=home)
    print(f"After 'prune --keep 2': {size_on_disk(home) / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
