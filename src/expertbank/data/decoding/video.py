"""Video files, decoded in order. Frames are counted by decoding, and timed by their timestamps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from expertbank.data import limits
from expertbank.data.decoding import conversion, depth
from expertbank.data.decoding.faults import NotAnImageError, UnreadableError, damaged, not_read
from expertbank.data.decoding.frames import Extent, Frame, require_size

# Playlists and concat scripts make FFmpeg open the paths and URLs that they name, so they are out.
CONTAINER_OPTIONS = {
    "format_whitelist": "mov,avi,matroska,mpeg,mpegts,mpegvideo,gif,asf,mxf,flv,ogg,dv,h264,hevc",
    "protocol_whitelist": "none",
    "max_pixels": str(limits.IMAGE_PIXELS),
}
MISSING_SECONDS, MISSING_SHARE = 0.5, 0.05
JITTER_FRAMES = 4
"""Some containers give reordered frames each other's times, which are at most this far apart."""
JOIN_PACKETS = 4
"""Where two recordings were joined, the clock jumps within this many packets of the break."""


class Video:
    def __init__(self, container: InputContainer) -> None:
        if not container.streams.video:
            raise NotAnImageError("holds no video track")
        self._container, self._track = container, container.streams.video[0]
        if self._track.cctx is None:
            raise not_read("a video in an unknown codec")
        self._size = self._track.cctx.width, self._track.cctx.height
        if not all(self._size):  # FFmpeg forgets a size that `max_pixels` forbids.
            raise UnreadableError(
                f"has frames of no known size, or over the limit of {limits.IMAGE_PIXELS:,} pixels"
            )
        require_size(*self._size)

    def extent(self) -> Extent:
        """Count the packets, as a header's number of frames is often missing or wrong.

        The count stops once it is over what one request may hold.
        """
        with self._container:
            packets = (packet for packet in self._container.demux(self._track) if packet.size)
            count = sum(1 for _ in islice(packets, limits.REQUEST_IMAGES + 1))
            return Extent(count, math.prod(self._size))

    def frames(self) -> Iterator[Frame]:
        with self._container:
            self._track.cctx.options = {"max_pixels": CONTAINER_OPTIONS["max_pixels"]}
            aspect = float(self._track.sample_aspect_ratio or 1)
            clock = _Clock(step=1 / float(self._track.guessed_rate or 25))
            for index, frame in enumerate(self._decode()):
                yield Frame(partial(_picture, frame, aspect), index, clock.tell(frame.time))

    def _decode(self) -> Iterator[av.VideoFrame]:
        container, end, last_time, since_break = self._container, 0.0, 0.0, None
        for packet in container.demux():
            if packet.pts is not None and packet.time_base:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not self._track:
                continue
            # A transport stream has a break both where data was lost and where it was joined.
            time = float((packet.dts or 0) * (packet.time_base or 0)) if packet.size else last_time
            if since_break is not None:
                since_break = since_break + 1 if 0 <= time - last_time < 1 else None
            if packet.is_corrupt and since_break is None:
                since_break = 0 if container.format.name == "mpegts" else JOIN_PACKETS
            if since_break == JOIN_PACKETS:
                break
            last_time = time
            yield from self._track.decode(packet)
        if since_break is not None:
            raise damaged("a frame is incomplete")

        # An AVI's duration comes from its frame count, which is often wrong in sound files. That of
        # an MPEG stream comes from its first and last timestamps, which may be of two recordings.
        is_stated = container.format.name not in ("avi", "mpeg", "mpegts")
        promised = (container.duration or 0) / av.time_base if is_stated else 0
        if end and promised - end > max(MISSING_SECONDS, MISSING_SHARE * promised):
            raise UnreadableError(
                f"is truncated (it ends after {end:.1f} of {promised:.1f} seconds)"
            )


def recognise(stream: BinaryIO) -> Video | None:
    stream.seek(0)
    try:
        container = av.open(stream, "r", options=CONTAINER_OPTIONS)
    except MemoryError:
        raise
    except (av.FFmpegError, OSError):
        return None
    return Video(container)


@dataclass
class _Clock:
    """Turns timestamps into seconds from the start. Where they restart, it runs on."""

    step: float
    _time: float | None = None
    _offset: float = 0.0
    _first_stamp: float | None = None
    _last_stamp: float | None = None

    def tell(self, stamp: float | None) -> float:
        last = -self.step if self._time is None else self._time
        is_stuck, self._last_stamp = stamp == self._last_stamp, stamp
        if stamp is None or is_stuck:
            self._time = last + self.step
            return round(self._time, 6)
        has_fallen = stamp + self._offset < last - JITTER_FRAMES * self.step
        if self._first_stamp is None or stamp <= self._first_stamp or has_fallen:
            self._first_stamp, self._offset = stamp, last + self.step - stamp
        self._time = max(stamp + self._offset, last)
        return round(self._time, 6)


def _picture(frame: av.VideoFrame, aspect: float) -> depth.Picture:
    """Convert a frame. FFmpeg scales 10 and 12 bits well, but 16 may hold fewer than they say."""
    is_deep = frame.format.components[0].bits == 16 and (
        frame.format.is_rgb or frame.format.name.startswith(("gray", "ya"))
    )
    deep_form = "rgb48le" if frame.format.is_rgb else "gray16le"
    values: NDArray[Any] = frame.to_ndarray(format=deep_form if is_deep else "rgb24")
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if a * d < b * c:  # The video is mirrored, which its rotation does not tell.
            values = values[::-1]
    turns = 0 if frame.rotation % 90 else frame.rotation // 90
    values, aspect = np.rot90(values, turns), 1 / aspect if turns % 2 else aspect
    if is_deep:
        return depth.DeepImage(values, aspect, was_read_at_16_bits=True)
    return conversion.from_bytes(values, aspect)
