"""Video files, decoded in order. Frames are counted by decoding, and timed by their timestamps."""

from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from PIL import Image

from expertbank.data import limits
from expertbank.data.decoding import frames
from expertbank.data.decoding.frames import Frame, NotAnImageError, UnreadableError
from expertbank.pixels import Pixels

# Playlists and concat scripts make FFmpeg open the paths and URLs that they name, so they are out.
CONTAINER_OPTIONS = {
    "format_whitelist": "mov,avi,matroska,mpeg,mpegts,mpegvideo,gif,asf",
    "protocol_whitelist": "none",
    "max_pixels": str(limits.IMAGE_PIXELS),
}
TURNS = {
    90: Image.Transpose.ROTATE_90,
    180: Image.Transpose.ROTATE_180,
    270: Image.Transpose.ROTATE_270,
}
MISSING_SECONDS, MISSING_SHARE = 0.5, 0.05


def recognise(stream: BinaryIO) -> InputContainer | None:
    try:
        return av.open(stream, "r", options=CONTAINER_OPTIONS, metadata_errors="replace")
    except (av.FFmpegError, OSError):
        return None


def read(container: InputContainer) -> Iterator[Frame]:
    with container:
        if not container.streams.video:
            raise NotAnImageError("holds no video track")
        track = container.streams.video[0]
        if not track.width:  # FFmpeg forgets a size that `max_pixels` forbids.
            raise UnreadableError(
                f"is damaged, or has frames over the limit of {limits.IMAGE_PIXELS:,} pixels"
            )
        frames.require_size(track.width, track.height)
        track.codec_context.options = {"max_pixels": CONTAINER_OPTIONS["max_pixels"]}
        aspect = float(track.sample_aspect_ratio or 1)
        step = 1 / float(track.guessed_rate or 25)
        index, start, time = -1, None, -step
        for index, frame in enumerate(_decode(container, track)):
            if frame.time is None:
                time += step
            else:
                start = frame.time - (time + step) if start is None else start
                time = max(frame.time - start, time)
            yield Frame(partial(_shown, frame, aspect), index, round(time, 6))
        if index < 0:
            raise UnreadableError("is a video without frames")


def _decode(container: InputContainer, track: av.VideoStream) -> Iterator[av.VideoFrame]:
    end = 0.0
    for packet in container.demux():
        if packet.pts is not None and packet.time_base:
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is track:
            if packet.is_corrupt:
                raise UnreadableError("is truncated or damaged (a frame is incomplete)")
            yield from track.decode(packet)

    # An AVI's duration comes from its frame count, which is often wrong in sound files.
    promised = (container.duration or 0) / av.time_base if container.format.name != "avi" else 0
    if end and promised - end > max(MISSING_SECONDS, MISSING_SHARE * promised):
        raise UnreadableError(f"is truncated (it ends after {end:.1f} of {promised:.1f} seconds)")


def _shown(frame: av.VideoFrame, aspect: float) -> Pixels:
    image = Image.fromarray(frame.to_ndarray(format="rgb24"))
    rotation = frame.rotation % 360
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if a * d < b * c:  # The video is mirrored, which its rotation does not tell.
            image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    if rotation in TURNS:
        image = image.transpose(TURNS[rotation])
    return frames.from_image(image, 1 / aspect if rotation in (90, 270) else aspect)
