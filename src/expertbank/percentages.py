"""Writes shares for people. Rounding never turns "nearly all" into all, or "a few" into none."""

import math


def digits(share: float) -> str:
    """Return a share in per cent, with one decimal and without the sign."""
    return f"{100 * _off_the_ends(share):z.1f}"


def percent(share: float) -> str:
    return f"{digits(share)}%"


def fraction(share: float) -> str:
    """Return a share with three decimals, as an AUC is written."""
    return f"{_off_the_ends(share):z.3f}"


def target(share: float) -> str:
    """Return a share that a user chose, with as many decimals as it has."""
    return f"{100 * share:.10g}%"


def confidence(probability: float) -> str:
    """Return a model's confidence. It is never certain, even where its arithmetic says 1."""
    return ">99.9%" if probability > 0.999 else percent(probability)


def rounded_confidence(probability: float) -> float:
    """Return a confidence for a spreadsheet, cut to four decimals so that it stays under 1."""
    return min(math.floor(probability * 10_000), 9999) / 10_000


def _off_the_ends(share: float) -> float:
    return min(max(share, 0.001), 0.999) if 0 < share < 1 else share
