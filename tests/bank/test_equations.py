"""The papers' equations, against values worked out on paper."""

from dataclasses import replace
from math import exp, log, sqrt

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from torch import tensor

from expertbank.bank import dismax
from expertbank.bank.calibration.expert import unknown_threshold
from expertbank.bank.calibration.temperatures import fit_weights
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.bank.routing import noise_region
from expertbank.bank.routing.density import Density
from expertbank.bank.routing.noise_region import NoiseRegion
from expertbank.evaluation import metrics


def test_dismax_logits():
    head = dismax.DisMaxHead(2, 3)
    head.prototypes.data = tensor([[5.0, 0], [0, 2], [-1, 0]])  # At cosines 1, 0 and -1
    head.scale.data = tensor(-2.0)
    distances = [0, 2, 2 * sqrt(2)]
    expected = [-(distance + sum(distances) / 3) for distance in distances]
    assert head(tensor([[3.0, 0]]))[0].tolist() == approx(expected, abs=1e-5)


def test_dismax_loss_uses_the_entropic_scale():
    assert dismax.loss(tensor([[-1.0, -1.1]]), tensor([0])).item() == approx(log(1 + exp(-1)))


def test_dismax_has_a_gradient_on_a_prototype():
    head = dismax.DisMaxHead(2, 2)
    dismax.loss(head(head.prototypes.detach()), tensor([0, 1])).backward()
    assert head.prototypes.grad.isfinite().all()


def test_the_papers_percentiles():
    assert noise_region.percentiles(0.25, 0.75) == (0.0625, 0.8125)


def test_algorithm_1_counts_both_ends():
    logits = tensor([[0.0, 0.2, 0.5, 0.8, 1.0]])
    assert noise_region.noise_share(logits, tensor([[0.2]]), tensor([[0.8]])).item() == 3 / 5


def side_by_side(*experts):
    counts = [each.shape[2] for each in experts]
    return noise_region.ExpertLogits(torch.cat(experts, dim=2), counts, torch.empty(0))


def test_the_expert_with_the_fewest_noisy_logits_wins():
    # Pooled: 0 1 4 5 6 9. α = β = 0.5 gives the quartiles, 1.75 and 5.75.
    sure_and_unsure = side_by_side(tensor([[[9.0, 0, 1]]]), tensor([[[4.0, 5, 6]]]))
    region = NoiseRegion(0.5, 0.5, "raw")
    assert region.shares(sure_and_unsure).tolist() == [[0, approx(2 / 3)]]
    assert region.scores(sure_and_unsure).argmax() == 0


def test_a_continuum_pools_its_images_and_shares_allow_for_class_counts():
    # Pooled: 0 to 9, and the region is 2.25 to 6.75.
    two, three = tensor([[[0.0, 9], [3, 8]]]), tensor([[[1.0, 4, 5], [2, 6, 7]]])
    assert NoiseRegion(0.5, 0.5, "raw").shares(side_by_side(two, three)).tolist() == [
        [1 / 4, 3 / 6]
    ]


def test_a_tie_goes_to_the_higher_top_logit():
    low_and_high = side_by_side(tensor([[[0.0, 2]]]), tensor([[[1.0, 3]]]))
    region = NoiseRegion(0.5, 0.5, "raw")
    assert region.shares(low_and_high).tolist() == [[0.5, 0.5]]
    assert region.scores(low_and_high).argmax() == 1


def test_percentiles_are_taken_class_by_class():
    quantiles = noise_region.logit_quantiles(tensor([[0.0, 100], [1, 300], [2, 200]]))
    found = noise_region.as_percentiles(tensor([[0.5, 250], [-7, 900]]), quantiles)
    assert found.flatten().tolist() == approx([0.25, 0.75, 0, 1], abs=1e-5)


@given(st.integers(0, 99))
def test_percentiles_are_blind_to_each_classs_level_and_scale(seed):
    generator = torch.Generator().manual_seed(seed)
    own, new, (level, scale) = (torch.randn(n, 3, generator=generator).double() for n in (50, 9, 2))
    before, after = (
        noise_region.as_percentiles(new * b + a, noise_region.logit_quantiles(own * b + a))
        for a, b in ((0, 1), (level, scale.exp()))
    )
    assert torch.allclose(before, after)


