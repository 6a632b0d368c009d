"""`predict --csv` and `--by-patient`, and `suggest`."""

import shutil
from os.path import abspath
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import expertbank
from expertbank.errors import UsageError
from expertbank.reports import tables
from expertbank.results.files import FilePrediction, Patient
from expertbank.results.patients import Patients


def read(file):
    return pd.read_csv(file, encoding="utf-8-sig", dtype=str, keep_default_na=False)


@pytest.fixture
def table(tasks):
    """A table of 30 unlabelled images of 6 patients, with a column of its own."""
    files = sorted(shutil.copytree(tasks["new"] / "first", Path("scans")).rglob("*.png"))
    rows = [(file.relative_to("scans"), f"P{i // 5}", "=Zürich") for i, file in enumerate(files)]
    pd.DataFrame(rows, columns=["path", "patient", "site"]).to_csv("scans/list.csv", index=False)
    return "scans/list.csv"


def test_a_corrected_spreadsheet_is_a_label_table_and_is_not_overwritten(home, cli, table):
    lines = cli("predict", table, "--csv", "out.csv", "--json").lines
    sheet = read("out.csv")
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert sheet[["path", "patient"]].values.tolist() == [
        [abspath(e["path"]), e["patient"]] for e in lines
    ]
    assert set(sheet.site) == {"'=Zürich"}
    expected = [line["probabilities"]["dots"] for line in lines]
    assert sheet["p(dots)"].astype(float).tolist() == pytest.approx(expected, abs=1.01e-4)

    sheet.assign(label=["old"] * 20 + ["new"] * 10).to_csv("out.csv", index=False)
    corrected, validation = Path("out.csv").read_bytes(), expertbank.validate("out.csv")
    assert {name: sum(n.values()) for name, n in validation.counts.items()} == {
        "new": 10,
        "old": 20,
    }
    assert validation.groups == 6
    assert [cli("predict", table, "--csv", file).code for file in ("out.csv", table)] == [2, 2]
    assert Path("out.csv").read_bytes() == corrected


def test_a_run_that_breaks_off_leaves_the_earlier_spreadsheet(home, table):
    result = expertbank.predict(table, csv="out.csv")
    assert result.summary.referred == sum(each.refer for each in result)
    assert result.summary.classes["textures"]["dots"] == sum(e.label == "dots" for e in result)
    before = Path("out.csv").read_bytes()

    def stop(predictions):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        expertbank.predict(table, csv="out.csv", model=1, on_file=stop)
    assert Path("out.csv").read_bytes() == before and not list(Path().glob(".out.csv*"))


def test_patients_come_from_the_table_or_else_from_the_folders(home, cli, table):
    lines = cli("predict", table, "--by-patient", "--csv", "patients.csv", "--json").lines
    assert [(e["patient"], e["images"]) for e in lines] == [(f"P{i}", 5) for i in range(6)]
    assert read("patients.csv").label.tolist() == [line["label"] for line in lines]
    assert cli("validate", "patients.csv").code == 2

    for folder in (
        "sites/a/patient1/left",
        "sites/a/patient1/right",
        "sites/b/patient1",
        "sites/x",
    ):
        shutil.copytree("scans/dots", folder)
    Path("sites/x/broken.png").write_bytes(Path("scans/dots/synthetic-0000.png").read_bytes()[:900])
    rows = expertbank.predict("sites", by_patient=True).patients
    expected = [("sites/a/patient1", 20, 0), ("sites/b/patient1", 10, 0), ("x", 10, 1)]
    assert [(e.patient, e.images, e.unreadable) for e in rows] == expected and rows[2].refer
    assert cli("predict", "sites/a/patient1", "--by-patient").out.count("patient1") == 1


