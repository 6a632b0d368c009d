"""Each finding of the default suite, with its outcome."""

import json
import shutil
from pathlib import Path

import files
import numpy as np
import pytest
from PIL import Image

import expertbank
from expertbank.data import synthetic
from expertbank.data.decoding import media
from expertbank.data.decoding.faults import UnreadableError
from expertbank.errors import DataError, UsageError

SMALL = "Small classes, whose accuracy and confidence will be rough"


@pytest.fixture
def task(tasks):
    return shutil.copytree(tasks["third"], Path("task"))


def found(source, **options):
    """Title -> whether it refuses, and its cases as the user reads them."""
    findings = expertbank.validate(source, **options).findings
    return {f.title: (f.refuses, list(map(str, f.cases))) for f in findings if f.title != SMALL}


def table(task, *extra, columns="path,label"):
    rows = [f"{file.relative_to(task)},{file.parent.name}" for file in sorted(task.rglob("synth*"))]
    (task / "labels.csv").write_text("\n".join([columns, *extra, *rows]))
    return task


def test_clean_data_has_no_finding_but_its_size(task):
    validation = expertbank.validate(task)
    assert [(finding.title, finding.refuses) for finding in validation.findings] == [(SMALL, False)]
    assert validation.made_splits == ["train", "val", "test"]
    assert "Splits that were made" in Path(validation.report).read_text()
    assert not Path(".expertbank").exists()


def test_every_fault_is_listed_at_once_with_its_file(task, cli):
    shutil.copy(task / "mesh/synthetic-0000.png", "outside.png")
    (task / "link.png").symlink_to("../nowhere.png")
    (task / "cut.png").write_bytes(Path("outside.png").read_bytes()[:500])
    files.noise().save(task / "unlabelled.png")
    (task / "notes.txt").write_text("text")
    names = ("gone.png", "cut.png", "notes.txt", "../outside.png", "link.png", "")
    table(task, *(f"{name},mesh" for name in names), "unlabelled.png, ")
    with pytest.raises(UnreadableError, match="truncated") as cut:
        next(media.read_file(task / "cut.png")).pixels()
    assert found(task) == {
        "Files or rows that cannot be read": (True, [
            "gone.png (row 2) is missing",
            f"cut.png (row 3) {cut.value}",
            "notes.txt (row 4) is not an image or video of any known format",
            "../outside.png (row 5) leads outside the task's folder: name the folder of the images with --images",
            "link.png (row 6) is a broken link: " + media.NOT_FETCHED,
            "row 7 has no path",
        ]),
        "Images without a label": (True, ["unlabelled.png (row 8) is in no class folder below the source, or has no label in its row"]),
    }  # fmt: skip
    for command in (["validate"], ["learn", "--task", "task"]):
        result = cli(*command, task)
        assert result.code == 2
        assert all(text in result.err for text in ("gone.png", "and 3 more", "unlabelled.png"))
        assert "link.png" in Path("expertbank-reports/task.html").read_text()
    assert not Path(".expertbank").exists()


def test_a_task_in_which_nothing_can_be_read():
    Path("labels.csv").write_text("path,label\na.png,x\nb.png,y\n")
    refusals = {
        title: len(cases) for title, (refuses, cases) in found("labels.csv").items() if refuses
    }
    assert refusals == {"Files or rows that cannot be read": 2}


def test_a_loose_image_in_class_folders(task):
    files.noise().save(task / "loose.png")
    assert found(task)["Images without a label"][1][0].startswith("loose.png")


def test_masks_under_any_name_are_pointed_out_and_many_are_refused(task):
    for count, title, refuses in (
        (1, "Images that look like masks", False),
        (50, "Many images that look like masks", True),
    ):
        for n in range(count):
            Image.fromarray(np.arange(1024).reshape(32, 32) > 100 + n).save(task / f"mesh/{n}.png")
        outcome, cases = found(task)[title]
        assert (outcome, len(cases)) == (refuses, count)


