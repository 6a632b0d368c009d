"""Real images on the default trunks, with fewer views. These check the spine; benchmarks/ holds the full figures."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tasks import stored_bytes, third_of_oct

import expertbank
from expertbank.settings import ExpertSettings, Settings, ViewSettings


def test_oct(real_data, tmp_path):
    source, settings = (
        third_of_oct(real_data, Path("oct")),
        Settings(views=ViewSettings(per_task=120)),
    )
    for task, classes in {"wet": ["CNV", "DME"], "dry": ["DRUSEN", "NORMAL"]}.items():
        assert (
            expertbank.learn(source, task, classes=classes, settings=settings).verdict == "passed"
        )
    assert expertbank.status().domains == {"wet": "wet", "dry": "wet"}
    score = expertbank.evaluate(source)
    assert score.of(images=1).accuracy >= 0.90
    assert score.of(images=5).accuracy >= 0.95
    assert score.unknown_rate <= 0.05

    table = pd.read_csv(source / "labels.csv", dtype=str)
    tested = table[table.split == "test"][::2]
    Path("darker").mkdir()
    for number, path in enumerate(tested.path):
        darker = (
            Image.open(source / path)
            .convert("L")
            .point([round(204 * (level / 255) ** 1.5) for level in range(256)])
        )
        darker.save(f"darker/{number:03}.png")
    assert np.mean([each.label for each in expertbank.predict("darker")] == tested.label) >= 0.88

    stored = stored_bytes(tmp_path / ".expertbank")
    text = b"\n".join(
        data for file, data in stored.items() if file.suffix not in (".safetensors", ".onnx")
    ).decode("latin-1")
    assert not [
        path for path in table.path if path.removeprefix("images/").removesuffix(".jpeg") in text
    ]
    assert not set(table.patient[table.patient.str.len() > 5]) & set(
        re.findall(r"(?<![\w.-])\d+(?![\w.])", text)
    )


@pytest.mark.long
def test_part_of_pathmnist(real_data):
    with np.load(real_data / "pathmnist.npz") as whole:
        steps = {"train": 25, "val": 16, "test": 16}
        np.savez("pathmnist.npz", **{key: whole[key][:: steps[key.split("_")[0]]] for key in whole})
    settings = Settings(views=ViewSettings(per_task=150), expert=ExpertSettings(folds=3))
    for task in range(3):
        classes = range(3 * task, 3 * task + 3)
        outcome = expertbank.learn("pathmnist.npz", f"t{task}", classes=classes, settings=settings)
        assert outcome.verdict == "passed"
    assert expertbank.status().classes["t0"] == ["adipose", "background", "debris"]
    assert set(expertbank.status().domains.values()) == {"t0"}
    score = expertbank.evaluate("pathmnist.npz")
    assert score.of("noise-region", 5).task_accuracy >= score.of("density", 5).task_accuracy - 0.03
    assert score.of(images=1).accuracy >= 0.82
    assert score.of(images=5).accuracy >= 0.93
    scans = sorted((real_data / "oct" / "images").iterdir())[::20]
    assert all(each.unknown for each in expertbank.predict(scans))
