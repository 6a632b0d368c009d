"""Which folders and tables give a source's labels, splits and patients, and where its files are."""

import shutil
from itertools import product
from pathlib import Path

import files
import pytest

from expertbank.data.layouts.listing import Selection
from expertbank.data.source import Source
from expertbank.data.sources.choices import Layout
from expertbank.errors import DataError

CLASSES, PATIENTS = ("benign", "malignant"), ("patient01", "patient02", "patient03")


def tree(*levels, names=("a.png",)):
    for parts in product(*levels, names):
        Path("task", *parts).parent.mkdir(parents=True, exist_ok=True)
        Path("task", *parts).touch()


def listed(source="task", classes=(), **layout):
    return Source.fetch(source, Path(".scratch"), Layout(**layout)).labelled(Selection(classes))


def found(field, **options):
    return {getattr(each, field) for item in listed(**options).items for each in item.annotations}


@pytest.mark.parametrize(
    ("levels", "splits", "cases"),
    [
        ([["training_set", "Test Set"], CLASSES], {"train", "test"}, 0),
        ([["chest"], ["chest"], ["train", "val"], ["images"], CLASSES], {"train", "val"}, 0),
        ([CLASSES, ["train", "test"]], {"train", "test"}, 0),
        ([["ISIC_2019_Training_Input", "ISIC_2019_Test_Input"], CLASSES], {"train", "test"}, 0),
        ([["wrapper"], CLASSES], {""}, 0),
        ([CLASSES, PATIENTS], {""}, 3),
        ([CLASSES, PATIENTS, ["study1", "study2"]], {""}, 3),
        ([PATIENTS, CLASSES], {""}, 3),
        ([["10253", "10254", "8863"], CLASSES], {""}, 3),
        ([["fold_0", "fold_1"], CLASSES], {""}, 2),
        ([["site_A", "site_B"], CLASSES], {""}, 0),
        ([CLASSES, ["left", "right"]], {""}, 0),
        ([CLASSES, ["2021", "2022"]], {""}, 0),
        ([CLASSES, ["256px", "512px"]], {""}, 0),
        ([CLASSES, ["40X", "100X"]], {""}, 0),
        ([CLASSES, list(map(str, range(12)))], {""}, 24),
    ],
)
def test_levels_of_folders(levels, splits, cases):
    tree(*levels)
    assert (found("label"), found("split")) == (set(CLASSES), splits)
    assert len(found("case") - {""}) == cases


@pytest.mark.parametrize(
    "classes",
    [
        ("test negative", "test positive"),
        ("valid", "invalid"),
        ("mask", "no_mask"),
        ("0", "1"),
        ("pT1", "pT2"),
        ("p16_positive", "p16_negative"),
        ("normal_scans", "anterior_seg"),
        ("dev_dysplasia", "normal", "stress_test"),
        ("left", "right"),
        ("C500", "C501"),
    ],
)
def test_classes_with_names_that_could_mean_something_else(classes):
    tree(classes)
    assert found("label") == set(classes)


def test_a_few_folders_are_cases_if_each_has_a_number_of_its_own():
    tree(["benign/S1", "benign/S2", "malignant/S3", "malignant/S4"])
    assert len(found("case")) == 4


def test_a_splits_folder_within_itself():
    tree(["seg_train/seg_train", "seg_test/seg_test"], CLASSES)
    assert (found("label"), found("split")) == (set(CLASSES), {"train", "test"})


def test_one_class_of_several_patients_is_no_wrapper():
    tree(["benign"], PATIENTS)
    assert (found("label"), found("case")) == ({"benign"}, set(PATIENTS))


@pytest.mark.parametrize(
    "folders",
    [
        ["site1/benign", "site2/malignant"],
        ["10012/benign", "10013/malignant"],
        ["10012/OD", "10013/OS"],
        ["benign", "malignant", "Ulm/benign", "Ulm/malignant"],
    ],
)
def test_sites_and_ids_are_not_taken_for_the_classes(folders):
    tree(folders)
    with pytest.raises(DataError, match="could each be the classes"):
        listed()


def test_two_levels_that_could_be_the_classes_are_refused_until_the_user_chooses():
    names = ("Jane Roe", "John Doe")
    tree(names, CLASSES)
    with pytest.raises(DataError, match=r"Jane Roe.*benign.*--classes") as refusal:
        listed()
    assert "Roe" not in refusal.value.anonymous
    assert (found("label", classes=CLASSES), found("label", classes=names)) == (
        set(CLASSES),
        set(names),
    )