@pytest.mark.parametrize(
    ("columns", "label"),
    [
        ({"label": "mine"}, "mine"),
        ({"label": "mine", "first_frame": 0, "last_frame": 9}, "dots"),
        ({"male": 1, "female": 0, "category": "urgent"}, "dots"),
    ],
)
def test_only_a_plain_label_of_the_whole_file_takes_the_predictions_place(
    home, tasks, columns, label
):
    image = tasks["first"] / "dots/synthetic-0000.png"
    pd.DataFrame([{"path": image} | columns]).to_csv("in.csv", index=False)
    expertbank.predict("in.csv", csv="out.csv")
    (row,) = read("out.csv").to_dict("records")
    assert (row["label"], row["predicted"]) == (label, "dots")
    assert all(row.get(f"table_{name}", row[name]) == str(cell) for name, cell in columns.items())


@pytest.mark.parametrize(
    "edit",
    [("P1", "P2"), ("'=a,0.5,", "b,0.5,"), ("checksum", "checksum,note"), ("\nP0", "\n\nP0")],
)
def test_any_edit_keeps_a_spreadsheet_from_being_replaced(edit):
    for _ in range(2):
        with tables.writing_with_checksums(file := Path("x.csv"), ["a", "b", "c", "d"]) as write:
            write(["P0", "=a", 0.5, None])
            write(["P1", "two\nlines", 1, "ü"])
    file.write_bytes(file.read_bytes().decode().replace(*edit).encode())
    with pytest.raises(UsageError):
        tables.require_unedited(file)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["Normal"] * 9 + ["cnv"], "cnv"),
        (["cnv", "dme", "dme", "Normal"], "dme | cnv"),
        (["nv"] * 9 + ["mel"], "nv | mel"),
        (["Normal", None], "Normal"),
        ([None], None),
    ],
)
def test_no_finding_is_outvoted(labels, expected):
    patients = Patients()
    for label in labels:
        nearest, unknown = label or "cnv", label is None
        answer = label, nearest, "task", 0.9, unknown, "eyes", {nearest: 0.9}, 0.5, [], unknown
        patients.add(Patient("P1"), [FilePrediction("x.png", *answer, version=1)])
    (row,) = patients.rows(1)
    assert (row.label, row.images, row.refer) == (expected, len(labels), None in labels)


def test_suggest_takes_in_novel_images_and_passes_over_copies(home, cli, tasks):
    pool = shutil.copytree(tasks["new"], Path("pool"))
    noise = np.random.default_rng(0).integers(0, 2, (32, 32), np.uint8) * 255
    for copy in range(8):
        Image.fromarray(noise).save(pool / f"noise-{copy}.png")
    lines = cli("suggest", pool, "--count", 5, "--csv", "next.csv", "--json").lines
    assert read("next.csv").path.tolist() == [abspath(line["path"]) for line in lines]
    assert len({Path(line["path"]).read_bytes() for line in lines}) == 5
    assert sum("noise" in Path(line["path"]).name for line in lines) == 1
    assert cli("suggest", pool, "--count", 0).code == 2


def test_rows_by_patient_say_when_folders_stand_for_patients_or_nothing_was_read(home, cli, tasks):
    assert "for 10 of the files" in cli("predict", tasks["new"] / "first/dots", "--by-patient").err
    Path("cut.png").write_bytes(b"")
    result = cli("predict", "cut.png", "--by-patient", "--csv", "patients.csv")
    assert result.code == 2 and "patients.csv" not in result.out


def test_a_folders_own_table_names_the_patients_and_hides_no_file(home, tasks):
    folder = shutil.copytree(tasks["new"] / "first/dots", Path("cohort"))
    files = sorted(file.name for file in folder.iterdir())
    rows = [f"{file},P{number // 2},north" for number, file in enumerate(files[:4])]
    (folder / "labels.csv").write_text("\n".join(["path,patient,site", *rows, "gone.png,P9,south"]))
    found = expertbank.predict(folder, csv="out.csv")
    assert [each.patient for each in found] == ["P0", "P0", "P1", "P1", *[None] * 6]
    assert pd.read_csv("out.csv").site.count() == 4
    assert not found.unreadable and not found.passed_over
    assert not any(each.patient for each in expertbank.predict(folder, table="none"))
