"""`demo`: the main job, on synthetic images."""

from dataclasses import dataclass
from pathlib import Path

from expertbank import progress
from expertbank.api.evaluate import Result, evaluate
from expertbank.api.learn import Outcome, learn
from expertbank.api.predict import Predictions, predict
from expertbank.data import synthetic
from expertbank.settings import Settings

IMAGES_TO_LEARN, IMAGES_TO_EVALUATE, IMAGES_TO_PREDICT = 150, 40, 1


@dataclass(frozen=True)
class Demo:
    home: str
    samples: str
    learned: list[Outcome]
    evaluation: Result
    predictions: Predictions


def demo(
    folder: Path | str = "expertbank-demo", *, settings: Settings | Path | str | None = None
) -> Demo:
    """Learn three synthetic tasks in turn, then evaluate and predict on new images.

    Everything goes into `folder`, whatever registry the environment names.
    """
    folder = Path(folder)
    home, data = folder / "home", folder / "synthetic"
    learned = []
    for task, patterns in synthetic.TASKS.items():
        progress.stage(f"\nThe synthetic task {task!r} arrives: {', '.join(patterns)}")
        source = synthetic.write_task(data / task, patterns, IMAGES_TO_LEARN)
        report = folder / f"{task}.html"
        learned.append(learn(source, task, settings=settings, report=report, home=home))

    progress.stage("\nNew synthetic images arrive, and nothing says which task they belong to")
    held_out = synthetic.write_task(
        data / "held-out", list(synthetic.PATTERNS), IMAGES_TO_EVALUATE, seed=1
    )
    samples = synthetic.write_task(
        data / "samples", list(synthetic.PATTERNS), IMAGES_TO_PREDICT, seed=2
    )
    return Demo(
        str(home), str(samples), learned, evaluate(held_out, home=home), predict(samples, home=home)
    )