def test_scans_that_are_nearly_all_background_are_no_masks(task):
    for n, image in enumerate(files.frames("clouds", 50)):
        Image.fromarray(np.pad(image[:8, :8, 0], 14)).save(task / f"mesh/{n}.png")
    assert not [title for title in found(task) if "masks" in title]


def test_intervals_that_overlap_or_leave_the_video(task):
    for name in "abc":
        files.video(task / f"{name}.mkv", files.frames("mesh", 10, ord(name)), rate=10)
    rows = ("a.mkv,mesh,0,5", "a.mkv,rings,5,9", "b.mkv,mesh,0,10", "c.mkv,mesh,,,0.5,4")
    table(task, *rows, columns="path,label,first_frame,last_frame,start_s,end_s")
    assert found(task)["Files or rows that cannot be read"] == (True, [
        "a.mkv (row 2) overlaps row 3 at frame 5",
        "a.mkv (row 3) overlaps row 2 at frame 5",
        "b.mkv (row 4) has an interval past its last frame, 9",
        "c.mkv (row 5) has an interval past its end, at 1.00 s",
    ])  # fmt: skip


def test_two_spellings_are_one_under_the_domains_or_else_the_commonest(task, home):
    synthetic.write_task(Path("more"), ("mesh", "dots"), 40, seed=3)
    Path("more/mesh").rename(task / "Mesh")
    Path("more/dots").rename(task / "DOTS")
    for domain, dots in (("textures", "dots"), ("other", "DOTS")):
        validation = expertbank.validate(task, domain=domain)
        sizes = {label: sum(counts.values()) for label, counts in validation.counts.items()}
        assert sizes == {dots: 40, "mesh": 120, "rings": 80}
        assert sum("is read as" in line for line in validation.reading) == 1 + (dots == "dots")


def test_leading_zeros_are_refused_in_labels_and_in_patients(task):
    files.scans(task / "a.png", task / "b.png")
    findings = found(table(task, "a.png,01,007", "b.png,1.0,7", columns="path,label,patient"))
    assert findings["Labels that differ only in leading zeros"][0]
    assert findings["Patients whose ids differ only in leading zeros"][0]


def test_too_few_classes_and_images(task):
    assert found(task, classes=["mesh"]) == {
        "A single class, from which a model may learn the site and not the finding": (
            False,
            ["the task has 1"],
        )
    }
    for name, count in {"dots": 30, "checks": 15, "waves": 11}.items():
        synthetic.write_task(task, [name], count)
    refusals = {title: cases for title, (refuses, cases) in found(task).items() if refuses}
    assert list(refusals.values()) == [["'waves' has 11 outside the test split, and needs 12"]]


def test_folders_that_may_be_patients_are_not_named_in_logs():
    for patient in ("JaneRoe", "JohnDoe"):
        synthetic.write_task(
            Path("export", patient), ["mesh"], 3, seed=len(set(patient)) + ord(patient[1])
        )
    with pytest.raises(DataError, match="JaneRoe") as refusal:
        expertbank.learn("export", "t")
    assert "JaneRoe" not in refusal.value.anonymous


def test_a_patient_in_two_given_splits(task):
    for seed, name in enumerate("ab"):
        Image.fromarray(files.frames("mesh", 1, seed)[0]).save(task / f"{name}.png")
    table(task, "a.png,mesh,P1,train", "b.png,mesh,p1,test", columns="path,label,patient,split")
    assert found(task)["Patients or videos in two of the given splits"] == (True, [
        "a.png (row 2) is in train, and the same patient, P1, is in another split",
        "b.png (row 3) is in test, and the same patient, p1, is in another split",
    ])  # fmt: skip


