"""Makes users' names fit to be drawn: short, in letters that a font has, and still different."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

LONGEST = 28
DEFAULT_FONT, REGULAR = "DejaVu Sans", ("normal", 400)
PLACEHOLDER_FONT = "Last Resort"  # It draws one box for all the letters of a script.


def labels(names: Iterable[str], longest: int = LONGEST) -> list[str]:
    """Return a label for each name. Different names get different labels."""
    names = list(names)
    spelled = {name: legible(name) for name in names}
    shown = {name: _shortened(text, spelled.values(), longest) for name, text in spelled.items()}
    counts = Counter(" ".join(each.split()) for each in shown.values())
    for number, (name, label) in enumerate(shown.items(), start=1):
        shown[name] = label + f" ({number})" * (counts[" ".join(label.split())] > 1)
    return [shown[name] for name in names]


def legible(text: str) -> str:
    """Write control characters, and letters that no installed font has, as their code points."""
    return "".join(each if _font_for(each) else f"<{ord(each):X}>" for each in text)


def fonts_for(texts: Iterable[str]) -> list[str]:
    """Return the fonts that between them have the texts' letters, the default first."""
    found = map(_font_for, sorted(set("".join(texts))))
    return list(dict.fromkeys([DEFAULT_FONT, *filter(None, found)]))


def _shortened(name: str, others: Iterable[str], longest: int) -> str:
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
    regular = (f for f in font_manager.fontManager.ttflist if (f.style, f.weight) == REGULAR)
    fonts = sorted(regular, key=lambda font: (font.name != DEFAULT_FONT, font.name))
    having = (font.name for font in fonts if _opened(font.fname).get_char_index(ord(character)))
    return next((name for name in having if not name.startswith(PLACEHOLDER_FONT)), None)


@cache
def _opened(file: str) -> FT2Font:
    return FT2Font(file)
