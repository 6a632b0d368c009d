"""Default settings on real images. These check the spine; benchmarks/ holds the full figures."""

import re

import numpy as np
import pandas as pd
from tasks import stored_bytes

import expertbank


def test_oct(real_data, tmp_path):
    source = real_data / "oct"
    for task, classes in {"wet": ["CNV", "DME"], "dry": ["DRUSEN", "NORMAL"]}.items():
        assert expertbank.learn(source, task, classes=classes).verdict == "passed"
    score = expertbank.evaluate(source)
    assert score.of(images=1).accuracy >= 0.90
    assert score.of(images=5).accuracy >= 0.95
    assert score.unknown_rate <= 0.05

    table = pd.read_csv(source / "labels.csv", dtype=str)
    stored = stored_bytes(tmp_path / ".expertbank")
    text = b"\n".join(
        data for file, data in stored.items() if file.suffix != ".safetensors"
    ).decode("latin-1")
    assert not [
        path for path in table.path if path.removeprefix("images/").removesuffix(".jpeg") in text
    ]
    assert not set(table.patient[table.patient.str.len() > 5]) & set(
        re.findall(r"(?<![\w.-])\d+(?![\w.])", text)
    )


def test_part_of_pathmnist(real_data):
    with np.load(real_data / "pathmnist.npz") as whole:
        steps = {"train": 15, "val": 8, "test": 8}
        np.savez("pathmnist.npz", **{key: whole[key][:: steps[key.split("_")[0]]] for key in whole})
    for task in range(3):
        outcome = expertbank.learn(
            "pathmnist.npz", f"t{task}", classes=range(3 * task, 3 * task + 3)
        )
        assert outcome.verdict == "passed"
    assert expertbank.status().classes["t0"] == ["adipose", "background", "debris"]
    score = expertbank.evaluate("pathmnist.npz")
    assert score.of(images=1).accuracy >= 0.82
    assert score.of(images=5).accuracy >= 0.93
    scans = sorted((real_data / "oct" / "images").iterdir())[::20]
    assert all(each.unknown for each in expertbank.predict(scans))
