"""The suite's tasks, learned into one bank without naming a domain, and what each one changes."""

import argparse
import shutil
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import arrivals
import feature_cache
import numpy as np
import suite_data
from arrivals import CleanTestSet, GrowingBank, learnable
from PIL import Image
from scanners import CHANGES
from suite_data import TASKS
from tabulate import tabulate

import expertbank
from expertbank.bank.bank import Bank
from expertbank.errors import DataError
from expertbank.evaluation import scoring
from expertbank.evaluation.outputs import Outputs
from expertbank.evaluation.truth import Truth
from expertbank.settings import CONTINUUM_SIZES, ROUTERS

CHANGED_IMAGES_PER_CLASS = 20


def count_changed(tests: list[CleanTestSet], before: Bank, after: Bank) -> Counter[str]:
    pairs = [p for t in tests for p in zip(t.answers(before), t.answers(after), strict=True)]
    return Counter(answers=len(pairs), changed=sum(old != new for old, new in pairs))


def learn_suite(bank: GrowingBank, tests: dict[str, CleanTestSet]) -> None:
    changes, estimates, before = Counter(), [], None
    for position, name in enumerate(TASKS):
        for number, classes in enumerate(TASKS[name]):
            metrics = bank.learn(f"{name}-{number + 1}", learnable(name, classes), name).metrics
            after, test = bank.champion(), tests[name]
            changes += count_changed(list(tests.values())[:position], before, after)
            right = np.array([each.nearest for each in test.answers(after)]) == test.truth
            for old, held in enumerate(TASKS[name][:number], start=1):
                truth = right[np.isin(test.truth, held.split(","))].mean()
                estimate = metrics[f"estimated_accuracy/{name}-{old}"]
                estimates.append([f"{name}-{old}", f"{name}-{number + 1}", estimate, truth])
            before = after
    print(tabulate(estimates, ["Old task", "After", "Estimate", "On test"], "github", ".1%"))
    print("Other domains, as tasks arrived:", changes["changed"], "of", changes["answers"])


def retire_one(bank: GrowingBank, tests: dict[str, CleanTestSet]) -> None:
    before = bank.champion()
    expertbank.retire("skin-2", home=bank.home)
    others = [test for name, test in tests.items() if name != "skin"]
    changes = count_changed(others, before, bank.champion())
    print("Other domains, as a task was retired:", changes["changed"], "of", changes["answers"])
    expertbank.rollback(home=bank.home)


def show_routers(bank: Bank, tests: dict[str, CleanTestSet]) -> None:
    rows = []
    for test in (test for name, test in tests.items() if len(TASKS[name]) > 1):
        outputs = Outputs.of(bank, test.features)
        score = scoring.score(bank, outputs, Truth.by_name(bank, test.truth, outputs.domain))
        for router in ROUTERS:
            figures = (score.of(router, size) for size in CONTINUUM_SIZES)
            cells = (f"{100 * a.accuracy:.1f} ({100 * a.task_accuracy:.1f})" for a in figures)
            rows.append([test.name, router, *cells])
        calibration = bank.domain_of(f"{test.name}-1").calibration
        weights = {size: round(each.region_in_blend, 2) for size, each in calibration.items()}
        print(test.name, calibration[1].region, "weighs in the blend:", weights)
    print(tabulate(rows, ["Set", "Router", *CONTINUUM_SIZES], "github"))


def compare_headlines(bank: GrowingBank, tests: dict[str, CleanTestSet]) -> None:
    for name, test in tests.items():
        result = expertbank.evaluate(suite_data.source(name, bank.folder), home=bank.home)
        given = expertbank.predict([scan.path for scan in test.scans], home=bank.home)
        by_hand = np.mean(np.array([each.nearest for each in given]) == test.truth)
        print(
            f"{name}: evaluate {result.of().accuracy:.4f}, predict {by_hand:.4f}, for",
            *result.of().by_task,
        )


def changed_scanners(bank: GrowingBank, seed: int) -> None:
    """Offer a small batch under each change, from the sets in turn."""
    found, names = defaultdict(list), list(TASKS)
    for index, (kind, change) in enumerate(CHANGES.items()):
        name, batch = names[(index + seed) % len(names)], []
        (folder := bank.folder / "changed").mkdir()
        for label in TASKS[name][0].split(","):
            for scan in learnable(name, label)[::-3][:CHANGED_IMAGES_PER_CLASS]:
                change(Image.open(scan.path)).save(file := folder / f"{len(batch)}.png")
                batch.append(replace(scan, path=file))
        try:
            outcome = bank.offer("changed", batch)
        except DataError as error:
            found["asked for" if "--domain" in str(error) else "refused"].append(f"{name} {kind}")
        else:
            is_right = outcome.domains["changed"] == f"{name}-1"
            found["right" if is_right else "wrong"].append(f"{name} {kind} ({outcome.verdict})")
            if outcome.verdict == "passed":
                expertbank.rollback(home=bank.home)
        shutil.rmtree(folder)
    print("A changed scanner's domain:", dict(found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    chosen_seed = parser.parse_args().seed
    feature_cache.install()
    test_sets = {name: CleanTestSet(name) for name in TASKS}
    with tempfile.TemporaryDirectory() as scratch:
        learn_suite(growing := GrowingBank(Path(scratch), chosen_seed), test_sets)
        print(dict(arrivals.VERDICTS))
        show_routers(growing.champion(), test_sets)
        compare_headlines(growing, test_sets)
        retire_one(growing, test_sets)
        changed_scanners(growing, chosen_seed)
