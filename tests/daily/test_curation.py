"""The methods behind `audit`, `suggest` and novelty, on points whose answer is known."""

import pytest
import torch

from expertbank.bank.experts.profile import NOVEL_ABOVE, Oddness, Profile
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.bank.prediction import Prediction
from expertbank.evaluation.curation.audit import judge_labels
from expertbank.evaluation.curation.drift import LEAST_SHIFT, _shift
from expertbank.evaluation.curation.suggest import Candidate, Shortlist


def clusters(count, seed, classes=3):
    labels = torch.arange(count) % classes
    noise = torch.randn(count, 16, generator=torch.Generator().manual_seed(seed))
    return 8 * torch.eye(16)[labels] + noise, labels


def wide_clusters(count, seed):
    """As from a trunk, there are many features, and each tells a little."""
    labels, generator = torch.arange(count) % 3, torch.Generator().manual_seed(seed)
    centres, noise = (torch.randn(rows, 384, generator=generator) for rows in (3, count))
    return centres[labels] / 2 + noise, labels


@pytest.mark.parametrize("seed", range(3))
def test_flipped_labels_rank_first_and_get_their_class_back(seed):
    features, labels = wide_clusters(300, seed)
    noisy = torch.cat([(labels[:30] + 1) % 3, labels[30:]])
    verdicts = judge_labels(features, noisy, torch.arange(300) % 5)
    assert sorted(verdicts.scores.topk(30).indices.tolist()) == list(range(30))
    assert torch.equal(verdicts.suggested, labels)
    assert verdicts.is_suspect[:30].sum() >= 25 and not verdicts.is_suspect[30:].any()


def test_a_patients_own_images_cannot_vouch_for_a_wrong_label():
    features, labels = wide_clusters(300, 0)
    features[:20], labels[:20], folds = features[0], 1, torch.arange(300) % 5
    folds[:20] = 0
    assert judge_labels(features, labels, folds).is_suspect[:20].all()


def test_one_in_twenty_known_images_is_novel_and_most_of_a_class_between_two():
    features, labels = clusters(900, 0)
    rows = torch.arange(900)
    statistics = ClassStatistics.fit(TrainingSet(features, labels, rows, rows < 0, rows), 6)
    profile = Profile.fit(Oddness.of(statistics, clusters(900, 1)[0]), 3, None)
    known = clusters(3000, 2)[0]
    between = known[::3] + 4 * (torch.eye(16)[1] - torch.eye(16)[0])
    shares = [
        (profile.novelty(Oddness.of(statistics, each)) > NOVEL_ABOVE).double().mean()
        for each in (known, between)
    ]
    assert 0.03 < shares[0] < 0.07 and shares[1] > 0.9


def candidate(row, features, confidence, group):
    probabilities = {"a": confidence, "b": 1 - confidence}
    given = Prediction("a", "a", "task", confidence, False, "d", probabilities, 0.5, [], False)
    return Candidate(row, given, features, group)


def test_picks_are_uncertain_and_from_different_clusters():
    (features, labels), shortlist = clusters(120, 0), Shortlist(3)
    for rows in (range(60, 120), range(60)):
        shortlist.add(candidate(r, features[r], 0.5 + r / 250, str(r)) for r in rows)
    picks = [each.item for each in shortlist.picks()]
    assert max(picks) < 24 and sorted(labels[picks].tolist()) == [0, 1, 2]


def test_one_uncertain_video_does_not_take_every_pick():
    features, shortlist = clusters(120, 0)[0], Shortlist(7)
    groups = ["video"] * 60 + list(map(str, range(60)))
    shortlist.add(candidate(r, features[r], 0.5 + r / 250, groups[r]) for r in range(120))
    assert sum(each.group == "video" for each in shortlist.picks()) <= 2


@pytest.mark.parametrize("seed", range(3))
def test_new_patients_are_no_drift_for_a_task_that_learned_from_few(seed):
    generator, patients = torch.Generator().manual_seed(seed), torch.arange(800) // 100
    own, noise, new = (torch.randn(rows, 64, generator=generator) for rows in (8, 800, 1000))
    features, labels = own[patients] + noise, torch.zeros(800).long()
    statistics = ClassStatistics.fit(TrainingSet.of(features, labels, patients), 6)

    def has_shifted(offset):
        seen = new[:500] + new[500:] + offset
        return _shift(statistics, seen, labels[:500], torch.arange(500), LEAST_SHIFT)

    assert not has_shifted(0) and has_shifted(1.5)
