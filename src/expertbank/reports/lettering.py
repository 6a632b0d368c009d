"""Makes users' names fit to be drawn: short, in letters that a font has, and still different."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

LONGEST = 28
DEFAULT_FONT = "DejaVu Sans"
PLACEHOLDER_FONT = "Last Resort"  # It draws one box for all the letters of a script.


def labels(names: Iterable[str], longest: int = LONGEST) -> list[str]:
    """Return a label for each name. Different names get different labels."""
    names = list(names)
    distinct = list(dict.fromkeys(names))
    shown = {name: _shortened(name, distinct, longest) for name in distinct}
    counts = Counter(" ".join(each.split()) for each in shown.values())
    for number, (name, label) in enumerate(shown.items(), start=1):
        shown[name] = legible(label) + f" ({number})" * (counts[" ".join(label.split())] > 1)
    return [shown[name] for name in names]


def legible(text: str) -> str:
    """Write control characters, and letters that no installed font has, as their code points."""
    return "".join(each if _font_for(each) else f"<{ord(each):X}>" for each in text)


def fonts_for(texts: Iterable[str]) -> list[str]:
    """Return the fonts that between them have the texts' letters, the default first."""
    found = map(_font_for, sorted(set("".join(texts))))
    return list(dict.fromkeys([DEFAULT_FONT, *filter(None, found)]))


def _shortened(name: str, others: Sequence[str], longest: int) -> str:
    """Keep a long name's start, and the place at which it parts from the name most like it."""
    if len(name) <= longest:
        return name
    shared = max((_shared_start(name, other) for other in others if other != name), default=0)
    if shared < longest - 2:
        return name[: longest - 1] + "…"
    half = longest // 2
    start = min(shared - half // 2, len(name) - half)
    return name[: half - 1] + "…" + name[start : start + half] + "…" * (start + half < len(name))


def _shared_start(first: str, second: str) -> int:
    pairs = list(zip(first, second, strict=False))
    return next((at for at, (a, b) in enumerate(pairs) if a != b), len(pairs))


@cache
def _font_for(character: str) -> str | None:
    if unicodedata.category(character) in ("Cc", "Cs", "Cn"):
        return None
    installed = {font.name for font in font_manager.fontManager.ttflist}
    names = (name for name in sorted(installed) if not name.startswith(PLACEHOLDER_FONT))
    return next((name for name in (DEFAULT_FONT, *names) if _has(name, character)), None)


def _has(font: str, character: str) -> bool:
    return bool(_opened(font).get_char_index(ord(character)))


@cache
def _opened(font: str) -> FT2Font:
    return FT2Font(font_manager.findfont(font_manager.FontProperties(family=[font])))
