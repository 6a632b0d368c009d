"""The plots of a run. They are drawn from counts and rates, never from an image."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, PercentFormatter

from expertbank.bank.routing.noise_region import ALPHAS, BETAS, NoiseRegion
from expertbank.evaluation.scoring import Evaluation
from expertbank.percentages import percent
from expertbank.reports import MARK, lettering
from expertbank.settings import CONTINUUM_SIZES, ROUTERS

STYLE = {
    "text.parse_math": False,  # A label with two dollar signs is still a label.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
}
MOST_ANNOTATED_CELLS = 400


@contextmanager
def plot(
    file: Path, title: str, x: str, y: str, size: tuple[float, float] = (6, 4.2)
) -> Iterator[Axes]:
    """Give axes to draw on, and save them. Users' names go through `lettering.labels` first."""
    title = "\n".join(map(lettering.legible, title.split("\n")))
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(size, layout="constrained")
        yield figure.add_subplot(title=title, xlabel=x, ylabel=y)
        for text in figure.findobj(Text):
            text.set_fontfamily(lettering.fonts_for([text.get_text()]))
        figure.savefig(file, dpi=110, metadata={"Title": MARK})


def accuracy_by_continuum(evaluation: Evaluation, title: str, file: Path) -> None:
    with plot(file, title, "Images known to share a task", "Accuracy") as axes:
        for router, line in zip(ROUTERS, ("o-", "s--", "^:"), strict=True):
            accuracies = [evaluation.of(router, size).accuracy for size in CONTINUUM_SIZES]
            axes.plot(CONTINUUM_SIZES, accuracies, line, label=router)
        axes.set_xticks(CONTINUUM_SIZES)
        axes.set_ylim(top=1.005)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(title="Router", frameon=False)


def confusion(evaluation: Evaluation, title: str, file: Path) -> None:
    """Draw the confusion matrix, without the columns of labels that were never given."""
    rows = evaluation.confusion
    columns = sorted({*rows, *(label for row in rows.values() for label in row if row[label])})
    counts = np.array([[row.get(label, 0) for label in columns] for row in rows.values()])
    shares = counts / counts.sum(axis=1, keepdims=True)
    size = (min(4 + 0.5 * len(columns), 20), min(3 + 0.4 * len(rows), 16))
    with plot(file, title, "Predicted", "True", size) as axes:
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        shown = dict(zip(columns, lettering.labels(columns), strict=True))
        axes.set_xticks(range(len(columns)), shown.values(), rotation=35, ha="right")
        axes.set_yticks(range(len(rows)), [shown[label] for label in rows])
        for (row, column), count in np.ndenumerate(
            counts if counts.size <= MOST_ANNOTATED_CELLS else []
        ):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour)


def reliability(evaluation: Evaluation, title: str, file: Path) -> None:
    bins = evaluation.reliability
    title = f"{title}\nExpected calibration error {percent(evaluation.calibration_error or 0)}"
    with plot(
        file, title, "Confidence (a dot's area is its share of the images)", "Accuracy"
    ) as axes:
        axes.axline((0, 0), (1, 1), color="grey", linestyle=":")
        areas = [10 + 600 * each.images / evaluation.images for each in bins]
        axes.scatter([each.confidence for each in bins], [each.accuracy for each in bins], areas)
        axes.set(xlim=(0, 1.06), ylim=(-0.04, 1.08))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))


def region_map(
    accuracies: Mapping[tuple[float, float], float],
    chosen: Sequence[NoiseRegion],
    title: str,
    file: Path,
) -> None:
    """Draw the CTP paper's figure 4, from the accuracy at each (α, β)."""
    grid = [[accuracies[alpha, beta] for alpha in ALPHAS] for beta in BETAS]
    normalisations = ", ".join(sorted({region.normalisation for region in chosen}))
    with plot(file, f"{title} ({normalisations} logits)", "α", "β") as axes:
        axes.figure.colorbar(axes.pcolormesh(ALPHAS, BETAS, grid), format=PercentFormatter(1))
        for regions, marker, label in (
            (chosen, "*", "chosen"),
            ([NoiseRegion()], "o", "the paper's"),
        ):
            alphas, betas = [each.alpha for each in regions], [each.beta for each in regions]
            axes.plot(alphas, betas, marker, ms=12, color="white", mec="black", label=label)
        axes.figure.legend(loc="outside lower center", ncols=2, frameon=False)


def logits(
    experts: Mapping[str, Sequence[float]], right: str, ends: Sequence[float], kind: str, file: Path
) -> None:
    """Draw the CTP paper's figure 1b: the noise region on the histogram of all experts' logits."""
    own = np.array(experts[right])
    others = np.array([value for task in experts if task != right for value in experts[task]])
    edges = np.array(ends)
    if kind == "softmax":  # Nearly all lie at 0 or at 1, and so do the region's ends.
        own, others, edges = (np.log(p + 1e-9) - np.log1p(1e-9 - p) for p in (own, others, edges))
        kind = "softmax, as log odds"
    with plot(file, "The noise region", f"Logit ({kind})", "Logits") as axes:
        axes.axvspan(edges[0], edges[1], color="tab:red", alpha=0.15, label="noise region")
        labels = [f"the expert of {lettering.labels([right])[0]}", "the other experts"]
        axes.hist([own, others], 24, stacked=True, color=["tab:blue", "grey"], label=labels)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.figure.legend(loc="outside lower center", ncols=3, frameon=False)
