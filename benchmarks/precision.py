"""What int8 costs in accuracy, and whether another kind of CPU gets the same features.

A test split of a few hundred images cannot show 0.3 points. So this cross-validates by patient,
on the training and validation splits. The second part needs qemu-x86_64.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import harness
import numpy as np
import torch
from sklearn.model_selection import StratifiedGroupKFold

from expertbank.bank import images
from expertbank.bank.calibration.expert import calibrate_expert
from expertbank.bank.experts import network
from expertbank.bank.experts.expert import Expert, Sample
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.input_size import Scale
from expertbank.bank.task import Task
from expertbank.bank.trunk.trunk import Trunk
from expertbank.data.dataset import Dataset
from expertbank.data.sources.listing import Selection
from expertbank.settings import DEFAULT_TRUNK, ExpertSettings, Settings

REPEATS, FOLDS, SIZE = 4, 6, 224
ELSEWHERE = """
import numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.x64quantprecision", "1")
session = onnxruntime.InferenceSession("trunk.onnx", options)
numpy.save("features", session.run(None, {"images": numpy.load("images.npy")})[0])
"""


def cross_validated(features: torch.Tensor, targets: torch.Tensor, groups: np.ndarray) -> float:
    """Of one expert for all classes. One fold calibrates it, and the next scores it."""
    settings, accuracies = ExpertSettings(), []
    task = Task("all", tuple(map(str, targets.unique().tolist())), "", Scale(SIZE, SIZE), {})
    for seed in range(REPEATS):
        splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
        folds = [fold for _, fold in splitter.split(targets, targets, groups)]
        for val, test in zip(folds, [*folds[1:], folds[0]], strict=True):
            train = np.setdiff1d(range(len(targets)), [*val, *test])
            x, y, patients = features[train], targets[train], len(set(groups[train]))
            statistics = ClassStatistics.fit(x, y, settings.images_per_direction, patients)
            expert = Expert(task, network.fit(x, y, settings, seed), statistics)
            expert = calibrate_expert(expert, Sample(features[val], targets[val]))
            right = expert.probabilities(features[test]).argmax(dim=1) == targets[test]
            accuracies.append(float(right.double().mean()))
    return 100 * fmean(accuracies)


def main(folder: Path) -> None:
    figures = harness.Figures()
    exact, rounded = (Trunk.pretrained(DEFAULT_TRUNK, None, each) for each in ("float32", "int8"))
    source = harness.data_folder() / "oct"
    data = Dataset.ingest(str(source), Selection(), Settings(), folder / "data")
    rows = data.images[data.images.split != "test"]
    targets, groups = torch.tensor(data.targets(rows)), rows.group.to_numpy()
    features = [each.embed(data.pixels(rows), len(rows), SIZE) for each in (exact, rounded)]
    before, after = (cross_validated(each, targets, groups) for each in features)
    figures.add("OCT, float32", before)
    figures.add("OCT, int8", after, least=before - 0.3)

    sample = list(data.pixels(rows.head(4)))
    here = rounded.embed(sample, len(sample), SIZE)
    np.save(folder / "images", images.resize(sample, SIZE, "cpu").contiguous())
    (folder / "trunk.onnx").write_bytes(rounded.graph.model)
    if shutil.which("qemu-x86_64"):
        command = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", ELSEWHERE]
        subprocess.run(command, cwd=folder, check=True, stderr=subprocess.DEVNULL)
        apart = (torch.from_numpy(np.load(folder / "features.npy")) - here).abs()
        share = 100 * float((apart / features[1].std(dim=0).clamp(min=1e-3)).mean())
        figures.add("With AVX2 alone: a feature's change, in % of its deviation", share)
    figures.show()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
