"""Intervals from resampling patients. All methods share the draws, so differences are paired."""

from collections.abc import Sequence

import numpy as np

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
