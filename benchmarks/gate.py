"""The default gate's verdicts on honest and on bad tasks. It sees no test image.

Each set's patients are dealt into two halves. The bank learns one, and is offered the other.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import feature_cache
import numpy as np
from arrivals import GrowingBank, by_patient, learnable
from suite_data import TASKS, Scan
from tabulate import tabulate

import expertbank
from expertbank.api.learn import Outcome
from expertbank.registry.store import Registry

VERDICTS = ("passed", "waiting", "refused")


def offers(scans: list[Scan], seed: int) -> Iterator[tuple[str, list[Scan]]]:
    random, labels = np.random.default_rng(seed), [scan.label for scan in scans]
    first, second = random.permutation(sorted(set(labels)))[:2].tolist()

    def relabelled(new: list[str]) -> list[Scan]:
        return [replace(scan, label=label) for scan, label in zip(scans, new, strict=True)]

    yield "An honest batch", scans
    yield "An honest batch of one class", [scan for scan in scans if scan.label == first]
    others = random.permutation(labels).tolist()
    noisy = [
        other if random.random() < 0.5 else own for own, other in zip(labels, others, strict=True)
    ]
    yield "Half of the labels shuffled", relabelled(noisy)
    yield "Shuffled labels", relabelled(random.permutation(labels).tolist())
    yield (
        "Two names swapped",
        relabelled([{first: second, second: first}.get(c, c) for c in labels]),
    )
    renamed = relabelled(["renamed" if label == first else label for label in labels])
    yield "One class renamed, beside known ones", renamed
    yield "One class renamed, alone", [scan for scan in renamed if scan.label == "renamed"]
    yield (
        "One class under another's name",
        [replace(s, label=second) for s in scans if s.label == first],
    )


def describe(outcome: Outcome, home: Path) -> str:
    file = Registry(home=home).client.download_artifacts(
        outcome.run_id, "evaluation/assessment.json"
    )
    seen = json.loads(Path(file).read_text())["comparison"]
    nearest = min((each["separation"] for each in seen["nearest_classes"]), key=lambda s: s["low"])
    separation = "{value:.1f} ({low:.1f} to {high:.1f})".format(**nearest)
    return f"{outcome.verdict}, skill {seen['skill']}, least separation {separation}"


def main(folder: Path, seed: int) -> None:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for name in TASKS:
        bank, (known, other) = (
            GrowingBank(folder, seed),
            by_patient(learnable(name), (0.5, 0.5), seed),
        )
        bank.learn(name, known, name)
        for kind, scans in offers(other, seed):
            outcome = bank.offer("offered", scans, domain=name)
            counts[kind][outcome.verdict] += 1
            print(f"{name}, {kind}: {describe(outcome, bank.home)}", flush=True)
            if outcome.verdict == "passed":
                expertbank.rollback(home=bank.home)
    rows = [[kind, *(found[each] for each in VERDICTS)] for kind, found in counts.items()]
    print(tabulate(rows, ["Task", *VERDICTS], "github"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    feature_cache.install()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().seed)
