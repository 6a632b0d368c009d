"""When two spellings of a label or of a patient's id are one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))


@lru_cache(maxsize=2**12)
def key(text: str) -> str:
    """Return what spellings share that differ in case, Unicode form, spaces, or as 1 and 1.0 do."""
    plain = unicodedata.normalize("NFKC", text.translate(INVISIBLE).casefold()).casefold()
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(plain.split()))


def commonest(texts: Iterable[str]) -> dict[str, str]:
    """Map each text to the commonest of its spellings. Of equally common ones, the first sorted."""
    counts = Counter(texts)
    chosen: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        chosen.setdefault(key(text), text)
    return {text: chosen[key(text)] for text in counts}


def as_known(texts: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Map each text to its spelling among `known`, or else to itself."""
    known = set(known)
    by_key = {key(each): each for each in sorted(known)}
    return {text: text if text in known else by_key.get(key(text), text) for text in texts}


def zero_padded(texts: Iterable[str], known: Iterable[str] = ()) -> dict[str, str]:
    """Map each number to another that differs from it only in leading zeros, as 01 does from 1.

    A spreadsheet may have dropped the zeros, or they may be two things. Nobody can tell which.
    """
    first = {key(text).lstrip("0"): text for text in known if key(text).isdecimal()}
    twins = {}
    for text in sorted(text for text in set(texts) if key(text).isdecimal()):
        if key(other := first.setdefault(key(text).lstrip("0"), text)) != key(text):
            twins[text] = other
    return twins


def tidy(text: str) -> str:
    """Trim and compose text, as macOS spells the Ö of a folder's name with two characters."""
    return unicodedata.normalize("NFC", printable(text).strip())


def printable(name: str) -> str:
    """Return a file name in which any bytes that are not UTF-8 are written as escapes."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