@pytest.mark.parametrize(
    ("images", "masks"),
    [(["x/a (1).png"], ["x/a (1)_mask.png", "x/a (1)_mask_1.png"]), (["x/images/a.png"], ["x/masks/a.png"]),
     (["x/a_image.png"], ["x/a_segmentation.png"]), (["images/x/a.png"], ["ground_truth/x/a.png"]),
     (["x/Case_7_flair.nii.gz"], ["x/Case_7_seg.nii.gz"]), (["x/img/a.png"], ["x/mask/a.png"]), (["x/with_mask_1.png"], [])],
)  # fmt: skip
def test_masks_are_passed_over_and_listed(images, masks):
    tree(names=[*images, *masks, images[0].replace("x/", "y/")])
    listing = listed()
    assert sorted(listing.account.passed_over) == sorted(masks)
    assert found("label") == {"x", "y"}


def test_a_table_beside_folders_is_used_or_refused():
    tree(["site1", "site2"])
    Path("task/metadata.jsonl").write_text(
        '{"file_name": "site1/a.png", "label": 0}\n{"file_name": "site2/a.png", "label": 1}\n'
    )
    assert found("label") == {"0", "1"}
    Path("task/ages.csv").write_text("who,age\nP1,60\n")
    with pytest.raises(DataError, match=r"ages.csv, metadata.jsonl.*--table"):
        listed()
    assert found("label", table="metadata.jsonl") == {"0", "1"}
    Path("task/metadata.jsonl").unlink()
    with pytest.raises(DataError, match=r"'who', 'age'.*--table none"):
        listed()
    Path("task/task.yaml").write_text("table: none")
    assert found("label") == {"site1", "site2"}


def test_a_list_of_the_images_in_another_format_is_not_passed_over():
    tree(CLASSES, names=(names := [f"{n}.png" for n in range(10)]))
    Path("task/md5sums.txt").write_text("\n".join(names))
    assert found("label") > set(CLASSES)
    Path("task/train.txt").write_text("\n".join(f"benign/{name} 3" for name in names))
    with pytest.raises(DataError, match=r"train\.txt"):
        listed()


@pytest.mark.parametrize("has_table", [False, True])
def test_lists_of_files_give_the_splits(has_table):
    tree(CLASSES, names=(names := [f"{n}.png" for n in range(10)]))
    Path("task/test_list.txt").write_text("\n".join(f"benign/{name}" for name in names))
    if has_table:
        Path("task/labels.csv").write_text("path,label\nbenign/0.png,x\nmalignant/0.png,y")
    splits = {(item.name.split("/")[0], item.annotations[0].split) for item in listed().items}
    assert splits == {("benign", "test"), ("malignant", "")}
    assert found("split", columns={"split": ""}) == {""}


@pytest.mark.parametrize(
    ("lines", "fault"),
    [("benign/0.jpg", "line 1"), ("0.png", "line 1"), ("P1\nP2\nP3\nP4\nP5", "none of the images")],
)
def test_a_list_that_does_not_plainly_name_its_images_is_refused(lines, fault):
    tree(CLASSES, names=["0.png"])
    Path("task/sets/main").mkdir(parents=True)
    Path("task/sets/main/test.txt").write_text(lines)
    with pytest.raises(DataError, match=fault):
        listed()


def test_a_list_beside_an_archives_top_folder_counts():
    tree(["data"], CLASSES)
    Path("task/test.txt").write_text("data/benign/a.png")
    Path("task/train_val_list.txt").write_text("data/malignant/a.png")
    assert found("split", source=shutil.make_archive("packed", "zip", "task")) == {"test", ""}


def test_folders_give_the_splits_and_patients_that_a_table_does_not():
    tree(names=(names := ["train/patient1/a.png", "test/patient2/a.png"]))
    Path("task/metadata.csv").write_text("file_name,label\n" + "".join(f"{n},x\n" for n in names))
    assert (found("split"), found("case")) == ({"train", "test"}, {"patient1", "patient2"})
    assert found("split", columns={"split": ""}) == {""}


def test_a_task_file_below_the_top_is_not_passed_over():
    tree(["wrapper"], CLASSES)
    Path("task/wrapper/task.yaml").write_text("classes: [benign]")
    with pytest.raises(DataError, match="only at the top"):
        listed()


def test_a_table_in_each_splits_folder():
    tree(["train", "valid"])
    for split, ones in (("train", "1, 0"), ("valid", "0, 1")):
        Path("task", split, "_classes.csv").write_text(f"filename, x, y\na.png, {ones}\n")
    rows = [(i.name, i.annotations[0].label, i.annotations[0].split) for i in listed().items]
    assert rows == [("train/a.png", "x", "train"), ("valid/a.png", "y", "val")]


