"""The command `demo`, which does the main job on synthetic images."""

from dataclasses import dataclass
from pathlib import Path

from expertbank import progress
from expertbank.api.adaptify import Adapted, adaptify
from expertbank.api.drift import DriftReport, drift
from expertbank.api.evaluate import evaluate
from expertbank.api.explain import Explanations, explain
from expertbank.api.learn import Outcome, learn
from expertbank.api.options import LearnOptions
from expertbank.api.predict import Predictions, predict
from expertbank.api.versions import report
from expertbank.data import synthetic
from expertbank.reports.evaluation import SourceEvaluation
from expertbank.settings import Policy, Settings


@dataclass(frozen=True)
class Demo:
    home: str
    samples: str
    learned: list[Outcome]
    evaluation: SourceEvaluation
    predictions: Predictions
    explanations: Explanations
    drift: DriftReport
    adapted: Adapted
    report: str


def demo(
    folder: Path | str = "expertbank-demo", *, settings: Settings | Path | str | None = None
) -> Demo:
    """Learn three synthetic tasks in turn, then try the bank on new images and videos.

    Everything goes into `folder`, whatever registry and policy the environment names.
    """
    folder = Path(folder)
    home, data = folder / "home", folder / "synthetic"
    synthetic.write_tasks(data)
    samples = synthetic.write_task(data / "samples", list(synthetic.PATTERNS), 1, seed=2)
    darker = synthetic.write_task(data / "darker", list(synthetic.PATTERNS), 10, seed=3, gain=0.7)
    options: LearnOptions = {
        "settings": settings,
        "policy": Policy(manual_approval=False),
        "home": home,
    }
    learned = []
    for task, patterns in synthetic.TASKS.items():
        progress.announce(f"\nThe synthetic task {task!r} arrives: {', '.join(patterns)}")
        page = folder / f"{task}.html"
        learned.append(learn(data / task, task, domain=synthetic.DOMAIN, report=page, **options))

    progress.announce("\nSynthetic videos of 'lines' arrive, in which some frames mislead")
    adapted = adaptify(data / "lines", "lines", videos=data / "videos", report=folder, **options)

    progress.announce("\nNew synthetic images arrive, and nothing says which task they belong to")
    return Demo(
        str(home),
        str(samples),
        learned,
        evaluate(data / "held-out", report=folder / "evaluation.html", home=home),
        predict(samples, home=home),
        explain(samples, report=folder / "heat-maps.html", home=home),
        drift(darker, report=folder / "drift.html", home=home),
        adapted,
        report(folder=folder, home=home),
    )
