"""`adaptify`, and what `predict`, the served model and the stream make of its choice."""

import csv
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import files
import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tasks import renamed, stored_bytes

import expertbank
from expertbank.bank.prediction import predict
from expertbank.bank.threshold import Threshold
from expertbank.data import synthetic
from expertbank.data.decoding import media
from expertbank.errors import DataError, UsageError
from expertbank.registry.references import load_model
from expertbank.registry.store import Registry
from expertbank.settings import AdaptifySettings, Policy, Settings
from expertbank.video import tuning
from expertbank.video.predictor import VideoPredictor

PATTERNS = ("stripes", "dots", "clouds")


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    return synthetic.write_videos(tmp_path_factory.mktemp("videos"), PATTERNS, 4)


@pytest.fixture(scope="module")
def exam(tmp_path_factory):
    return (
        synthetic.write_videos(tmp_path_factory.mktemp("exam"), PATTERNS, 1, seed=5)
        / "synthetic-0.avi"
    )


@pytest.fixture(scope="module")
def adapted(tmp_path_factory, learned_home, tasks, videos):
    """The result, and the store that it is registered in."""
    folder = tmp_path_factory.mktemp("adapted")
    home = shutil.copytree(learned_home, folder / "home")
    return expertbank.adaptify(
        tasks["first"], "first", videos=videos, window=20, report=folder, home=home
    ), home


@pytest.fixture
def smoothed(adapted):
    return Path(shutil.copytree(adapted[1], ".expertbank"))


def changes(predictions):
    return sum(a.label != b.label for a, b in pairwise(predictions))


def choice(task="first"):
    return load_model("champion", "expertbank", None, Path()).bank.expert(task).smoother


def edited(videos, change):
    folder = Path(shutil.copytree(videos, "videos"))
    change(pd.read_csv(folder / "labels.csv")).to_csv(folder / "labels.csv", index=False)
    return folder


def test_every_method_is_compared_and_the_best_on_validation_is_registered(adapted):
    result, home = adapted
    assert [row.name for row in result.rows] == [
        "main",
        "auxiliary/head",
        "adaptify/head",
        "moving-average",
        "hmm",
    ]
    assert result.row(result.chosen).validation_score == max(
        r.validation_score for r in result.rows if r.attempts
    )
    main, ours = (result.row(name).test.overall for name in ("main", "adaptify/head"))
    assert ours["needless_changes"].value < main["needless_changes"].value / 5
    assert ours["accuracy"].value > main["accuracy"].value
    assert result.row("adaptify/head").window_accuracy > 0.7
    tried = {
        (each.parameters["buffer"], each.parameters["beta"])
        for each in result.row("adaptify/head").attempts
    }
    assert tried >= {(k, beta) for k in (1, 2, 4) for beta in (2, 1, 0.5)}

    registry = Registry(home=home)
    assert registry.get().number == result.version == 3
    assert registry.metrics(registry.get())["video_accuracy/adaptify/head"] == pytest.approx(
        ours["accuracy"].value
    )
    assert len(list(Path(result.report).glob("timeline-*.png"))) == result.videos["test"] == 2
    assert not any(b"synthetic-0" in data for file, data in stored_bytes(home).items())


def test_predict_is_steady_by_default_and_changes_nothing_stored(
    smoothed, exam, tasks, learned_home
):
    before = stored_bytes(smoothed / "artifacts")
    steady, raw = expertbank.predict(exam), expertbank.predict(exam, per_frame=True)
    assert changes(steady) <= 5 < changes(raw) / 3
    assert {each.task for each in steady} == {"first"}
    for each in steady:
        assert (len(each.probabilities), sum(each.probabilities.values())) == (5, pytest.approx(1))
        assert each.probabilities[each.nearest] == each.confidence
    assert expertbank.predict([exam, tasks["new"], exam])[-180:] == nearly(steady)
    assert stored_bytes(smoothed / "artifacts") == before
    assert raw == expertbank.predict(exam, home=learned_home)
    assert expertbank.predict(tasks["new"]) == expertbank.predict(tasks["new"], home=learned_home)


def test_smoothing_hides_no_flag_and_a_frame_that_it_overrules_is_referred(smoothed, exam):
    bank = load_model("champion", "expertbank", None, Path()).bank
    tuned = bank.with_thresholds(
        [Threshold("textures", c, 0.3, 0.9, 0.9, "") for c in ("dots", None)]
    )
    frames = [frame.pixels() for frame in media.read_file(exam)]
    steady = [each.prediction for each in VideoPredictor(tuned).predict(frames)]
    pairs = list(zip(predict(tuned, frames).by_image(tuned), steady, strict=True))
    assert all(alone.flagged == each.flagged for alone, each in pairs)
    assert any(each.flagged and each.nearest != "dots" for each in steady)
    assert all(each.refer for alone, each in pairs if alone.nearest != each.nearest)
    assert not all(each.refer for each in steady)


