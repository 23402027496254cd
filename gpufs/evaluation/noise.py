"""Whether a difference between two methods' scores on the same folds could be noise."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from gpufs.resampling.splits import Split

CONFIDENCE = 0.95


def corrected_standard_error(scores: np.ndarray, splits: Sequence[Split]) -> float:
    """Return the standard error of the mean of `scores` (folds,), leaving NaN out.

    Folds share training rows, so their scores are not independent. This is the variance that Nadeau
    and Bengio (2003) give for that. One fold gives NaN.
    """
    scores = scores[~np.isnan(scores)]
    if len(scores) < 2:
        return np.nan
    overlap = np.mean([len(test) / len(train) for train, test in splits])
    return float(np.sqrt(scores.var(ddof=1) * (1 / len(scores) + overlap)))


def margin_of_noise(
    differences: np.ndarray, splits: Sequence[Split], quantile: float = (1 + CONFIDENCE) / 2
) -> float:
    """Return how far the mean of `differences` (folds,) may be from zero by chance, by a t-test."""
    n_folds = np.count_nonzero(~np.isnan(differences))
    if n_folds < 2:
        return np.inf
    return float(stats.t.ppf(quantile, n_folds - 1) * corrected_standard_error(differences, splits))
