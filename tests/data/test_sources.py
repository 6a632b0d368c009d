"""Every layout of one task gives the same content digest."""

import hashlib
import io
import os
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import files
import numpy as np
import pytest
import servers
from PIL import Image

import expertbank
from expertbank.data import synthetic
from expertbank.data.layouts import medmnist, tree
from expertbank.data.sources import locations
from expertbank.errors import DataError, OutageError, UsageError


@pytest.fixture
def task():
    folder = synthetic.write_task(Path("task"), ("dots", "rings"), 6)
    (folder / "dots").rename(folder / "Ödem")
    return folder


@pytest.fixture
def digest(task):
    return files.ingest(task).digest


def write_table(task, name="labels.csv"):
    rows = [f"{file.relative_to(task)},{file.parent.name}\n" for file in task.rglob("*.png")]
    (task / name).write_text("path,label\n" + "".join(reversed(rows)))
    return task / name


def test_clutter_is_never_a_class_and_a_readme_is_counted(task, digest):
    for name in (
        ".DS_Store",
        "rings/._x.png",
        "__MACOSX/rings/x.png",
        "rings/Thumbs.db",
        ".git/x.png",
    ):
        (task / name).parent.mkdir(parents=True, exist_ok=True)
        (task / name).write_bytes(b"\0\5\26\7")
    (task / "docs").mkdir()
    for name in ("README.md", "docs/consent.pdf", "rings/notes"):
        (task / name).write_text("Not an image.")
    dataset = files.ingest(task)
    assert (dataset.digest, dataset.classes) == (digest, ("rings", "Ödem"))
    assert sorted(dataset.origin.account.passed_over) == [
        "README.md",
        "docs/consent.pdf",
        "rings/notes",
    ]


def test_names_depth_times_and_lossless_formats_do_not_matter(task, digest):
    for index, file in enumerate(sorted(task.rglob("*.png"))):
        moved = Path(
            "elsewhere",
            file.parent.name.replace("Ö", " O\u0308"),
            "deep",
            os.fsdecode(b"\xff%d.BMP" % -index),
        )
        moved.parent.mkdir(parents=True, exist_ok=True)
        Image.open(file).save(moved)
        os.utime(moved, (0, 0))
    assert files.ingest("elsewhere").digest == digest


def test_processes_read_what_threads_do(task, digest, monkeypatch):
    (task / "rings" / "cut.png").write_bytes(b"")
    threads = files.ingest(task)
    monkeypatch.setattr("expertbank.data.reading.MANY_FILES", 0)
    processes = files.ingest(task)
    assert processes.digest == digest
    assert processes.table.fault.equals(threads.table.fault)
    assert np.array_equal(*(list(each.pixels(each.images)) for each in (threads, processes)))


def test_a_table_or_the_folder_that_holds_it(task, digest):
    assert (
        files.ingest(write_table(task, "other.tsv")).digest == files.ingest(task).digest == digest
    )
    write_table(task, "Labels.CSV")
    shutil.copy(next(task.rglob("*.png")), task / "not-in-the-table.png")
    assert files.ingest(task).digest == digest


@pytest.mark.parametrize(
    "names",
    [("train", "val", "test"), ("Training", "VALID", "Test"), ("train", "validation", "test")],
)
def test_split_folders(names):
    for seed, name in enumerate(names):
        synthetic.write_task(Path("task", name), ("dots", "rings"), 3 - seed, seed)
    dataset = files.ingest("task")
    assert dataset.counts()["dots"] == {"train": 3, "val": 2, "test": 1}
    assert dataset.made_splits == []


@pytest.mark.parametrize("kind", ["zip", "gztar"])
@pytest.mark.parametrize("top_folder", [False, True])
def test_an_archive(task, digest, kind, top_folder, learned_home):
    archive = Path(
        shutil.make_archive("packed", kind, *((".", "task") if top_folder else ("task",)))
    )
    assert files.ingest(archive).digest == digest
    packed, plain = (expertbank.predict(each, home=learned_home) for each in (archive.name, task))
    assert [each.path.replace(archive.name, "task") for each in packed] == [e.path for e in plain]
    assert [each.confidence for each in packed] == [each.confidence for each in plain]


