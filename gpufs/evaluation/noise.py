"""Whether a difference between two methods' scores on the same folds could be noise."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from gpufs.resampling.splits import Split

CONFIDENCE = 0.95


def margin_of_noise(
    differences: np.ndarray, splits: Sequence[Split], quantile: float = (1 + CONFIDENCE) / 2
) -> float:
    """Return how far the mean of `differences` (folds,) may be from zero by chance.

    Folds share training rows, so their scores are not independent. This is the t-test with the
    variance that Nadeau and Bengio (2003) give for that. Folds with NaN are left out.
    """
    differences = differences[~np.isnan(differences)]
    n_folds = len(differences)
    if n_folds < 2:
        return np.inf
    overlap = np.mean([len(test) / len(train) for train, test in splits])
    variance = differences.var(ddof=1) * (1 / n_folds + overlap)
    return float(stats.t.ppf(quantile, n_folds - 1) * np.sqrt(variance))
