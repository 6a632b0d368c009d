"""`explain`, `audit` and `drift`, and their pages."""

import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tasks import stored_bytes

import expertbank
from expertbank.data import synthetic

LEARNED = ("stripes", "dots", "clouds", "checks", "spokes")


def private_page(file):
    assert stat.S_IMODE(Path(file).stat().st_mode) == 0o600
    text = Path(file).read_text()
    assert "<script" not in text and "http" not in text.split("base64")[0]
    return text


def test_the_heat_lies_on_the_pattern_and_an_odd_image_is_described(home, cli):
    random, folder = np.random.default_rng(0), Path("<script>")
    folder.mkdir()
    for side, flat in (("left", np.s_[:, 16:]), ("right", np.s_[:, :16])):
        image = synthetic.image("checks", random)
        image[flat] = image.mean(axis=(0, 1))
        Image.fromarray(image).save(folder / f"{side}.png")
    Image.fromarray(synthetic.image("dots", random) // 6).save(folder / "under-exposed.png")

    left, right, dark = cli("explain", folder, "--json", "--report", "page.html").lines
    for line, half in ((left, 0), (right, 1)):
        assert np.abs(line["heat"]).reshape(14, 2, 7).sum(axis=(0, 2)).argmax() == half
    assert dark["unknown"] and "darker" in dark["odd"]
    assert [e["nearest"] for e in (left, right, dark)] == [
        e.nearest for e in expertbank.predict(folder)
    ]
    assert private_page("page.html").count("data:image/png") == 3


def test_audit_finds_moved_files_and_writes_a_page_only_when_asked(home, cli, tasks):
    source = shutil.copytree(tasks["first"], Path("source"))
    for index, file in enumerate(sorted((source / "dots").iterdir())[:5]):
        file.rename(source / "clouds" / f"moved-{index}.png")
    shutil.copy(source / "stripes/synthetic-0000.png", source / "clouds/moved-copy.png")
    before = stored_bytes(source)
    lines = cli("audit", source, "--json").lines
    assert len(lines) == 241 and all("moved" in line["path"] for line in lines[:6])
    assert sorted(line["suggested"] for line in lines[:6]) == ["dots"] * 5 + ["stripes"]
    assert stored_bytes(source) == before and not list(Path().glob("expertbank-reports/*"))

    assert lines[0]["path"] in cli("audit", source, "--report", "page.html").out
    assert lines[0]["path"] in private_page("page.html")


@pytest.mark.parametrize(
    ("patterns", "gain", "kinds"),
    [(LEARNED, 1, []), (LEARNED[:1] * 5, 1, []), (LEARNED, 0.8, ["brightness"])],
)
def test_drift_sees_a_darker_scanner_and_allows_another_mix(home, cli, patterns, gain, kinds):
    images = 60 // len(set(patterns))
    folder = synthetic.write_task(Path("new"), patterns, images, seed=5, gain=gain)
    result = cli("drift", folder, "--check", "--json")
    assert (result.code, result.json["drifted"]) == (4 * bool(kinds), bool(kinds))
    assert [reason["kind"] for reason in result.json["reasons"]][:1] == kinds
    assert kinds or result.json["domains"][0]["mix_has_changed"] == (len(set(patterns)) == 1)
    assert ("darker" in private_page(result.json["report"])) == bool(kinds)
    if kinds:
        assert cli("drift", folder).code == 0 and "darker" in cli("predict", folder).out


def test_drift_names_a_cluster_of_an_unlearned_class(home):
    synthetic.write_task(Path("new"), LEARNED, 16, seed=5)
    synthetic.write_task(Path("new"), ["rings"], 25)
    assert [reason.kind for reason in expertbank.drift("new").reasons] == ["new class"]


def test_too_few_images_are_not_passed_as_free_of_drift(home, cli, tasks):
    assert cli("drift", tasks["new"] / "first" / "dots").code == 2


def test_the_data_report_is_private_and_never_replaces_another_kind_of_file(cli, tasks):
    Path("labels.csv").write_text("path,label")
    assert cli("validate", tasks["first"], "--report", "labels.csv").code == 2
    assert Path("labels.csv").read_text() == "path,label"
    assert "stripes" in private_page(expertbank.validate(tasks["first"]).report)