def test_a_readme_beside_an_archives_top_folder(task, digest):
    with zipfile.ZipFile(shutil.make_archive("packed", "zip", ".", "task"), "a") as archive:
        archive.writestr("README.txt", "From the second site")
    assert files.ingest("packed.zip").digest == digest


def test_a_class_may_have_the_name_of_a_split(task):
    (task / "rings").rename(task / "valid")
    assert files.ingest(task).classes == ("valid", "Ödem")


def test_a_zip_from_a_mac(task, digest, monkeypatch):
    """It holds UTF-8 names without saying so."""
    monkeypatch.setattr(
        zipfile.ZipInfo, "_encodeFilenameFlags", lambda info: (info.filename.encode(), 0)
    )
    with zipfile.ZipFile("mac.zip", "w") as archive:
        archive.writestr("__MACOSX/task/._rings", b"")
        for file in task.rglob("*.png"):
            archive.write(file)
    assert files.ingest("mac.zip").digest == digest


@pytest.mark.parametrize("kind", ["zip", "gztar"])
@pytest.mark.parametrize("missing", [4, 2000])
def test_a_truncated_archive(task, kind, missing):
    archive = shutil.make_archive("packed", kind, "task")
    os.truncate(archive, os.path.getsize(archive) - missing)
    with pytest.raises(DataError, match="truncated"):
        files.ingest(archive)


def tar(*members):
    with tarfile.open("task.tar.gz", "w:gz") as archive:
        for name, link in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = (
                (tarfile.SYMTYPE, link) if link else (tarfile.REGTYPE, "")
            )
            archive.addfile(member, io.BytesIO())
    return "task.tar.gz"


def test_an_archive_writes_nothing_outside_its_folder(tmp_path):
    Path("outside").mkdir()
    outside = str(tmp_path / "outside")
    for members in (
        [("../../../../outside/x.png", "")],
        [(f"{outside}/x.png", "")],
        [("a", outside), ("a/x.png", "")],
        [("a", outside), ("a/x.png", "y")],
        [("a/x.png", ""), ("a/x.png", "")],
    ):
        with pytest.raises(DataError, match=r"outside the task's folder|is there twice"):
            files.ingest(tar(*members))
    assert not list(Path("outside").iterdir())


def test_an_archives_top_folder_cannot_be_a_link_to_other_images(task):
    dataset = files.ingest(tar(("top", str(task.resolve()))))
    assert dataset.table.fault.tolist() == [tree.LINK_OUTSIDE]


def test_links_that_stay_inside_are_followed(task, digest):
    (task / ".store").mkdir()
    (task / "rings").rename(task / ".store" / "rings")
    (task / "rings").symlink_to(".store/rings")
    (task / "Ödem" / "loop").symlink_to("..")
    assert files.ingest(task).digest == digest


def test_video_intervals_in_frames_or_seconds():
    files.video("a.mkv", files.frames("dots", 30), rate=10)
    Path("frames.csv").write_text("path,label,first_frame,last_frame\na.mkv,x,0,9\na.mkv,y,20,29\n")
    Path("seconds.csv").write_text("path;label;start_s;end_s\na.mkv;x;0;1,0\na.mkv;y;2;3\n")
    for table in ("frames.csv", "seconds.csv"):
        rows = files.ingest(table).table.sort_values("frame")
        assert rows.frame.tolist() == [0, 2, 4, 6, 8, 20, 22, 24, 26, 28]
        assert "".join(rows.label) == "xxxxxyyyyy"
        assert rows.split.nunique() == 1