def nearly(predictions):
    numbers = ("confidence", "probabilities", "novelty")
    return [
        replace(each, **{name: pytest.approx(getattr(each, name), abs=1e-3) for name in numbers})
        for each in predictions
    ]


@pytest.mark.parametrize("task", [None, "first"])
def test_the_stream_gives_what_predict_gives_so_both_are_causal(smoothed, exam, task):
    expected = [each.label for each in expertbank.predict(exam, task=task)]
    stream = expertbank.stream(task)
    frames = [frame.pixels() for frame in media.read_file(exam)]
    assert [stream.push(frame).label for frame in frames] == expected
    stream.reset()
    assert [stream.push(Image.fromarray(frame)).label for frame in frames[:70]] == expected[:70]


def test_a_stream_follows_its_video_to_another_task_and_to_the_unknown(smoothed):
    stream, random = expertbank.stream(), np.random.default_rng(1)
    first = [stream.push(synthetic.image("dots", random)) for _ in range(300)]
    second = [stream.push(synthetic.image("checks", random)) for _ in range(20)]
    assert {each.label for each in first[10:]} == {"dots"}
    assert [each.task for each in second[10:]].count("second") >= 9
    stream.reset()
    stream.push(synthetic.image("dots", random))
    noise = random.integers(0, 2, (4, 32, 32, 3), dtype=np.uint8) * 255
    assert [stream.push(frame).label for frame in noise][-1] is None
    with pytest.raises(UsageError, match=r"shape \(3, 32, 32\)"):
        stream.push(np.zeros((3, 32, 32)))


def test_the_served_model_smooths_too(smoothed, exam):
    served = mlflow.pyfunc.load_model(Registry().get().source)
    request = pd.DataFrame({"image": [exam.read_bytes()]})
    for per_frame in (False, True):
        expected = [each.label for each in expertbank.predict(exam, per_frame=per_frame)]
        assert served.predict(request, {"per_frame": per_frame}).label.tolist() == expected


def test_segments_and_a_timeline(cli, smoothed, exam):
    shutil.copy(exam, "=exam.avi")
    result = cli(
        "predict",
        "=exam.avi",
        "=exam.avi",
        "--segments",
        "out.csv",
        "--timeline",
        "out.png",
        "--json",
    )
    with open("out.csv", encoding="utf-8-sig") as stream:
        rows = list(csv.DictReader(stream))
    assert [
        r["label"] or None
        for r in rows
        for _ in range(int(r["first_frame"]), int(r["last_frame"]) + 1)
    ] == [line["label"] for line in result.lines]
    assert {row["path"] for row in rows} == {"'=exam.avi"}
    assert Image.open("out.png").width > 500
    for again in ("out.png", "out.svg", "out.svg", "out.pdf", "out.pdf"):
        expertbank.predict(exam, segments="out.csv", timeline=again)
    assert len(cli("predict", exam).out.split("\n\n")[0].splitlines()) == 2 + len(rows) // 2


@pytest.mark.parametrize(
    ("option", "file"),
    [
        ("--segments", "labels.csv"),
        ("--segments", "exam.avi"),
        ("--timeline", "none/out.png"),
        ("--timeline", "scan.png"),
    ],
)
def test_predict_writes_over_nothing_else(cli, exam, option, file):
    Path("labels.csv").write_text("path,label\n")
    Image.new("L", (8, 8)).save("scan.png")
    refused = cli("predict", exam, option, file)
    assert (refused.code, Path(file).name in refused.err) == (2, True)
    assert Path("labels.csv").read_text() == "path,label\n"


@pytest.mark.slow
def test_the_choice_survives_later_tasks_and_goes_with_its_expert(smoothed, tasks, tiny):
    chosen = choice().parameters
    expertbank.learn(tasks["third"], "third", settings=tiny)
    expertbank.retire("second")
    assert choice().parameters == chosen
    assert expertbank.learn(tasks["first"], "first", settings=tiny).verdict == "skipped"
    again = renamed(Path("again"), **{name: name for name in PATTERNS})
    outcome = expertbank.learn(again, "first", replace=True, settings=tiny)
    assert choice() is None and any("smoother" in each for each in outcome.warnings)


def test_a_filter_that_wins_is_what_ships(home, tasks, videos, exam):
    hobbled = Settings(adaptify=AdaptifySettings(beta=0, buffer=1, learning_rate=0, margin=0))
    result = expertbank.adaptify(tasks["first"], "first", videos=videos, settings=hobbled)
    assert choice().kind == result.chosen in ("hmm", "moving-average")
    assert any("plain filter" in note for note in result.notes)
    assert changes(expertbank.predict(exam)) < changes(expertbank.predict(exam, per_frame=True)) / 3


