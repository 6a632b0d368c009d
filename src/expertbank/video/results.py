"""What `adaptify` found. It names no file and no patient."""

from dataclasses import dataclass, field

from expertbank.video.metrics import Figures
from expertbank.video.tuning import Attempt

MAIN = "main"
FOLDER, RESULTS = "video", "results.json"
"""The folder among a run's artifacts, and the file in it."""


@dataclass(frozen=True)
class SmootherResult:
    """The figures of one smoother, or of one model by itself."""

    name: str
    """`main`, `hmm`, `moving-average`, or `adaptify/` or `auxiliary/` and that model's name."""
    validation_score: float
    test: Figures
    frames_per_second: float
    """The speed, with decoding and the main model counted in."""
    parameters: dict[str, float] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)
    """All the parameters that tuning tried. A model by itself has none."""
    window_accuracy: float | None = None
    """The accuracy under the paper's protocol, if that was asked for."""


@dataclass(frozen=True)
class Results:
    """The figures of every smoother that was tried, and which one was chosen."""

    task: str
    chosen: str
    rows: list[SmootherResult]
    videos: dict[str, int]
    """The number of videos in each split."""
    frames: dict[str, int]
    notes: list[str]

    def row(self, name: str) -> SmootherResult:
        return next(row for row in self.rows if row.name == name)

    def metrics(self) -> dict[str, float]:
        """Return all figures in one mapping, for MLflow and DVC. `chosen` repeats the winner's."""
        flat: dict[str, float] = {}
        rows = {row.name: row for row in self.rows} | {"chosen": self.row(self.chosen)}
        for name, row in rows.items():
            values: dict[str, float | None] = {
                "validation_score": row.validation_score,
                "frames_per_second": row.frames_per_second,
                "window_accuracy": row.window_accuracy,
            }
            for key, figure in row.test.overall.items():
                values |= {key: figure.value, f"{key}_low": figure.low, f"{key}_high": figure.high}
            flat |= {f"video_{key}/{name}": v for key, v in values.items() if v is not None}
        return flat
