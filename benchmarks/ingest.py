"""Time and memory of the commands on 10,000 and 100,000 small, synthetic files."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import harness

from expertbank.data import synthetic

PATTERNS = ("stripes", "dots", "rings", "checks")
SMALL, LARGE = 10_000, 100_000


def write(folder: Path, count: int) -> Path:
    with ProcessPoolExecutor() as pool:
        one_class = partial(synthetic.write_task, folder, images=count // len(PATTERNS))
        list(pool.map(one_class, [[pattern] for pattern in PATTERNS]))
    return folder


def main(folder: Path) -> None:
    figures = harness.Figures()
    sources = {count: write(folder / f"files-{count}", count) for count in (SMALL, LARGE)}
    for command, *options in (["validate"], ["learn", "--task", "t"], ["predict", "--json"]):
        small, large = (
            harness.expertbank(command, source, *options, folder=folder / str(count))
            for count, source in sources.items()
        )
        figures.add(f"{command}, {SMALL:,} files, seconds", small.seconds)
        limit = 60 if command == "validate" else None
        figures.add(f"{command}, {LARGE:,} files, seconds", large.seconds, most=limit)
        figures.add(f"{command}, growth in time", large.seconds / small.seconds, most=11)
        figures.add(f"{command}, {LARGE:,} files, peak memory, GB", large.gigabytes, most=2)
    figures.show()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