@pytest.mark.slow
def test_videos_in_class_folders_are_learned_and_split_whole(tiny):
    for pattern in ("dots", "clouds"):
        Path("task", pattern).mkdir(parents=True)
        for seed in range(6):
            frames = [np.zeros((32, 32, 3), np.uint8), *files.frames(pattern, 10, seed)]
            files.video(f"task/{pattern}/{seed}.mkv", frames, rate=5)
    dataset = files.ingest("task")
    assert (dataset.images.groupby("file").split.nunique() == 1).all()
    assert dataset.counts()["dots"] == {"train": 40, "val": 10, "test": 10}
    assert expertbank.learn("task", "clips", settings=tiny).verdict == "passed"


def test_dicom_patient_ids_group_the_splits():
    for index, frame in enumerate(files.frames("dots", 120)):
        Path("task", "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        files.save(
            files.dicom(frame, "RGB", PatientID=f"P{index // 4}"), f"task/{'ab'[index % 2]}/{index}"
        )
    rows = files.ingest("task").images
    assert rows.groupby("patient").split.nunique().tolist() == [1] * 30
    assert set(rows.split) == {"train", "val", "test"}


def write_npz(name, **changes):
    arrays = {}
    for seed, split in enumerate(("train", "val", "test")):
        arrays[f"{split}_images"] = np.stack(files.frames("dots", 6, seed))
        arrays[f"{split}_labels"] = np.arange(6, dtype=np.uint8)[:, None] % 3
    np.savez_compressed(name, **arrays | changes)
    return arrays


def test_medmnist_has_its_class_names_and_the_digest_of_the_same_folders():
    arrays = write_npz("PathMNIST_64.npz")
    for split in ("train", "val", "test"):
        for index, image in enumerate(arrays[f"{split}_images"]):
            folder = Path("task", split, ("adipose", "background", "debris")[index % 3])
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"{index}.png")
    assert files.ingest("PathMNIST_64.npz").digest == files.ingest("task").digest
    part = files.ingest("PathMNIST_64.npz", "0", "debris")
    assert (part.classes, part.digest) == (
        ("adipose", "debris"),
        files.ingest("task", "adipose", "debris").digest,
    )
    assert files.ingest(Path("PathMNIST_64.npz").rename("own.npz"), "1", "2").classes == ("1", "2")


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"val_labels": np.zeros((6, 14), int)}, "one class number"),
     ({"val_labels": np.zeros(5, int)}, "one class number"),
     ({"val_labels": np.array([{}] * 6)}, "must hold numbers"),
     ({"train_images": np.zeros((6, 8, 8, 8), np.uint8)}, "must be 2D")],
)  # fmt: skip
def test_other_arrays_are_refused(changes, message):
    write_npz("own.npz", **changes)
    with pytest.raises(DataError, match=message):
        files.ingest("own.npz")