def located(*cells, **layout):
    Path("task/labels.csv").write_text("path,label\n" + "".join(f"{cell},x\n" for cell in cells))
    table = files.ingest("task/labels.csv", **layout).table
    return list(table.file.where(table.fault == "", table.fault))


@pytest.mark.parametrize(
    "cell",
    ["007", "7", "7.0", "007.png", "PART 1/007.png", "export/part 1/007.PNG", "C:\\scans\\part 1\\007.png",
     "https://pacs.example/7/007.png?signature=a/b", "/data/upload/3/0a1b2c3d-007.png", "/data/local-files/?d=part%201/007.png"],
)  # fmt: skip
def test_an_id_or_another_computers_path_finds_its_one_file(cell):
    files.scans("task/part 1/007.PNG", "task/masks/007.png", "task/part 1/070.png")
    assert located(cell) == ["part 1/007.PNG"]


def test_a_cell_never_gets_another_images_file():
    files.scans("task/one/a.png", "task/two/a.png", "task/one/b.png", "task/masks/c.png")
    assert located("c")[0].startswith("is missing")
    assert located("a") == [
        "could be one/a.png or two/a.png: name the folder of the images with --images"
    ]
    assert located("a", images="two") == located("a", images="task/two") == ["a.png"]
    assert (
        located("two/b.png")
        == located("b.jpg")
        == ["is missing, though one/b.png is there (see --images)"]
    )
    assert "--images" in located("/elsewhere/two/b.png")[0]
    assert all("several different" in each for each in located("x/b.png", "y/b.png", images="one"))


def test_repeated_rows_count_once_and_other_columns_are_kept():
    files.scans("task/a.png", "task/b.png", "task/c.png")
    Path("task/labels.csv").write_text("path,label,site\na.png,x,Ulm\na,X,Ulm\nb.png,y,Bonn\n")
    dataset = files.ingest("task")
    assert dict(zip(dataset.images.file, dataset.attributes.site, strict=True)) == {
        "a.png": "Ulm",
        "b.png": "Bonn",
    }
    assert len(dataset.table) == 2 and list(dataset.origin.account.passed_over) == ["c.png"]


def test_task_yaml_works_within_an_archive():
    files.scans("task/scans/a.png", "task/old/a.png")
    Path("task/t.csv").write_text("Bild,Befund\na,x\n")
    Path("task/task.yaml").write_text("images: scans\ncolumns: {path: Bild, label: Befund}")
    assert files.ingest(shutil.make_archive("packed", "zip", ".", "task")).classes == ("x",)


@pytest.mark.parametrize(
    ("tags", "folder", "groups"),
    [(lambda n: {"StudyInstanceUID": f"1.2.{n // 2}"}, lambda n: "", 4),
     (lambda n: {"StudyInstanceUID": "1.2.3"}, lambda n: "", 8),
     (lambda n: {"PatientID": "ANON"}, lambda n: f"patient{n // 2}", 4),
     (lambda n: {"PatientID": f"P{n // 4}"}, lambda n: f"study{n // 2}", 2)],
)  # fmt: skip
def test_dicom_identifiers_and_folders_group_together(tags, folder, groups):
    for n, image in enumerate(files.frames("clouds", 8)):
        Path("task/x", folder(n)).mkdir(parents=True, exist_ok=True)
        files.save(files.dicom(image, "RGB", **tags(n)), Path("task/x", folder(n), f"{n}.dcm"))
    assert files.ingest("task").images.source_group.nunique() == groups


def test_predict_takes_a_table_without_labels(cli, learned_home, monkeypatch):
    monkeypatch.setenv("EXPERTBANK_HOME", str(learned_home))
    files.scans("elsewhere/a.png", "elsewhere/b.png")
    Path("task").mkdir()
    Path("task/test.csv").write_text("Bild\nb\n")
    result = cli(
        "predict",
        "task/test.csv",
        "--columns",
        "path=Bild,label=dx",
        "--images",
        "elsewhere",
        "--json",
    )
    assert Path(result.json["path"]).samefile("elsewhere/b.png")


def test_a_table_for_each_split_finds_its_ids_in_that_splits_folder():
    tree(["train_images", "test_images"])
    for split in ("train", "test"):
        Path(f"task/{split}.csv").write_text("id,label\na,x\n")
    assert [(i.name[:4], i.annotations[0].split) for i in listed().items] == [
        ("test", "test"),
        ("trai", "train"),
    ]
