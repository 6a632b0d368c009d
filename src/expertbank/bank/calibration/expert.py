"""Calibrates a new expert on what its stand-ins make of the folds that they did not learn from."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from expertbank.bank import appearance
from expertbank.bank.calibration.folds import Fold
from expertbank.bank.calibration.temperatures import fit_weights, fit_weights_and_offsets
from expertbank.bank.class_balance import even_shares
from expertbank.bank.experts.expert import Expert, ExpertCalibration, backbone_scores
from expertbank.bank.experts.profile import Oddness, Profile, Usual
from expertbank.bank.experts.statistics import expected_density_weight, independent_images
from expertbank.bank.recipes import recipe_of
from expertbank.bank.routing.noise_region import logit_quantiles

UNKNOWN_PERCENTILE = 0.99
UNKNOWN_IN_MEDIANS = (3, 5)
EXPECTED_NETWORK_WEIGHT = 2.0
MEASURED_PER_CLASS = 200  # In each fold, so many images give a class's appearance.


def calibrate_expert(expert: Expert, folds: Sequence[Fold], distance_from: int = 0) -> Expert:
    """Fit the expert's temperatures, its threshold for unknown, its quantiles and its profile."""
    fitted = replace(_calibrate_small_network(expert, folds), distance_from=distance_from)
    expert = replace(expert, calibration=fitted)
    # The threshold is still 1, so this is the plain distance. No view should be unknown either.
    distances = torch.cat([fold.stand_in(expert).distance(fold.sample.features) for fold in folds])
    fitted = replace(fitted, unknown_threshold=unknown_threshold(distances))
    expert = replace(expert, calibration=fitted)
    if expert.backbone:
        expert = replace(expert, calibration=_calibrate_backbone(expert, folds))

    recipe, logits, right = recipe_of(expert.task), [], []
    for fold in folds:
        stand_in, sample = fold.stand_in(expert), fold.sample[fold.unseen_by(expert)]
        output = recipe.before_routing(stand_in, sample.features, sample.images)
        probabilities = recipe.after_routing(stand_in, output.probabilities, sample.images)
        logits.append(output.logits)
        right.append(probabilities.argmax(dim=1) == sample.targets)
    calibration = replace(
        expert.calibration,
        accuracy=float(torch.cat(right).double().mean()),
        logit_quantiles=logit_quantiles(torch.cat(logits)).tolist(),
    )
    return replace(expert, calibration=calibration, profile=_profile(expert, folds))


def _profile(expert: Expert, folds: Sequence[Fold]) -> Profile:
    samples, classes = [fold.sample[~fold.is_view] for fold in folds], len(expert.task.classes)
    parts = (
        Oddness.of(f.expert.statistics, s.features) for f, s in zip(folds, samples, strict=True)
    )
    oddness = Oddness(*map(torch.cat, zip(*parts, strict=True)))
    if not samples[0].images:
        return Profile.fit(oddness, classes, None)
    seen = [sample[_first_of_each_class(sample.targets)] for sample in samples]
    traits = torch.cat([appearance.measure(each.images, expert.task.scale.size) for each in seen])
    looks = Usual.fit(traits, torch.cat([each.targets for each in seen]), classes, prior=1e-3)
    return Profile.fit(oddness, classes, looks)


def _first_of_each_class(targets: Tensor) -> Tensor:
    """Return a mask (N,). Images are in the order of their hashes, so the first are a fair draw."""
    places = one_hot(targets).cumsum(dim=0).gather(1, targets[:, None])[:, 0]
    return places <= MEASURED_PER_CLASS


def _calibrate_small_network(expert: Expert, folds: Sequence[Fold]) -> ExpertCalibration:
    """Fit confidence to the images as they are, without their views."""
    scores = torch.cat([fold.expert.class_scores(fold.sample.features)[0] for fold in folds])
    is_image = ~torch.cat([fold.is_view for fold in folds])
    scores, (right, importance) = scores[is_image], _truth(expert, folds, is_image)

    expected = expected_density_weight(int(expert.statistics.counts.sum()))
    priors = [EXPECTED_NETWORK_WEIGHT, expected / 2]
    (network, density), offsets = fit_weights_and_offsets(scores, right, priors, importance)
    (alone,) = fit_weights(scores[..., 1:], right, [expected], importance)
    return ExpertCalibration(network, density, alone, class_offsets=offsets)


def _calibrate_backbone(expert: Expert, folds: Sequence[Fold]) -> ExpertCalibration:
    """Weigh the backbone against the rest. Views count, so that a brittle backbone weighs less."""
    assert expert.backbone
    parts = []
    for fold in folds:
        sample = fold.sample[fold.is_validation]
        rest = fold.stand_in(expert).run(sample.features).probabilities
        parts.append(backbone_scores(rest, expert.backbone.logits(sample.images)))
    right, importance = _truth(expert, folds, torch.cat([fold.is_validation for fold in folds]))
    priors = recipe_of(expert.task).backbone_priors
    backbone, rest_weight = fit_weights(torch.cat(parts), right, priors, importance)
    return replace(expert.calibration, backbone_weight=backbone, small_network_weight=rest_weight)


def _truth(expert: Expert, folds: Sequence[Fold], rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return a mask (N, C) of the right class for some of the folds' rows, and their importance.

    Classes count equally. The importances add up to the number of images, or two for each patient.
    """
    columns = zip(*((f.sample.targets, f.groups, f.is_view) for f in folds), strict=True)
    targets, groups, is_view = (torch.cat(column)[rows] for column in columns)
    total = independent_images(int((~is_view).sum()), len(groups.unique()))
    return one_hot(targets, len(expert.task.classes)).bool(), total * even_shares(targets)


def unknown_threshold(distances: Tensor) -> float:
    """Return a high percentile, held near the median so that one outlier cannot move it far."""
    low, high = (factor * distances.median() for factor in UNKNOWN_IN_MEDIANS)
    return max(float(distances.quantile(UNKNOWN_PERCENTILE).clamp(low, high)), 1.0)