def test_a_few_conflicting_copies_are_left_out_and_many_are_refused(task):
    Image.open(task / "mesh/synthetic-0000.png").save(task / "rings/copy.bmp")
    findings = found(task)
    assert not any(refuses for refuses, _ in findings.values())
    assert findings["Images that are there under two labels or in two splits"][1][0] == (
        "mesh/synthetic-0000.png (row 1) has the same pixels as rings/copy.bmp (rings)"
    )
    assert len(findings["Left out"][1]) == 2
    for index in range(1, 6):
        shutil.copy(task / f"mesh/synthetic-000{index}.png", task / f"rings/copy-{index}.png")
    assert found(task)["Too many images that are there under two labels or in two splits"][0]


def test_constant_images_imbalance_and_a_shifted_test_split_are_only_reported():
    synthetic.write_task(Path("task/train"), ["mesh"], 400)
    synthetic.write_task(Path("task/train"), ["rings"], 38)
    synthetic.write_task(Path("task/test"), ["mesh", "rings"], 30, seed=1)
    Image.new("RGB", (32, 32), "pink").save("task/train/mesh/blank.png")
    for file in Path("task/test/mesh").iterdir():
        Image.fromarray(np.asarray(Image.open(file)) // 2).save(file)
    findings = found("task")
    assert {title: (refuses, len(cases)) for title, (refuses, cases) in findings.items()} == {
        "Classes far smaller than the largest": (False, 1),
        "Images of one constant colour": (False, 1),
        "Classes whose test images differ from their training images": (False, 1),
    }


def test_the_user_edits_the_suite(cli, task):
    Path("suite.yaml").write_text(
        cli("suite").out.replace("min_value: 12", "min_value: 70")
        + "  - {type: expect_column_values_to_be_between, kwargs: {column: width, min_value: 64}}\n"
    )
    findings = found(task, suite="suite.yaml")
    _, cases = findings.pop("Classes with too few images to learn from")
    assert cases[0] == "'mesh' has 68 outside the test split, and needs 70"
    ((refuses, cases),) = findings.values()
    assert (refuses, len(cases)) == (True, 160)


@pytest.mark.parametrize(
    "expectation",
    [{"type": "expect_nothing", "kwargs": {}},
     {"type": "expect_column_values_to_be_null", "kwargs": {"column": "nowhere"}},
     {"type": "expect_column_values_to_be_between", "kwargs": {"column": "width", "least": 3}},
     {"type": "expect_column_values_to_be_null", "kwargs": {"column": "row"}, "meta": {"detail": "{x}"}}],
)  # fmt: skip
def test_a_mistake_in_the_suite_is_never_a_pass(task, expectation):
    Path("suite.yaml").write_text(json.dumps({"expectations": [expectation]}))
    with pytest.raises(UsageError, match="suite"):
        expertbank.validate(task, suite="suite.yaml")


def test_a_lenient_suite_still_lists_what_was_left_out(task, tiny):
    Path("suite.yaml").write_text("expectations: []")
    (task / "mesh/cut.png").write_bytes(b"")
    assert found(task, suite="suite.yaml")["Left out"][1][0].startswith("mesh/cut.png")
    synthetic.write_task(task, ["dots"], 1)
    with pytest.raises(DataError, match="training needs two patients"):
        expertbank.learn(task, "t", suite="suite.yaml", settings=tiny)


def test_labels_and_file_names_stay_text(task, tiny, cli):
    labels = ["<script>alert(1)<", "=SUM(A1) $\\frac$ {label}"]
    for old, new in zip(("mesh", "rings"), labels, strict=True):
        (task / old).rename(task / new)
    Image.new("L", (32, 32)).save(task / labels[0] / "<img src=x onerror=alert(1)>.png")
    outcome = expertbank.learn(task, "odd", settings=tiny)
    page = Path(outcome.report).read_text()
    assert "&lt;script&gt;" in page and "&lt;img src=x" in page
    assert "<script" not in page and "<img" not in page
    assert cli("status", "--json").json["classes"]["odd"] == labels
