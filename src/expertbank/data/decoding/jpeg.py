"""Reads a JPEG's frame header, of which the libraries do not tell enough before they decode."""

import struct
from typing import NamedTuple

FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class FrameHeader(NamedTuple):
    bits: int
    height: int
    width: int
    is_subsampled: bool


def frame_header(encoded: bytes) -> FrameHeader | None:
    at = 2
    while len(segment := encoded[at : at + 19]) == 19 and segment[0] == 0xFF:
        if segment[1] in FRAME_MARKERS:
            bits, height, width, channels = struct.unpack_from(">BHHB", segment, 4)
            return FrameHeader(bits, height, width, len(set(segment[11::3][:channels])) > 1)
        at += 1 if segment[1] == 0xFF else 2 + int.from_bytes(segment[2:4])
    return None
