"""Labels along a video, as in the Adaptify paper's figure 3."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby
from pathlib import Path

import matplotlib
from matplotlib.patches import Patch

from expertbank.reports import plots

BLANK = "#e3e6ea"


def draw(
    tracks: Mapping[str, Sequence[str | None]],
    classes: Sequence[str],
    title: str,
    file: Path,
    blank: str = "unlabelled",
) -> None:
    """Draw a bar for each track, which has a class or None for each frame."""
    palette = matplotlib.colormaps["tab10" if len(classes) <= 10 else "tab20"]
    colours = {name: palette(index % palette.N) for index, name in enumerate(classes)}
    with plots.plot(file, title, "Frame", "", (9, min(1.8 + 0.35 * len(tracks), 60))) as axes:
        for place, labels in enumerate(tracks.values()):
            runs = [(label, len(list(run))) for label, run in groupby(labels)]
            lengths = [length for _, length in runs]
            spans = list(zip(accumulate(lengths, initial=0), lengths, strict=False))
            fills = [BLANK if label is None else colours[label] for label, _ in runs]
            axes.broken_barh(spans, (place - 0.4, 0.8), facecolors=fills)
        axes.set_yticks(range(len(tracks)), list(tracks))
        axes.invert_yaxis()
        axes.margins(x=0, y=0.02)
        key = {plots.short(name): colour for name, colour in colours.items()}
        if any(None in labels for labels in tracks.values()):
            key[blank] = matplotlib.colors.to_rgba(BLANK)
        patches = [Patch(color=colour) for colour in key.values()]
        axes.figure.legend(patches, list(key), loc="outside lower center", ncols=5, frameon=False)