@given(st.lists(st.integers(-50, 50), min_size=1, max_size=20), st.floats(0, 1))
def test_quantiles_agree_with_numpy(values, share):
    ordered = tensor([sorted(values)], dtype=torch.float64)
    assert noise_region.quantile(ordered, share).item() == approx(
        np.quantile(values, share), abs=1e-6
    )


def test_class_statistics():
    features = tensor([[0.0, 0], [2, 2], [10, 1], [10, -1]])
    statistics = ClassStatistics.fit(
        TrainingSet.of(features, tensor([0, 0, 1, 1])), images_per_direction=1
    )
    kept = statistics.directions.T @ statistics.directions + statistics.residual.diag()
    assert statistics.means.tolist() == [[1, 1], [10, 0]]
    assert kept.flatten().tolist() == approx([1, 1, 1, 2], abs=1e-5)


def test_a_small_task_keeps_few_directions_and_every_variance():
    features = torch.randn(30, 50, generator=torch.Generator().manual_seed(0))
    statistics = ClassStatistics.fit(
        TrainingSet.of(features, torch.zeros(30).long()), images_per_direction=10
    )
    variances = statistics.directions.square().sum(0) + statistics.residual
    assert statistics.directions.shape == (3, 50)
    assert variances.tolist() == approx(features.var(0).tolist(), rel=1e-4)


def test_many_frames_of_few_videos_are_shrunk_like_few_images():
    features = torch.randn(1800, 2, generator=torch.Generator().manual_seed(0))
    shrinkages = [
        ClassStatistics.fit(
            TrainingSet.of(features, torch.zeros(1800).long(), groups), 14
        ).shrinkage
        for groups in (None, torch.arange(1800) % 20)
    ]
    assert shrinkages == approx([1 / 9, 0.3])


def test_many_frames_of_few_videos_keep_few_directions():
    features = torch.randn(1400, 50, generator=torch.Generator().manual_seed(0))
    training = TrainingSet.of(features, torch.zeros(1400).long(), torch.arange(1400) % 21)
    assert len(ClassStatistics.fit(training, 14).directions) == 3


def test_views_widen_the_covariance_and_count_for_nothing_else():
    images = torch.randn(30, 50, generator=torch.Generator().manual_seed(0))
    plain = TrainingSet.of(images, torch.zeros(30).long())
    rows = torch.arange(120)
    features = torch.cat([images, images + 2, images + 2, images + 2])
    with_views = TrainingSet(features, torch.zeros(120).long(), rows % 30, rows >= 30, rows)
    before, after = (ClassStatistics.fit(each, 10) for each in (plain, with_views))
    for name in ("means", "counts", "shrinkage"):
        assert torch.equal(getattr(before, name), getattr(after, name))
    assert after.groups == before.groups == 30
    assert len(after.directions) == len(before.directions) == 3
    assert after.distances(images + 2).mean() < before.distances(images + 2).mean() / 4


def test_the_pooled_covariance_is_shrunk_for_all_its_patients_together():
    def whitened_length(groups):
        factors = tensor([[1.0, 1.0]]), torch.zeros(2)  # The two features always move together.
        task = ClassStatistics(torch.zeros(1, 2), tensor([9]), *factors, tensor(0.3), groups)
        return float((tensor([1.0, -1.0]) @ Density.fit([task] * 3).whitening).square().sum())

    # Across that direction, only the shrinkage gives variance: (600 / 6000)² of the floored 1.05.
    assert whitened_length(2000) == approx(2 / (0.01 * 1.05), rel=1e-3)
    assert whitened_length(0) == approx(2 / (0.3 * 1.05), rel=1e-3), "Format 2 has no groups."


