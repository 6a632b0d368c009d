"""Calibrates a new expert on its task's validation split."""

import math
from dataclasses import replace

from torch import Tensor
from torch.nn.functional import one_hot

from expertbank.bank.calibration.temperatures import fit_weights
from expertbank.bank.experts.expert import Expert, ExpertCalibration, Sample, backbone_scores
from expertbank.bank.recipes import recipe_of
from expertbank.bank.routing.noise_region import logit_quantiles

UNKNOWN_PERCENTILE = 0.995
UNKNOWN_IN_MEDIANS = (3, 5)
EXPECTED_NETWORK_WEIGHT = 2.0


def calibrate_expert(expert: Expert, validation: Sample) -> Expert:
    """Fit the expert's temperatures, its threshold for unknown images, and its logit quantiles."""
    recipe, features, images = recipe_of(expert.task), validation.features, validation.images
    right = one_hot(validation.targets, len(expert.task.classes)).bool()

    scores, distances = expert.class_scores(features)
    expected = expected_density_weight(int(expert.statistics.counts.sum()))
    network, density = fit_weights(scores, right, [EXPECTED_NETWORK_WEIGHT, expected / 2])
    (alone,) = fit_weights(scores[..., 1:], right, [expected])
    fitted = ExpertCalibration(
        network, density, alone, unknown_threshold=unknown_threshold(distances)
    )
    scores = scores @ scores.new_tensor([network, density])

    if expert.backbone:
        scores = backbone_scores(scores.softmax(dim=1), expert.backbone.logits(images))
        backbone, fast = fit_weights(scores, right, recipe.backbone_priors)
        fitted = replace(fitted, backbone_weight=backbone, small_network_weight=fast)
        scores = scores @ scores.new_tensor([backbone, fast])

    accuracy = float((scores.argmax(dim=1) == validation.targets).double().mean())
    quantiles = logit_quantiles(recipe.before_routing(expert, features, images).logits).tolist()
    fitted = replace(fitted, accuracy=accuracy, logit_quantiles=quantiles)
    return replace(expert, calibration=fitted)


def expected_density_weight(images: int) -> float:
    """Return the prior for the density's weight, which is lower for a task of fewer images."""
    return min(0.0145 * math.cbrt(images), 0.35)


def unknown_threshold(distances: Tensor) -> float:
    """Return a high percentile, held near the median so that one outlier cannot move it far."""
    low, high = (factor * distances.median() for factor in UNKNOWN_IN_MEDIANS)
    return max(float(distances.quantile(UNKNOWN_PERCENTILE).clamp(low, high)), 1.0)
