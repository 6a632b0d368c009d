"""What the benchmarks share: the real data, measured processes, and a table of targets."""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tabulate import tabulate

LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""
"""A process's peak memory starts at its parent's, so a small process starts each command."""


def data_folder() -> Path:
    if not (folder := os.environ.get("EXPERTBANK_DATA")):
        sys.exit("Set EXPERTBANK_DATA to the folder that docs/benchmarks.md describes.")
    return Path(folder).resolve()


def peers_python() -> Path:
    """Install Avalanche into build/peers, which borrows this environment's torch and timm."""
    environment = Path(__file__).resolve().parent.parent / "build" / "peers"
    if not (installed := environment / ".installed").exists():
        venv.create(environment, with_pip=True)
        (packages,) = environment.glob("lib/python*/site-packages")
        # This runs that folder's own .pth files too, of which one gives Avalanche its distutils.
        borrowing = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
        (packages / "borrowed.pth").write_text(borrowing)
        pip = environment / "bin" / "pip"
        subprocess.run([pip, "install", "--quiet", "avalanche-lib==0.6.0"], check=True)
        installed.touch()
    return environment / "bin" / "python"


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float = 0


def expertbank(*arguments: object, folder: Path, codes: Container[int] = (0,)) -> Cost:
    """Run one command as a user would, in `folder`, with a registry of its own there."""
    return run([sys.executable, "-m", "expertbank", *map(str, arguments)], folder, codes)


def eager(network: str, size: int, images: Path) -> Cost:
    script = Path(__file__).resolve().with_name("eager.py")
    return run([sys.executable, str(script), network, str(size), str(images)], images.parent)


def output(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def link_artifacts(source: str, target: str) -> None:
    """For copying a store, whose artifacts are large and never change."""
    (os.link if "artifacts" in Path(source).parts else shutil.copy)(source, target)


def run(command: list[str], folder: Path, codes: Container[int] = (0,)) -> Cost:
    """Time a command, and stop if its exit code is none of `codes`."""
    environment = {k: v for k, v in os.environ.items() if k != "MLFLOW_TRACKING_URI"}
    environment["EXPERTBANK_HOME"] = str(folder / "home")
    folder.mkdir(parents=True, exist_ok=True)
    launcher = [sys.executable, "-S", "-c", LAUNCHER, *command]
    done = subprocess.run(
        launcher, cwd=folder, env=environment, stdout=subprocess.PIPE, check=False
    )
    if done.returncode not in codes:
        sys.exit(f"{command} failed.")
    seconds, peak = map(float, done.stdout.split())
    return Cost(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9)


def timed(call: Callable[[], object]) -> Cost:
    start = time.perf_counter()
    call()
    return Cost(time.perf_counter() - start)


def compare(title: str, runs: Mapping[str, Callable[[], Cost]], rounds: int = 2) -> None:
    """Run each in turn, some rounds over, and print its least time against that of the first."""
    by_round = [[run() for run in runs.values()] for _ in range(rounds)]
    least = [min(costs, key=lambda cost: cost.seconds) for costs in zip(*by_round, strict=True)]
    rows = [
        [name, cost.seconds, cost.seconds / least[0].seconds, cost.gigabytes or None]
        for name, cost in zip(runs, least, strict=True)
    ]
    header = [title, "Seconds", "Against the first", "GB"]
    print(tabulate(rows, header, "github", ".2f"), end="\n\n", flush=True)


def in_folder(main: Callable[[Path], None]) -> None:
    """Run a benchmark in a temporary folder, or in the one that its command line names."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("--folder", type=Path, help="keeps the inputs, so that they are made once")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(parser.parse_args().folder or scratch).resolve())


@dataclass
class Figures:
    rows: list[tuple[str, str, str, str]] = field(default_factory=list)

    def add(
        self, name: str, value: float, *, least: float | None = None, most: float | None = None
    ) -> None:
        target, missed = "", False
        if least is not None:
            target, missed = f"≥ {least:.4g}", value < least
        if most is not None:
            target, missed = f"≤ {most:.4g}", value > most
        self.rows.append((name, f"{value:.2f}", target, "missed" if missed else ""))

    def show(self) -> None:
        print(
            tabulate(
                self.rows, ["Figure", "Measured", "Target", ""], "github", disable_numparse=True
            )
        )
