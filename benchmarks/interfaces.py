"""How long one task takes to learn through each interface, for a small and for a large input.

Commands are whole processes, and the Python function is timed once its process is up.
"""

import json
import os
import sys
from functools import partial
from pathlib import Path

import harness
import inputs

import expertbank

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def by_dvc(source: Path, folder: Path) -> harness.Cost:
    """Time `dvc repro` in a new project, up to the bank."""
    harness.expertbank("init", folder=folder)
    params = {"tasks": {"t": {"source": str(source)}}, "frozen": {}, "held_out": str(source)}
    params |= {"videos": {}, "settings": {"seed": 0}, "policy": {"min_skill": 0.3}}
    (folder / "params.yaml").write_text(json.dumps(params))
    return harness.run(["dvc", "repro", "bank"], folder)


def compare(title: str, source: Path, folder: Path) -> None:
    options = {"home": folder / "python", "report": folder / "report.html"}
    command = partial(harness.expertbank, "learn", source, "--task", "t")
    runs = {
        "The command line": partial(command, folder=folder / "command-line"),
        "Python": partial(harness.timed, partial(expertbank.learn, source, "t", **options)),
        "KFP's local runner": partial(command, "--runner", "kfp-local", folder=folder / "kfp"),
        "DVC": partial(by_dvc, source, folder / "dvc"),
    }
    harness.compare(title, runs, rounds=1)


def main(folder: Path) -> None:
    thumbnails = inputs.write_task(inputs.sites(1, 200)[0], folder / "thumbnails")
    compare("600 thumbnails", thumbnails, folder / "small")
    photographs = inputs.photographs(folder / "photographs", 100)
    compare("200 JPEGs of 12 megapixels", photographs, folder / "large")


if __name__ == "__main__":
    harness.in_folder(main)
