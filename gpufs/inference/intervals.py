"""How far a score may be off: a cross-validated one, or that of one fixed rule on a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, stats

from gpufs._utils.arrays import chunks
from gpufs.inputs.target import Classes, Survival, Target
from gpufs.resampling.splits import Split
from gpufs.scoring import metrics

_UPPER = 0.975
_Z = stats.norm.ppf(_UPPER)
_N_RESAMPLES = 1000
_ROWS_AT_ONCE = 1 << 20
_MOST_PAIRS = 2e9  # that the resamples of concordance may compare


@dataclass(frozen=True)
class Interval:
    name: str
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


def score_cohort(target: Target, decisions: np.ndarray) -> list[Interval]:
    """Score `decisions` (samples, problems), leaving out what the cohort does not define."""
    if isinstance(target, Classes):
        return _score_classes(target, decisions)
    if isinstance(target, Survival):
        n_resamples = int(np.clip(_MOST_PAIRS / len(decisions) ** 2, 100, _N_RESAMPLES))
        found = [_bootstrap("concordance", metrics.concordance, target, decisions, n_resamples)]
    else:
        negated = _bootstrap("", metrics.negative_root_mean_squared_error, target, decisions)
        found = [
            Interval("root mean squared error", -negated.value, -negated.high, -negated.low),
            _bootstrap("R²", _r2, target, decisions),
        ]
    return [each for each in found if not np.isnan(each.value)]


def _r2(xp: Any, decisions: np.ndarray, truth: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Return NaN for a constant truth, which has no variance to explain."""
    return np.where(np.ptp(truth, axis=1) > 0, metrics.r2(xp, decisions, truth, counted), np.nan)


def _score_classes(target: Classes, decisions: np.ndarray) -> list[Interval]:
    """Shares get score intervals, which unlike the bootstrap's stay wide when nothing is missed."""
    is_right = metrics.predicted_classes(decisions[None])[0] == target.values
    found = [_share("accuracy", is_right)]
    present = np.flatnonzero(target.sizes)
    if len(present) < 2:
        return found
    recalls = [
        _share(f"recall of {target.classes[k]}", is_right[target.values == k]) for k in present
    ]
    values, lows, highs = np.array([[each.value, each.low, each.high] for each in recalls]).T
    # The recalls are independent, so their distances to each limit add in squares.
    below = np.linalg.norm(values - lows) / len(values)
    above = np.linalg.norm(highs - values) / len(values)
    mean = values.mean()
    found.append(Interval("balanced accuracy", mean, mean - below, mean + above))
    if len(target.classes) == 2:
        found.append(_roc_auc(target, decisions))
    return found + recalls


def _share(name: str, is_right: np.ndarray) -> Interval:
    test = stats.binomtest(int(is_right.sum()), len(is_right))
    return Interval(name, test.statistic, *test.proportion_ci(method="wilson"))


def _roc_auc(target: Classes, decisions: np.ndarray) -> Interval:
    """Use Newcombe's score interval (2006), from the variance of Hanley and McNeil."""
    counted = np.ones((1, len(decisions)), bool)
    auc = metrics.roc_auc(np, decisions[None], target.values[None], counted).item()
    n_pairs = target.sizes.prod()
    n_others = target.sizes.mean() - 1

    def excess(theta: float) -> float:
        variance = theta * (1 - theta) / n_pairs
        variance *= 1 + n_others * ((1 - theta) / (2 - theta) + theta / (1 + theta))
        return abs(auc - theta) - _Z * variance**0.5

    inside = float(np.clip(auc, 1e-12, 1 - 1e-12))
    low = optimize.brentq(excess, 0, inside) if auc > 0 else 0.0
    high = optimize.brentq(excess, inside, 1) if auc < 1 else 1.0
    return Interval("ROC AUC", auc, low, high)


def _bootstrap(
    name: str,
    metric: metrics.Metric,
    target: Target,
    decisions: np.ndarray,
    n_resamples: int = _N_RESAMPLES,
) -> Interval:
    """Take percentiles of the resampled scores, further out for few samples, as a t-test would."""
    n_samples = len(decisions)
    truth = metrics.truths(target)
    rng = np.random.default_rng(0)

    def score(rows: np.ndarray) -> np.ndarray:
        return metric(np, decisions[rows], truth[rows], np.ones(rows.shape, bool))

    value = score(np.arange(n_samples)[None]).item()
    if np.isnan(value) or n_samples < 2:
        return Interval(name, np.nan, np.nan, np.nan)
    resampled = [
        score(rng.integers(n_samples, size=(part.stop - part.start, n_samples)))
        for part in chunks(n_resamples, n_samples, _ROWS_AT_ONCE)
    ]
    reach = stats.t.ppf(_UPPER, n_samples - 1) * np.sqrt(n_samples / (n_samples - 1))
    shares = stats.norm.cdf([-reach, reach])
    return Interval(name, value, *np.nanquantile(np.concatenate(resampled), shares))
