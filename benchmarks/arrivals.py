"""A bank to which scans arrive a task at a time, and the suite's test images to score it on."""

import csv
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import harness
import numpy as np
import suite_data
import torch
from suite import TestSet
from suite_data import Scan

import expertbank
from expertbank.api.learn import Outcome
from expertbank.bank.bank import Bank
from expertbank.bank.prediction import Prediction, predict
from expertbank.bank.trunk.trunk import Trunk
from expertbank.errors import DataError
from expertbank.registry.references import load_model
from expertbank.settings import SCAN_TRUNK, DataSettings, Settings

FEWEST_IMAGES = 12  # The default suite refuses a smaller class.
VERDICTS: Counter[str] = Counter()
"""How the gate judged the honest tasks, and how their domains were found."""


class GrowingBank:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.home = self.folder / "home"
        self.settings = Settings(seed, data=DataSettings(test_share=0))
        self._kinds: dict[str, str] = {}

    def offer(self, task: str, scans: Sequence[Scan], domain: str | None = None) -> Outcome:
        """Learn from a copy of the scans, less any class that is too small, and then delete it."""
        sizes, source = Counter(scan.label for scan in scans), self.folder / "source"
        source.mkdir()
        with open(source / "labels.csv", "w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["path", "label", "patient", "split"])
            for row, scan in enumerate(s for s in scans if sizes[s.label] >= FEWEST_IMAGES):
                copy = Path(shutil.copyfile(scan.path, source / f"{row}{scan.path.suffix}"))
                writer.writerow([copy.name, scan.label, scan.patient, scan.split])
        options = {
            "settings": self.settings,
            "home": self.home,
            "report": self.folder / "report.html",
        }
        try:
            return expertbank.learn(source, task, domain=domain, **options)
        finally:
            shutil.rmtree(source)

    def learn(self, task: str, scans: Sequence[Scan], kind: str) -> Outcome:
        """Learn an honest task of the set `kind`. Its domain is named only if that is asked for."""
        domain = self._kinds.setdefault(kind, task)
        try:
            outcome = self.offer(task, scans)
            found = "found" if outcome.domains[task] == domain else "wrong"
        except DataError as error:
            if "--domain" not in str(error):
                raise
            outcome, found = self.offer(task, scans, domain), "asked for"
        VERDICTS.update([f"domain {found}", outcome.verdict])
        if (found, outcome.verdict) != ("found", "passed"):
            print(f"{task}: domain {found}, {outcome.verdict}", *outcome.reasons, flush=True)
        if outcome.verdict != "passed":
            expertbank.promote(outcome.version, force=True, reason="It is honest.", home=self.home)
        return outcome

    def champion(self) -> Bank:
        with tempfile.TemporaryDirectory() as scratch:
            return load_model("champion", "expertbank", self.home, Path(scratch)).bank


class CleanTestSet(TestSet):
    """One set's clean test images, as features."""

    def __init__(self, name: str) -> None:
        super().__init__(name, [s for s in suite_data.scans(name) if s.split == "test"])
        self.features = _trunk().embed(self.images(), len(self.scans), 224)

    def answers(self, bank: Bank, continuum: int = 1) -> list[Prediction]:
        order = torch.randperm(len(self.scans), generator=torch.Generator().manual_seed(0))
        continua = (order // continuum).tolist() if continuum > 1 else ()
        return predict(bank, features=self.features, continua=continua).by_image(bank)

    def score(self, bank: Bank, continuum: int = 1) -> np.ndarray:
        """Return the balanced accuracy, and then that on each resample of patients."""
        labels = np.array([each.label for each in self.answers(bank, continuum)])
        return self.accuracy(labels == self.truth, self.clean)


def learnable(name: str, classes: str | None = None) -> list[Scan]:
    """Return a set's scans outside its test split, of all classes or of those named."""
    scans = (scan for scan in suite_data.scans(name) if scan.split != "test")
    return [scan for scan in scans if classes is None or scan.label in classes.split(",")]


def by_patient(scans: Sequence[Scan], shares: Sequence[float], seed: int) -> list[list[Scan]]:
    """Deal whole patients at random into batches of about these shares."""
    patients = sorted({scan.patient for scan in scans})
    np.random.default_rng([seed, zlib.crc32(repr(shares).encode())]).shuffle(patients)
    ends = np.round(np.cumsum(shares)[:-1] * len(patients)).astype(int)
    return [[s for s in scans if s.patient in part] for part in map(set, np.split(patients, ends))]


def pathmnist() -> dict[str, np.ndarray]:
    with np.load(harness.data_folder() / "pathmnist.npz") as whole:
        return dict(whole)


@cache
def _trunk() -> Trunk:
    return Trunk.pretrained(SCAN_TRUNK, precision="int8")
