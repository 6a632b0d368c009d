"""Labels along a video, as in the Adaptify paper's figure 3."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby
from pathlib import Path

import matplotlib
from matplotlib.patches import Patch

from expertbank.reports import lettering, plots

BLANK = "#e3e6ea"
LONGEST_TRACK = 40
LEGEND_LETTERS = 110  # So many fit on a line.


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
        axes.set_yticks(range(len(tracks)), lettering.labels(tracks, LONGEST_TRACK))
        axes.invert_yaxis()
        axes.margins(x=0, y=0.02)
        key = list(zip(lettering.labels(colours), colours.values(), strict=True))
        if any(None in labels for labels in tracks.values()):
            key.append((blank, matplotlib.colors.to_rgba(BLANK)))
        patches, names = [Patch(color=colour) for _, colour in key], [name for name, _ in key]
        columns = max(min(LEGEND_LETTERS // (max(map(len, names), default=0) + 6), 5), 1)
        axes.figure.legend(patches, names, loc="outside lower center", ncols=columns, frameon=False)
