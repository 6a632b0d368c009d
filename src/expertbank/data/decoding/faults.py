"""Why one file gives no image. Each message completes a sentence that starts with its name."""


class UnreadableError(Exception):
    """One file cannot be decoded."""


class NotAnImageError(UnreadableError):
    """The file is sound as far as anyone can tell, and holds no picture."""

    kind = "not images"
    """What such files are, as a count of them says it."""


class DerivedObjectError(NotAnImageError):
    """The file belongs to an examination, and is none of its scans."""

    kind = "segmentations, doses, reports or other objects that are not scans"


def damaged(reason: str) -> UnreadableError:
    return UnreadableError(f"is truncated or damaged ({reason})")


def not_read(kind: str) -> UnreadableError:
    return UnreadableError(f"is {kind}, which expertbank does not read")
