"""Intervals from resampling patients. All methods share the draws, so differences are paired."""

from collections.abc import Sequence

import numpy as np
import torch

from expertbank.evaluation.metrics import expected_calibration_error, reliability

RESAMPLES = 1000


def patient_weights(patients: Sequence[str], seed: int = 0) -> np.ndarray:
    """Return how often each row counts, as (1 + RESAMPLES, N). At first, each counts once."""
    names, patient_of = np.unique(patients, return_inverse=True)
    chances = np.full(len(names), 1 / len(names))
    draws = np.random.default_rng(seed).multinomial(len(names), chances, RESAMPLES)
    return np.vstack([np.ones(len(names)), draws])[:, patient_of]


def shown(values: np.ndarray, digits: int = 1) -> str:
    """Format the first value, with the 95% interval of the others."""
    low, high = np.nanquantile(values[1:], [0.025, 0.975])
    return f"{values[0]:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def calibration_error(
    confidence: Sequence[float], right: Sequence[bool], groups: Sequence[object] = ()
) -> tuple[float, float]:
    """Return the error in per cent, and the most that true confidence shows in 95 of 100 samples.

    The images of each of `groups`, such as a clip's frames, share their luck.
    """
    sure, generator = torch.tensor(confidence), torch.Generator().manual_seed(0)
    group_of = np.unique(groups, return_inverse=True)[1] if len(groups) else np.arange(len(sure))
    draws = (torch.rand(len(sure), generator=generator)[group_of] < sure for _ in range(200))
    errors = [
        100 * expected_calibration_error(reliability(sure, each))
        for each in (torch.tensor(right), *draws)
    ]
    return errors[0], float(np.quantile(errors[1:], 0.95))
