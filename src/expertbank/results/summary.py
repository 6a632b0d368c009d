"""What `predict` says at its end: the counts by class, and any sign of drift."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from expertbank.bank.bank import Bank
from expertbank.inference.files import EmbeddedImages
from expertbank.results.files import FilePrediction
from expertbank.results.sample import Reservoir


@dataclass(frozen=True)
class Summary:
    images: int
    """The number of images and frames."""
    classes: dict[str, dict[str, int]]
    """How many got each class, by domain."""
    flagged: dict[str, dict[str, int]]
    unknown: int
    referred: int
    drift: list[str]
    """Sentences on any way in which the images differ from what was learned."""


class Tally:
    """Counts predictions as they pass, and keeps a sample of the images for the check of drift."""

    def __init__(self, bank: Bank) -> None:
        self.images = self._unknown = self._referred = 0
        self._classes: Counter[tuple[str, str]] = Counter()
        self._flagged: Counter[tuple[str, str]] = Counter()
        self._sample = Reservoir(bank, runs_backbones=False)

    def sampled(self, batches: Iterable[EmbeddedImages]) -> Iterator[EmbeddedImages]:
        for batch in batches:
            self._sample.add(batch)
            yield batch

    def add(self, predictions: Iterable[FilePrediction]) -> None:
        for each in predictions:
            self.images += 1
            self._unknown += each.unknown
            self._referred += each.refer
            self._flagged.update((each.domain, label) for label in each.flagged)
            if each.label is not None:
                self._classes[each.domain, each.label] += 1

    def summary(self) -> Summary:
        classes, flagged = map(_by_domain, (self._classes, self._flagged))
        reasons = [reason.text for reason in self._sample.drift().reasons]
        return Summary(self.images, classes, flagged, self._unknown, self._referred, reasons)


def _by_domain(counts: Counter[tuple[str, str]]) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = {}
    for (domain, label), count in sorted(counts.items()):
        found.setdefault(domain, {})[label] = count
    return found
