import os
from pathlib import Path

import files
import numpy as np
import pytest
from PIL import Image

import expertbank
from expertbank.data import limits, near_duplicates
from expertbank.data.decoding import media
from expertbank.data.decoding.faults import UnreadableError

# Smooth, so that lossy codecs keep it, and brighter with each frame, so that order shows.
RAMP = np.dstack([*np.mgrid[0:32, 0:48] * 2, np.full((32, 48), 40)])
FRAMES = [(RAMP + 5 * index).astype(np.uint8) for index in range(30)]
CONTAINERS = {
    "a.mkv": ("ffv1", "bgr0", 0),
    "a.mov": ("png", "rgb24", 0),
    "a.mp4": ("libx264", "yuv420p", 3),
    "a.AVI": ("mjpeg", "yuvj420p", 3),
    "a.webm": ("libvpx-vp9", "yuv420p", 3),
    "a.mpg": ("mpeg2video", "yuv420p", 3),
}


def times(file):
    return [frame.time for frame in media.read_file(Path(file))]


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_gives_its_frames_in_order(name):
    codec, pixel_format, tolerance = CONTAINERS[name]
    read = np.array(files.read(files.video(name, FRAMES, codec, pixel_format)), dtype=int)
    assert np.abs(read - FRAMES).mean(axis=(1, 2, 3)).max() <= tolerance
    assert times(name) == pytest.approx([index / 25 for index in range(30)])


def test_an_animated_gif():
    pages = [Image.fromarray(frame[..., 0]) for frame in FRAMES[:3]]
    pages[0].save("a.gif", save_all=True, append_images=pages[1:], duration=[100, 300, 100])
    assert np.array_equal(files.read("a.gif"), [frame[..., :1] for frame in FRAMES[:3]])
    assert times("a.gif") == [0, 0.1, 0.4]


def test_a_variable_rate():
    assert times(files.video("a.mkv", FRAMES[:4], times=[0, 40, 500, 2000])) == [0, 0.04, 0.5, 2]


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_rotation_tag(quarters):
    sideways = [np.rot90(frame, -quarters) for frame in FRAMES[:2]]
    file = files.video("a.mov", sideways, "png", "rgb24", rotation=90 * quarters)
    assert np.array_equal(files.read(file), FRAMES[:2])


@pytest.mark.parametrize("quarters", [0, 1, 2, 3])
def test_a_mirror_in_the_rotation_tag(quarters):
    """The tag asks for the turn first, and then the mirror."""
    stored = [np.rot90(np.fliplr(frame), -quarters) for frame in FRAMES[:2]]
    file = files.video("a.mov", stored, "png", "rgb24", rotation=90 * quarters, mirrored=True)
    assert np.array_equal(files.read(file), FRAMES[:2])


@pytest.mark.parametrize("claimed", [3, 900])
def test_a_wrong_frame_count_in_the_header(claimed):
    data = bytearray(files.video("a.avi", FRAMES, "mjpeg", "yuvj420p").read_bytes())
    for at in (data.index(b"avih") + 24, data.index(b"strh") + 40):
        assert data[at] == 30
        data[at : at + 4] = claimed.to_bytes(4, "little")
    Path("a.avi").write_bytes(data)
    assert len(files.read("a.avi")) == 30


@pytest.mark.parametrize("name", ["a.mkv", "a.mov", "a.mp4", "a.AVI", "a.webm"])
def test_a_truncated_video_is_unreadable(name):
    options = {"movflags": "faststart"} if name == "a.mp4" else None
    file = files.video(name, files.frames("dots", 60), *CONTAINERS[name][:2], options=options)
    os.truncate(file, file.stat().st_size * 6 // 10)
    with pytest.raises(UnreadableError, match=r"truncated|damaged"):
        files.read(file)


def test_the_limit_on_frames(monkeypatch):
    monkeypatch.setattr(limits, "VIDEO_FRAMES", 20)
    with pytest.raises(UnreadableError, match="limit of 20"):
        files.read(files.video("a.mkv", FRAMES))


def test_a_videos_frames_are_predicted_as_their_stills_are(learned_home, cli, monkeypatch):
    frames = files.frames("dots", 3) + files.frames("checks", 3)
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(f"{index}.png")
    stills = expertbank.predict([f"{index}.png" for index in range(6)], home=learned_home)
    monkeypatch.setenv("EXPERTBANK_HOME", str(learned_home))
    lines = cli("predict", files.video("a.mkv", frames), "--json").lines
    assert [(line["frame"], line["time"], line["label"]) for line in lines] == [
        (index, index / 25, still.label) for index, still in enumerate(stills)
    ]


def test_a_video_that_breaks_off_gets_no_labels(learned_home):
    whole, cut = (files.video(name, files.frames("dots", 60)) for name in ("whole.mkv", "cut.mkv"))
    os.truncate(cut, cut.stat().st_size // 2)
    predictions = expertbank.predict([cut, whole], home=learned_home)
    assert [each.path for each in predictions] == ["whole.mkv"] * 60
    assert list(predictions.unreadable) == ["cut.mkv"]


@pytest.mark.parametrize(
    ("name", "count"),
    [("photo-jpeg.mov", 25), ("xdcam-ex-1080i50.mov", 25), ("no_duration.webm", 74),
     ("rotate-buck-bunny.mp4", 45), ("examples_ybr_color.dcm", 30)],
)  # fmt: skip
def test_real_files(real_data, name, count):
    stamps = times(real_data / "video-formats" / name)
    assert (len(stamps), stamps[0]) == (count, 0)
    assert stamps == sorted(stamps)


def test_a_real_frame_is_found_again_after_resizing_and_compression(real_data):
    videos = [
        files.read(real_data / "lung-ultrasound" / "videos" / f"train-0{n}.mp4") for n in range(4)
    ]
    Image.fromarray(videos[0][7].squeeze()).resize((150, 130)).save("still.jpg", quality=50)
    gallery = near_duplicates.Gallery(
        map(near_duplicates.thumbnail, [*files.read("still.jpg"), *videos[1][::5], *videos[2][::5]])
    )
    assert (
        gallery.similarity(videos[0]) > near_duplicates.SAME_IMAGE > gallery.similarity(videos[3])
    )


@pytest.mark.parametrize("suffix", ["mpg", "ts", "mxf"])
def test_recordings_that_were_joined_end_to_end(suffix):
    part = files.video(
        f"a.{suffix}", files.frames("dots", 25), "mpeg2video", "yuv420p"
    ).read_bytes()
    (joined := Path(f"joined.{suffix}")).write_bytes(part * 3)
    assert [each.time for each in media.read_file(joined)] == pytest.approx(
        [n / 25 for n in range(75)], abs=0.05
    )


def test_a_transport_stream_that_lost_data_is_damaged():
    whole = files.video(
        "a.ts", files.frames("dots", 25, side=64), "mpeg2video", "yuv420p"
    ).read_bytes()
    middle = len(whole) // 376 * 188
    Path("a.ts").write_bytes(whole[:middle] + whole[middle + 3 * 188 :])
    with pytest.raises(UnreadableError, match="damaged"):
        files.read("a.ts")


def test_metadata_that_is_not_utf_8_does_not_matter():
    files.video(file := Path("a.avi"), FRAMES)
    assert b"Lavf" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"Lavf", b"\xd6dem"))
    assert len(times(file)) == len(FRAMES)