def test_the_medmnist_download_is_checked(tmp_path, monkeypatch):
    write_npz("served.npz")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    facts = medmnist.catalogue()["bloodmnist"]
    with HTTPServer((servers.HOST, 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://{servers.HOST}:{server.server_port}"
        monkeypatch.setitem(facts, "url_64", f"{url}/served.npz")
        with pytest.raises(DataError, match="published digest"):
            files.ingest("medmnist:bloodmnist_64")
        monkeypatch.setitem(
            facts, "MD5_64", hashlib.md5(Path("served.npz").read_bytes()).hexdigest()
        )
        assert files.ingest("medmnist:BloodMNIST_64").classes == (
            "basophil",
            "eosinophil",
            "erythroblast",
        )
        monkeypatch.setitem(facts, "url_64", f"{url}/gone.npz")
        with pytest.raises(OutageError, match="404"):
            files.ingest("medmnist:bloodmnist_64")
        server.shutdown()
    with pytest.raises(UsageError, match="Its sets: pathmnist"):
        files.ingest("medmnist:mnist")


def test_s3_prefixes_tables_and_archives(bucket, task, digest, learned_home):
    uri = bucket.upload(task, "in #1/task")
    bucket.upload(task, "in #1/task-2")
    bucket.put("in #1/task/rings/")  # As consoles make for a folder
    assert files.ingest(uri).digest == files.ingest(f"{uri}/").digest == digest
    assert (
        files.ingest(bucket.put("in #1/task/t.csv", write_table(task).read_bytes())).digest
        == digest
    )
    archive = Path(shutil.make_archive("packed", "zip", "task"))
    assert files.ingest(bucket.put("packed.zip", archive.read_bytes())).digest == digest

    remote, local = (expertbank.predict(f"{root}/rings", home=learned_home) for root in (uri, task))
    assert [(e.path.replace(uri, "task"), e.confidence) for e in remote] == [
        (e.path, e.confidence) for e in local
    ]


@pytest.mark.slow
def test_s3_listings_are_paged(bucket):
    uri = bucket.upload(synthetic.write_task(Path("large"), ["dots"], 1001), "large")
    assert len(locations.list_stamps(uri)) == 1001


def test_s3_retries_failed_and_broken_transfers(bucket, seaweed, task, digest, monkeypatch):
    uri = bucket.upload(task, "task")
    with servers.flaky(seaweed) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.endpoint)
        assert files.ingest(uri).digest == digest
    assert proxy.failures >= 3


def test_s3_mistakes_are_named(bucket, task, monkeypatch):
    uri = bucket.upload(task, "task")
    with pytest.raises(UsageError, match="does not exist"):
        files.ingest(f"{uri}s")
    with pytest.raises(UsageError, match="NoSuchBucket"):
        files.ingest("s3://no-such-bucket/task")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(UsageError, match="SignatureDoesNotMatch"):
        files.ingest(uri)


def test_a_store_that_is_down_is_an_outage(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{servers.HOST}:{servers.free_port()}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with pytest.raises(OutageError, match="Cannot reach"):
        files.ingest("s3://bucket/task")


def test_a_table_in_s3_finds_its_images_by_their_ids(bucket, task, digest):
    rows = [f"{file.parent.name}/{file.stem},{file.parent.name}\n" for file in task.rglob("*.png")]
    bucket.upload(task, "set/scans")
    bucket.put("set/task.yaml", b"images: scans\ncolumns: {path: picture}")
    uri = bucket.put("set/t.csv", "".join(["picture,dx\n", *rows]).encode())
    assert files.ingest(uri).digest == files.ingest(uri.removesuffix("t.csv")).digest == digest


def test_names_in_an_archive_that_are_not_utf_8(task, monkeypatch):
    monkeypatch.setattr(
        zipfile.ZipInfo, "_encodeFilenameFlags", lambda info: (info.filename.encode("gbk"), 0)
    )
    with zipfile.ZipFile("windows.zip", "w") as archive:
        archive.write(next(task.rglob("*.png")), "肺炎/a.png")
    with pytest.raises(DataError, match="not UTF-8"):
        files.ingest("windows.zip")


def test_links_are_followed_only_in_a_source_that_the_user_named(task, digest):
    Path("cache").mkdir()
    for number, file in enumerate(sorted(task.rglob("*.png"))):
        file.symlink_to(file.rename(f"cache/{number}").resolve())
    assert files.ingest(task).digest == digest
    assert set(files.ingest(task, confined=True).table.fault) == {tree.LINK_OUTSIDE}
    write_table(task)
    assert files.ingest(task).digest == digest
    assert set(files.ingest(task, confined=True).table.fault) == {tree.LINK_OUTSIDE}
    with pytest.raises(DataError, match="no folder of images"):
        files.ingest(task, confined=True, images="../cache")
    Path("landing").mkdir()
    Path("landing/task").symlink_to(task.resolve())
    with pytest.raises(DataError, match="out of the landing zone"):
        files.ingest("landing/task", confined=True)
    os.remove("cache/0")
    assert "dvc pull" in files.ingest(task).table.fault.max()
