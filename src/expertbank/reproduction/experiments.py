"""The CTP paper's table 1 and figures 2 to 4, from the logits of the networks that it compares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from expertbank.bank.routing import noise_region
from expertbank.bank.routing.noise_region import NORMALISATIONS, ExpertLogits, NoiseRegion
from expertbank.evaluation import scoring
from expertbank.evaluation.scoring import CONTINUA_PER_TASK

SIZES = (1, 2, 3, 5, 10, 15, 20)
TABLE_SIZE = 5
AT_THE_PAPERS = "{}, at the paper's α and β"


@dataclass(frozen=True, eq=False)
class SplitLogits:
    """The networks' logits on one split. Classes are numbered through the tasks, in order."""

    targets: Tensor  # (N,)
    class_counts: list[int]
    experts: dict[str, list[Tensor]]
    """The logits of each task's expert, by method."""
    whole: dict[str, list[Tensor]]
    """The logits of one whole network after each task, by method."""

    def classes(self, task: int) -> range:
        starts = [0, *accumulate(self.class_counts)]
        return range(starts[task], starts[task + 1])

    def logit_quantiles(self, method: str, tasks: int) -> list[Tensor]:
        experts = enumerate(self.experts[method][:tasks])
        return [noise_region.logit_quantiles(logits[self.images(task)]) for task, logits in experts]

    def images(self, task: int) -> Tensor:
        return torch.isin(self.targets, torch.tensor(self.classes(task))).nonzero()[:, 0]


@dataclass(frozen=True)
class Cell:
    alpha: float
    beta: float
    accuracy: float


@dataclass(frozen=True)
class SeedResult:
    """One seed's accuracies on the test split. Every region was chosen on the validation split."""

    seed: int
    stages: dict[str, list[list[float]]]
    """By method, after each task, the accuracy on each task so far: table 1 and figure 2."""
    regions: dict[str, NoiseRegion]
    task_accuracy: dict[int, float]
    """Figure 3: how often CTP picks the right task, by continuum size."""
    class_accuracy: dict[int, float]
    region_map: list[Cell]
    """Figure 4: CTP's class accuracy under the chosen normalisation."""


class Continua:
    """Continua as one method's experts see them, from the tasks whose `quantiles` are given."""

    def __init__(
        self, outputs: SplitLogits, method: str, quantiles: Sequence[Tensor], size: int, seed: int
    ) -> None:
        tasks = len(quantiles)
        drawn = [scoring.draw_continua(outputs.images(task), size, seed) for task in range(tasks)]
        images = torch.cat([each[torch.arange(CONTINUA_PER_TASK) % len(each)] for each in drawn])
        self.tasks = torch.arange(tasks).repeat_interleave(CONTINUA_PER_TASK)
        experts = [expert[images] for expert in outputs.experts[method][:tasks]]
        self.logits = ExpertLogits(
            torch.cat(experts, 2), outputs.class_counts[:tasks], torch.cat(list(quantiles))
        )
        hits = [
            logits.argmax(dim=2) + outputs.classes(task).start == outputs.targets[images]
            for task, logits in enumerate(experts)
        ]
        self._accuracy_if_chosen = torch.stack(hits, dim=2).double().mean(dim=1)

    def best(self, ranking: list[NoiseRegion]) -> NoiseRegion:
        return noise_region.rank(ranking, self.logits, one_hot(self.tasks).bool())

    def task_accuracy(self, region: NoiseRegion) -> float:
        return float((region.scores(self.logits).argmax(dim=1) == self.tasks).double().mean())

    def class_accuracies(self, region: NoiseRegion) -> list[float]:
        """Return the class accuracy on each task."""
        chosen = region.scores(self.logits).argmax(dim=1, keepdim=True)
        return (
            self._accuracy_if_chosen.gather(1, chosen).view(-1, CONTINUA_PER_TASK).mean(1).tolist()
        )


def trial(validation: SplitLogits, test: SplitLogits, seed: int) -> SeedResult:
    """Choose the noise regions on the validation split, and score all methods on the test split."""
    count = len(test.class_counts)
    stages = {method: _of_one_network(test, logits) for method, logits in test.whole.items()}
    regions = {}
    published = [NoiseRegion(normalisation=each) for each in NORMALISATIONS]
    for method in test.experts:
        for name, candidates in (
            (AT_THE_PAPERS.format(method), published),
            (method, noise_region.candidates()),
        ):
            stages[name] = []
            for tasks in range(1, count + 1):
                sizes = [size for size in SIZES if size <= TABLE_SIZE]
                regions[name] = _search(validation, method, tasks, sizes, candidates, seed)[-1]
                continua = Continua(
                    test, method, validation.logit_quantiles(method, tasks), TABLE_SIZE, seed
                )
                stages[name].append(continua.class_accuracies(regions[name]))

    by_size = _search(validation, "CTP", count, SIZES, noise_region.candidates(), seed)
    task_accuracy, class_accuracy, quantiles = {}, {}, validation.logit_quantiles("CTP", count)
    for size, region in zip(SIZES, by_size, strict=True):
        continua = Continua(test, "CTP", quantiles, size, seed)
        task_accuracy[size] = continua.task_accuracy(region)
        class_accuracy[size] = fmean(continua.class_accuracies(region))

    continua = Continua(test, "CTP", quantiles, TABLE_SIZE, seed)
    cells = [
        Cell(a, b, fmean(continua.class_accuracies(replace(regions["CTP"], alpha=a, beta=b))))
        for a in noise_region.ALPHAS
        for b in noise_region.BETAS
    ]
    return SeedResult(seed, stages, regions, task_accuracy, class_accuracy, cells)


def _search(
    validation: SplitLogits,
    method: str,
    tasks: int,
    sizes: Sequence[int],
    candidates: Sequence[NoiseRegion],
    seed: int,
) -> list[NoiseRegion]:
    """Return the best region for each size, found as a bank's calibration finds it."""
    ranking, quantiles = list(candidates), validation.logit_quantiles(method, tasks)
    return [Continua(validation, method, quantiles, size, seed).best(ranking) for size in sizes]


def _of_one_network(test: SplitLogits, stages: Sequence[Tensor]) -> list[list[float]]:
    """Return the accuracies of a method that has one network, and labels each image by itself."""
    rights = [(logits.argmax(dim=1) == test.targets).double() for logits in stages]
    return [
        [float(right[test.images(task)].mean()) for task in range(stage + 1)]
        for stage, right in enumerate(rights)
    ]