def test_without_the_source_only_a_head_on_drawn_features_is_offered(cli, home, videos):
    refused = cli("adaptify", "--task", "first", "--videos", videos, "--aux", "resnet18")
    assert (refused.code, "cannot be trained" in refused.err) == (2, True)
    assert cli("adaptify", "deleted", "--task", "first").code == 2
    result = cli("adaptify", "deleted", "--task", "first", "--videos", videos)
    assert (
        result.code,
        "overlap between these videos and training was not checked" in result.out,
    ) == (0, True)
    assert Registry().metrics(Registry().get())["video_accuracy/auxiliary/head"] > 0.7


def test_other_data_than_the_experts_is_refused(home, videos):
    other = renamed(Path("other"), **{name: name for name in PATTERNS})
    with pytest.raises(DataError, match="not the data that first learned"):
        expertbank.adaptify(other, "first", videos=videos)


def test_still_images_alone_are_refused(home, tasks):
    with pytest.raises(DataError, match="--videos"):
        expertbank.adaptify(tasks["first"], "first")


@pytest.mark.slow
def test_videos_that_overlap_with_training_are_refused(videos, tiny):
    source = renamed(Path("source"), 50, **{name: name for name in PATTERNS})
    truth = pd.read_csv(videos / "labels.csv")
    frame = next(media.read_file(videos / truth.path[0])).pixels()
    Image.fromarray(frame).save(source / truth.label[0] / "still.jpg", quality=99)
    names = sorted(file.relative_to(source) for file in source.glob("*/*"))
    splits = [
        "val" if file.stem.endswith(("0", "1")) else "test" if file.stem.endswith("2") else "train"
        for file in names
    ]
    table = pd.DataFrame(
        {
            "path": names,
            "label": [file.parent for file in names],
            "split": splits,
            "patient": [f"{s}-{i}" for i, s in enumerate(splits)],
        }
    )
    table.to_csv(source / "labels.csv", index=False)
    expertbank.learn(source, "t", settings=tiny)

    with pytest.raises(
        DataError, match=r"an image that was trained on:\n  synthetic-0.avi \(row 2\)$"
    ) as refusal:
        expertbank.adaptify(source, "t", videos=videos)
    assert "synthetic" not in refusal.value.anonymous
    shared = table.patient[table.split == "train"].iloc[0].upper()
    named = edited(
        videos, lambda rows: rows.assign(patient=rows.path.replace("synthetic-2.avi", shared))
    )
    with pytest.raises(DataError, match=r"a patient with training:\n  synthetic-2.avi"):
        expertbank.adaptify(source, "t", videos=named)
    assert len(expertbank.history()) == 1


def test_a_patient_cannot_both_tune_and_test(home, tasks, videos):
    leaky = edited(
        videos, lambda rows: rows.assign(patient="one", split=["val"] * 6 + ["test"] * 6)
    )
    with pytest.raises(DataError, match="share a patient or a frame with a validation video"):
        expertbank.adaptify(tasks["first"], "first", videos=leaky)


def test_videos_that_are_all_marked_test_are_dealt_in_halves(home, tasks, videos):
    marked = edited(videos, lambda rows: rows.assign(split="test"))
    assert expertbank.adaptify(tasks["first"], "first", videos=marked).videos == {
        "val": 2,
        "test": 2,
    }


def test_labels_that_every_smoother_would_spoil_are_left_alone(home, tasks, monkeypatch):
    monkeypatch.setitem(tuning.FILTERS, "hmm", [{"switch": (1e-5,), "trust": (0.2,)}])
    monkeypatch.setitem(tuning.FILTERS, "moving-average", [{"weight": (0.1,)}])
    random, rows = np.random.default_rng(7), []
    Path("rapid").mkdir()
    for name in ("a.mov", "b.mov"):
        shown = random.choice(PATTERNS, 90)
        files.video(
            f"rapid/{name}", [synthetic.image(each, random) for each in shown], "png", "rgb24"
        )
        rows += [(name, frame, frame, label) for frame, label in enumerate(shown)]
    pd.DataFrame(rows, columns=["path", "first_frame", "last_frame", "label"]).to_csv(
        "rapid/labels.csv", index=False
    )
    hobbled = Settings(adaptify=AdaptifySettings(beta=2, buffer=4))
    assert (
        expertbank.adaptify(tasks["first"], "first", videos="rapid", settings=hobbled).chosen
        == "main"
    )
    steady, raw = (
        [each.nearest for each in expertbank.predict("rapid/a.mov", task="first", per_frame=flag)]
        for flag in (False, True)
    )
    assert steady == raw


def test_gaps_other_spellings_and_other_classes(home, tasks, videos):
    def untidy(rows):
        return rows.assign(
            label=rows.label.replace({"dots": "DOTS", "clouds": "moss"}),
            first_frame=rows.first_frame + 10,
        )

    result = expertbank.adaptify(
        tasks["first"], "first", videos=edited(videos, untidy), policy=Policy(manual_approval=True)
    )
    assert result.frames == {"val": 200, "test": 200}
    assert (result.verdict, choice()) == ("waiting", None)
    expertbank.promote(result.version)
    assert choice() is not None
