"""Properties of splitting and of the digest, on tables without pixels."""

from random import Random

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from expertbank.data.dataset import arrange, content_digest
from expertbank.data.sampling import ImageRecord
from expertbank.settings import DataSettings, Settings


def table(images, seed=0):
    """From (content, label, patient, file, given split)."""
    rows = [
        ImageRecord(
            row, f"{file}.png", label, split, patient, fingerprint=f"{content:04}", contrast=1.0
        )
        for row, (content, label, patient, file, split) in enumerate(images)
    ]
    return arrange(
        pd.DataFrame(rows), Settings(seed=seed, data=DataSettings(near_duplicates=False))
    )


def used(arranged):
    return arranged[arranged.split != ""]


def singles(label, count, split="", start=0):
    return [(n, label, "", n, split) for n in range(start, start + count)]


@st.composite
def tasks(draw):
    """Patients of all sizes, with a few videos and duplicates among their images."""
    random = Random(draw(st.integers()))
    count, patients = draw(st.integers(2, 300)), draw(st.integers(1, 150))
    images = []
    for n in range(count):
        content = random.randrange(count) if random.random() < 0.05 else n
        file = random.randrange(count) if random.random() < 0.05 else n
        patient = random.choice(
            ["", f"p{random.randrange(patients)}", f"P{random.randrange(patients)}"]
        )
        images.append((content, random.choice("aab"), patient, file, ""))
    return images


@given(tasks(), st.integers(0, 9))
def test_no_patient_video_or_duplicate_is_on_two_sides(images, seed):
    rows = used(table(images, seed))
    patients = rows[rows.patient != ""]
    for sharing in (
        rows.groupby("fingerprint"),
        rows.groupby("file"),
        patients.groupby(patients.patient.str.lower()),
    ):
        assert (sharing.split.nunique() == 1).all()


@given(tasks(), st.integers(0, 9))
def test_every_class_trains_and_nothing_goes_without_a_word(images, seed):
    rows = table(images, seed)
    assert set(rows.label[rows.split == "train"]) == set(used(rows).label)
    assert len(rows) == len(images)
    assert ((rows.split == "") == (rows.left_out != "")).all()


@given(tasks(), st.randoms())
def test_order_and_names_change_neither_splits_nor_digest(images, random):
    renamed = [(c, label, p and f"x{p[::-1]}", f"{f}x"[::-1], s) for c, label, p, f, s in images]
    random.shuffle(renamed)
    first, second = used(table(images)), used(table(renamed))
    assert content_digest(first) == content_digest(second)
    assert first[["fingerprint", "split"]].equals(second[["fingerprint", "split"]])


@given(
    st.integers(0, 19), st.sampled_from(["content", "label", "patient", "split", "removal", "copy"])
)
def test_any_change_of_content_changes_the_digest(at, change):
    images = [(n, "ab"[n % 2], f"p{n}", n, "") for n in range(20)]
    content, label, patient, file, _ = images[at]
    changed = images.copy()
    changed[at : at + 1] = {
        "content": [(99, label, patient, file, "")],
        "label": [(content, "c", patient, file, "")],
        "patient": [(content, label, f"p{(at + 1) % 20}", file, "")],
        "split": [(content, label, patient, file, "test")],
        "removal": [],
        "copy": [images[at]] * 2,
    }[change]
    assert content_digest(used(table(changed))) != content_digest(used(table(images)))


def test_the_seed_changes_the_splits_and_not_the_digest():
    first, second = (table(singles("a", 100), seed) for seed in (0, 1))
    assert not first.split.equals(second.split)
    assert content_digest(first) == content_digest(second)


def test_splits_are_stratified_and_a_small_class_gives_up_its_test_images_first():
    rows = table(
        singles("large", 200) + singles("small", 40, start=200) + singles("least", 38, start=300)
    )
    counts = pd.crosstab(rows.label, rows.split)[["train", "val", "test"]]
    assert counts.to_numpy().tolist() == [[140, 30, 30], [30, 8, 0], [30, 8, 2]]


def test_given_splits_stay_and_only_the_missing_one_is_made():
    rows = table(singles("a", 100, "train") + singles("a", 10, "test", start=100))
    assert rows.split.value_counts().to_dict() == {"train": 85, "val": 15, "test": 10}
    assert (rows.split[rows.given_split == "test"] == "test").all()


def test_an_image_without_a_split_follows_its_patient():
    rows = table([(0, "a", "p", 0, "test"), (1, "a", "p", 1, ""), (2, "a", "", 2, "val")])
    assert rows.split.tolist() == ["test", "test", "val"]


def test_which_conflicting_copies_are_left_out():
    rows = table([
        (0, "a", "", 0, "train"), (0, "a", "", 1, "test"),
        (1, "a", "", 2, "train"), (1, "b", "", 3, "train"),
        (2, "a", "", 4, "val"), (2, "a", "", 5, "test"),
        (3, "a", "", 6, "train"), (3, "a", "", 7, "train"),
    ])  # fmt: skip
    assert sorted(used(rows).row) == [1, 5, 6, 7]
