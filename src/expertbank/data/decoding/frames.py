"""What every decoder offers: the extent of a file, and its frames."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

from expertbank.data import limits
from expertbank.data.decoding.depth import Display, Picture
from expertbank.data.decoding.faults import UnreadableError
from expertbank.parallel import map_ahead
from expertbank.pixels import Pixels


@dataclass(frozen=True, slots=True)
class Frame:
    picture: Callable[[], Picture]
    """This converts the frame, and is called only for the frames that are used."""
    index: int | None = None
    """The frame's number in its video or stack, or None for a still image."""
    time: float | None = None
    patient: str = ""
    study: str = ""

    @classmethod
    def of(cls, picture: Picture, index: int | None = None) -> Self:
        return cls(lambda: picture, index)

    def pixels(self, display: Display = Display()) -> Pixels:  # noqa: B008
        return display.show(self.picture())


class Extent(NamedTuple):
    frames: int
    pixels: int
    """The number of pixels in one frame."""


class Decoder(Protocol):
    """An opened file, of which only the header has been read. Call one of its methods, once."""

    def extent(self) -> Extent: ...

    def frames(self) -> Iterator[Frame]: ...


def with_pixels(frames: Iterable[Frame], display: Display) -> Iterator[tuple[Frame, Pixels]]:
    """Convert a video's frames on all cores. A stack's may be large, and are reduced at once."""
    waiting = (
        replace(frame, picture=frame.pixels(display).view) if frame.time is None else frame
        for frame in frames
    )
    return map_ahead(lambda frame: (frame, frame.pixels(display)), waiting)


def require_size(width: int, height: int) -> None:
    if width * height > limits.IMAGE_PIXELS:
        raise UnreadableError(
            f"has {width:,} × {height:,} pixels, over the limit of {limits.IMAGE_PIXELS:,}"
        )
