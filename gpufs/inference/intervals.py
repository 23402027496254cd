"""95% intervals: for a cross-validated score, and for that of one fixed rule on a cohort."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from gpufs.resampling.splits import Split
from gpufs.scoring.metrics import as_errors

_UPPER = 0.975
_Z = stats.norm.ppf(_UPPER)
_MOST_LEFT_OUT = 300  # beyond so many samples or groups, the jackknife leaves out blocks of them
_N_BLOCKS = 100
# Prefixes of the names of the scores that run from 0 to 1.
_SHARES = (
    *("accuracy", "average_precision", "balanced_accuracy", "concordance", "f1", "jaccard"),
    *("precision", "recall", "roc_auc", "top_k_accuracy"),
)
_UNBOUNDED = ("score", "positive_likelihood_ratio")  # the first stands for any callable


class Interval(NamedTuple):
    value: float
    low: float
    high: float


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
    differences: np.ndarray, splits: Sequence[Split], quantile: float = _UPPER
) -> float:
    """Return how far the mean of `differences` (folds,) may be from zero by chance, by a t-test."""
    n_folds = np.count_nonzero(~np.isnan(differences))
    if n_folds < 2:
        return np.inf
    return float(stats.t.ppf(quantile, n_folds - 1) * corrected_standard_error(differences, splits))


def nested_interval(
    scores: np.ndarray, splits: Sequence[Split], n_folds: int, scoring: str, n_trials: float
) -> tuple[float, float]:
    """Return the interval for the mean of `scores`, from any repeats of `n_folds` folds.

    Repeats see the same samples, so they add no degrees of freedom. Perfect folds have no spread,
    so the interval of a share is widened to hold Wilson's for `n_trials` independent samples.
    """
    mean = float(np.nanmean(scores))
    reach = stats.t.ppf(_UPPER, n_folds - 1) * corrected_standard_error(scores, splits)
    if scoring == "matthews_corrcoef" or scoring.startswith(_SHARES):
        least = -1.0 if scoring == "matthews_corrcoef" else 0.0
        share = wilson(np.clip((mean - least) / (1 - least), 0, 1), n_trials)
        low = np.fmin(mean - reach, least + (1 - least) * share.low)
        high = np.fmax(mean + reach, least + (1 - least) * share.high)
        return max(float(low), least), min(float(high), 1.0)
    reach = np.inf if np.isnan(reach) else float(reach)
    if scoring in _UNBOUNDED:
        return mean - reach, mean + reach
    perfect = float(as_errors(scoring, 0.0))
    return mean - reach, max(min(mean + reach, perfect), mean)


def wilson(share: float, n: float) -> Interval:
    """Return Wilson's interval, which stays wide at 0 and at 1. n need not be whole."""
    middle = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    reach = _Z * np.sqrt(share * (1 - share) / n + (_Z / (2 * n)) ** 2) / (1 + _Z**2 / n)
    low, high = np.clip([middle - reach, middle + reach], [0, share], [share, 1])
    return Interval(float(share), float(low), float(high))


def wilson_by_variance(share: float, variance: float, most: float) -> Interval:
    """Return Wilson's interval for as many trials as have that variance, but at most `most`."""
    has_variance = variance > 0 and 0 < share < 1
    return wilson(share, min(share * (1 - share) / variance, most) if has_variance else most)


def wald(value: float, variance: float) -> Interval:
    reach = _Z * np.sqrt(variance)
    return Interval(float(value), float(value - reach), float(value + reach))


def mean_share(values: np.ndarray, units: np.ndarray) -> Interval:
    """Return the mean of values from 0 to 1, with an interval that allows for their `units`."""
    return wilson(values.mean(), independent_trials(values, units))


def independent_trials(values: np.ndarray, units: np.ndarray) -> float:
    """Return how many independent samples the mean of values from 0 to 1 is worth."""
    n_units = len(np.unique(units))
    variance = variance_of_mean(values, units)
    if n_units == len(values) or n_units == 1 or variance == 0 or np.ptp(values) == 0:
        return n_units
    variance *= (stats.t.ppf(_UPPER, n_units - 1) / _Z) ** 2  # since it is itself estimated
    return min(values.mean() * (1 - values.mean()) / variance, len(values))


def variance_of_mean(values: np.ndarray, units: np.ndarray) -> float:
    """Return the variance of the mean, where the values of one unit may be correlated."""
    sums = np.bincount(units, values - values.mean())
    n_units = len(np.unique(units))
    return float((sums**2).sum() / len(values) ** 2 * n_units / max(n_units - 1, 1))


def mean_square(squares: np.ndarray, units: np.ndarray) -> Interval:
    """Return a mean squared error with a χ² interval, which is wider if errors have long tails."""
    mean, variance = squares.mean(), variance_of_mean(squares / (squares.max() or 1.0), units)
    freedom = len(np.unique(units)) / 2
    if variance > 0:
        freedom = min(freedom, 2 * (mean / squares.max()) ** 2 / variance)
    low, high = mean * freedom / stats.chi2.ppf([_UPPER, 1 - _UPPER], freedom)
    return Interval(float(mean), float(low), float(high))


def jackknife_variance(statistic: Callable[[np.ndarray], float], units: np.ndarray) -> float:
    """Return the variance of a statistic, by leaving out each unit in turn.

    `statistic` takes the rows that are left, and may give NaN.
    """
    blocks = np.unique(units, return_inverse=True)[1]
    if blocks.max() >= _MOST_LEFT_OUT:
        blocks = np.random.default_rng(0).permutation(blocks.max() + 1)[blocks] % _N_BLOCKS
    values = np.array([statistic(np.flatnonzero(blocks != k)) for k in range(blocks.max() + 1)])
    values = values[np.isfinite(values)]
    return float(values.var() * (len(values) - 1)) if len(values) > 1 else 0.0