def test_density_pools_tasks_equally_and_allows_for_noisy_means():
    def task(mean, count, variance):
        factors = torch.empty(0, 1), tensor([variance])
        return ClassStatistics(tensor([[mean]]), tensor([count]), *factors, tensor(0.0))

    # The pool's variance is (1 + 7) / 2, although one task is ten times the other.
    density = Density.fit([task(0.0, 10_000, 1.0), task(10.0, 100_000, 7.0)])
    assert density.distances(tensor([[4.0]]))[0].tolist() == approx([16 / 4, 36 / 4], rel=1e-3)
    assert density.mean_noise.tolist() == approx([1 / 4 / 10_000, 7 / 4 / 100_000], rel=1e-3)


@pytest.mark.parametrize(("top", "expected"), [(11, 30), (40, 40), (1e9, 50)])
def test_the_unknown_threshold_is_held_between_three_and_five_medians(top, expected):
    assert unknown_threshold(tensor([10.0] * 20 + [top] * 2)) == expected


def test_a_temperature_recovers_the_true_odds():
    evidence = tensor([[[1.0], [0.0]]] * 1000, dtype=torch.float64)
    right = tensor([[True, False]] * 900 + [[False, True]] * 100)
    assert fit_weights(evidence, right, [1.0]) == [approx(log(9), rel=0.01)]


def test_a_temperature_stays_finite_without_errors():
    evidence = tensor([[[500.0], [0.0]], [[0.01], [0.0]]], dtype=torch.float64)
    (weight,) = fit_weights(evidence, tensor([[True, False]] * 2), [1.0])
    assert 1 <= weight < 2


def test_expected_calibration_error():
    bins = metrics.reliability(tensor([0.9, 0.9, 0.9, 0.5]), tensor([True, True, False, True]))
    assert metrics.expected_calibration_error(bins) == approx(3 / 4 * (0.9 - 2 / 3) + 1 / 4 * 0.5)


def test_always_naming_the_large_class_shows_no_skill():
    truth = tensor([0] * 9 + [1])
    assert metrics.balanced_kappa(torch.zeros(10).long(), truth) == approx(0, abs=1e-6)
    assert metrics.balanced_kappa(truth, truth) == approx(1)


def test_skill_is_the_same_however_rare_a_class_is():
    truth, predicted = tensor([0] * 1000 + [1] * 10), tensor([0] * 900 + [1] * 109 + [0])
    assert metrics.balanced_kappa(predicted, truth) == approx(0.8)


@given(st.integers(0, 99), st.sampled_from([1, 3, 100]))
def test_distances_are_those_of_the_whole_covariance(seed, images_per_direction):
    generator = torch.Generator().manual_seed(seed)
    features = (
        torch.randn(60, 12, generator=generator) @ torch.randn(12, 12, generator=generator) + 5
    )
    training = TrainingSet.of(features[:50], torch.arange(50) % 2)
    statistics = ClassStatistics.fit(training, images_per_direction)
    statistics = replace(statistics, shrinkage=tensor(0.001))
    directions, diagonal = (each.double() for each in statistics.covariance_factors)
    apart = (features[50:, None] - statistics.means).double()
    expected = (apart @ (directions.T @ directions + diagonal.diag()).inverse() * apart).sum(dim=2)
    assert torch.allclose(statistics.distances(features[50:]), expected, rtol=2e-3)


@given(st.integers(0, 99), st.integers(1, 4))
def test_the_search_scores_each_region_as_routing_would(seed, size):
    generator = torch.Generator().manual_seed(seed)
    logits = torch.randint(6, (30, size, 9), generator=generator).double()  # With many ties
    seen = noise_region.ExpertLogits(logits, [2, 4, 3], noise_region.logit_quantiles(logits[:, 0]))
    right, regions = (
        torch.rand(30, 3, generator=generator) < 0.5,
        noise_region.candidates()[seed % 13 :: 13],
    )
    expected = {
        r: float(right.gather(1, r.scores(seen).argmax(dim=1, keepdim=True)).double().mean())
        for r in regions
    }
    assert noise_region.accuracies(regions, seen, right) == approx(expected)
