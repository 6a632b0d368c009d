"""The suite: six sets of real scans, and their test images as other scanners might give them."""

import csv
import shutil
from dataclasses import dataclass
from pathlib import Path

import harness
from PIL import Image
from scanners import CHANGES

TASKS = {
    "skin": ["nv,mel", "bcc,akiec", "bkl,df,vasc"],
    "chest": ["normal,pneumonia_bacteria,pneumonia_virus"],
    "breast": ["benign,malignant,normal"],
    "malaria": ["parasitized,uninfected"],
    "lung-histology": ["lung_aca,lung_n,lung_scc"],
    "oct": ["cnv,dme", "drusen,normal"],
}
CLEAN = "clean"
CHANGES_PER_IMAGE = 3
FOLDER = Path(__file__).resolve().parent.parent / "build" / "suite"


@dataclass(frozen=True)
class Scan:
    path: Path
    label: str
    patient: str
    """The image's own path, if its set names no patients."""
    split: str
    change: str = CLEAN


def scans(name: str) -> list[Scan]:
    """Return a set's images. Labels are in lower case, as one bank has one spelling of "normal"."""
    folder = harness.data_folder() / name
    with open(folder / "labels.csv", newline="") as file:
        return [
            Scan(folder / r["path"], r["label"].lower(), r["patient"] or r["path"], r["split"])
            for r in csv.DictReader(file)
        ]


def test_scans(name: str) -> list[Scan]:
    """Return a set's test images, and each of them under three of the changes, taken in turn."""
    clean = sorted((s for s in scans(name) if s.split == "test"), key=lambda scan: scan.label)
    kinds, changed = list(CHANGES), []
    stride = len(kinds) // CHANGES_PER_IMAGE
    for index, scan in enumerate(clean):
        for kind in kinds[index % stride :: stride]:
            file = FOLDER / name / kind / f"{scan.path.stem}.png"
            if not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                CHANGES[kind](Image.open(scan.path)).save(file, compress_level=1)
            changed.append(Scan(file, scan.label, scan.patient, "test", kind))
    return clean + changed


def source(name: str, folder: Path) -> Path:
    """Copy a set into `folder`, with its labels in lower case, and return its table."""
    original = harness.data_folder() / name
    shutil.copytree(original, folder / name, copy_function=shutil.copyfile, dirs_exist_ok=True)
    with open(table := folder / name / "labels.csv", "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "patient", "split"])
        writer.writerows(
            (s.path.relative_to(original), s.label, s.patient, s.split) for s in scans(name)
        )
    return table
