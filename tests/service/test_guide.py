"""Runs every command of the guide on real scans, and compares what it prints with the guide."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import servers
from forks import until
from PIL import Image

GUIDE = Path(__file__).parents[2] / "docs" / "guide.md"
BLOCK = re.compile(r"^```console\n(.*?)^```", re.DOTALL | re.MULTILINE)
PORT = "5001"


def steps():
    """Return each command, which follows a `$`, with the lines that the guide shows after it."""
    typed = "".join(BLOCK.findall(GUIDE.read_text())).replace("\\\n", "")
    return [each.partition("\n")[::2] for each in re.split(r"^\$ ", typed, flags=re.MULTILINE)[1:]]


def without_figures(line):
    """Figures differ a little between CPUs, and the width of a table's columns with them."""
    return " ".join(re.sub(r"-{2,}|-?\d[\d.,]*(e-\d+)?", "#", line).split())


def write_scans(real_data):
    """Deal the scans into the guide's folders. No patient is in two of them."""
    dealt = set()

    def deal(folder, source, split, per_class, *classes):
        Path(folder).mkdir()
        with open(real_data / source / "labels.csv") as file:
            rows = [row for row in csv.DictReader(file) if row["split"] == split]
        rows = [row for row in rows if (source, row["patient"] or row["path"]) not in dealt]
        own = [row for c in classes for row in [r for r in rows if r["label"] == c][:per_class]]
        dealt.update((source, row["patient"] or row["path"]) for row in own)
        for row in own:
            shutil.copyfile(real_data / source / row["path"], Path(folder, row["path"]))
        lines = ["path,label,patient", *("{path},{label},{patient}".format(**row) for row in own)]
        Path(folder, "labels.csv").write_text("\n".join(lines))

    chest = "normal", "pneumonia_bacteria", "pneumonia_virus"
    deal("january", "chest", "train", 80, *chest[:2])
    deal("march", "chest", "train", 60, *chest[:2])
    deal("may", "chest", "train", 100, chest[2])
    deal("ultrasound", "breast", "train", 40, "benign", "malignant", "normal")
    deal("cohort", "chest", "test", 70, *chest)
    deal("today", "chest", "val", 2, *chest[:2])
    deal("new-scanner", "chest", "test", 20, *chest)
    for folder in ("today", "new-scanner"):
        Path(folder, "labels.csv").unlink()
    for file in Path("new-scanner").iterdir():
        Image.open(file).point(lambda level: 0.8 * 255 * (level / 255) ** 1.5).save(file)


def run_guide():
    """Yield each command with the output that the guide shows, and with its real output."""
    port, running = str(servers.free_port()), []
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"shell": True, "env": os.environ | {"PATH": path, "EXPERTBANK_USER": "radiology"}}
    try:
        for command, shown in steps():
            typed = command.replace(PORT, port)
            if typed.endswith("&"):
                running.append(subprocess.Popen(f"exec {typed.removesuffix('&')}", **options))
                until(lambda: servers.status(f"http://{servers.HOST}:{port}/ping") == 200)
                continue
            done = subprocess.run(
                typed, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False, **options
            )
            assert done.returncode == 0, f"{command}\n{done.stdout.decode()}"
            yield command, shown, done.stdout.decode().replace(f"{Path.cwd()}/", "")
    finally:
        for process in running:
            process.terminate()
            process.wait()


@pytest.mark.long
def test_the_guides_commands_print_what_it_shows(real_data):
    write_scans(real_data)
    ran = list(run_guide())
    assert len(ran) >= 15
    for command, shown, printed in ran:
        lines = map(without_figures, printed.splitlines())
        for line in filter(None, shown.replace("...\n", "").splitlines()):
            assert without_figures(line) in lines, f"{command}\n{line}\n\n{printed}"
