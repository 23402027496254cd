"""The scores of one fixed rule on a cohort, each with a 95% interval for further such samples.

`units` number the samples' groups, such as patients. Without groups each sample is its own unit.
"""

from collections.abc import Callable

import numpy as np
from scipy import special, stats

from gpufs import backends
from gpufs.inference import intervals
from gpufs.inference.intervals import Interval
from gpufs.inputs.target import Classes, Survival, Target
from gpufs.scoring import metrics
from gpufs.scoring.cox import PartialLikelihood

# The most trials that a share of pairs is worth, for each sample of the smaller class or event.
_TRIALS_PER_CASE = 1.5
_TRIALS_PER_EVENT = 3.0
_MAX_STEPS = 50
_TINY_PENALTY = 1e-9
_LARGEST_COEFFICIENT = 15.0  # a log hazard ratio or a slope beyond this comes of perfect separation


def score_cohort(
    target: Target,
    decisions: np.ndarray,
    units: np.ndarray | None = None,
    has_probabilities: bool = False,
) -> dict[str, Interval]:
    """Return the scores of `decisions` (samples, problems) by name, omitting undefined ones."""
    units = np.arange(len(decisions)) if units is None else units
    if isinstance(target, Classes):
        scores = _score_classes(target, decisions, units)
        if has_probabilities:
            scores |= _score_probabilities(target, decisions, units)
        return scores
    if isinstance(target, Survival):
        return _score_survival(target, decisions, units)
    return _score_measurement(target.values, decisions[:, 0], units)


def _score_classes(
    target: Classes, decisions: np.ndarray, units: np.ndarray
) -> dict[str, Interval]:
    is_right = 1.0 * (metrics.predicted_classes(decisions[None])[0] == target.values)
    scores = {"accuracy": intervals.mean_share(is_right, units)}
    members = {k: target.values == k for k in np.flatnonzero(target.sizes)}
    recalls = {k: intervals.mean_share(is_right[rows], units[rows]) for k, rows in members.items()}
    if len(recalls) > 1:
        # A mean of recalls is at least as sure as one share of so many trials.
        trials = [
            intervals.independent_trials(is_right[rows], units[rows]) for rows in members.values()
        ]
        mean = float(np.mean([each.value for each in recalls.values()]))
        scores["balanced_accuracy"] = intervals.wilson(mean, len(trials) * stats.hmean(trials))
    if len(target.classes) == len(recalls) == 2:
        most = _TRIALS_PER_CASE * min(len(np.unique(units[rows])) for rows in members.values())
        scores["roc_auc"] = _share_of_pairs(metrics.roc_auc, target, decisions, units, most)
    # Nothing says which of two classes are the cases, so neither recall is called the sensitivity.
    return scores | {f"recall_{target.classes[k]}": each for k, each in recalls.items()}


def _share_of_pairs(
    metric: metrics.Metric, target: Target, decisions: np.ndarray, units: np.ndarray, most: float
) -> Interval:
    """Return ROC AUC or concordance, with Wilson's interval for at most `most` trials."""
    truth = metrics.truths(target)

    def score(rows: np.ndarray) -> float:
        counted = np.ones((1, len(rows)), bool)
        return metric(np, decisions[None, rows], truth[None, rows], counted).item()

    variance = intervals.jackknife_variance(score, units)
    return intervals.wilson_by_variance(score(np.arange(len(truth))), variance, most)


def _score_probabilities(
    target: Classes, log_odds: np.ndarray, units: np.ndarray
) -> dict[str, Interval]:
    is_member = target.values[:, None] == np.arange(len(target.classes))
    halved = ((metrics.probabilities_of(log_odds) - is_member) ** 2).sum(axis=1) / 2
    factor = 1 if len(target.classes) == 2 else 2  # as in scikit-learn
    scores = {"brier_score": Interval(*(factor * x for x in intervals.mean_share(halved, units)))}

    def fit(rows: np.ndarray) -> tuple[float, float]:
        return _fit_calibration(target.values[rows], log_odds[rows])

    if slope := _wald_interval(fit, units):
        scores["calibration_slope"] = slope
    return scores


def _fit_calibration(numbers: np.ndarray, log_odds: np.ndarray) -> tuple[float, float]:
    """Regress the classes on their log odds, and return the slope and its variance."""
    present, numbers = np.unique(numbers, return_inverse=True)
    if len(present) < 2:
        return np.nan, np.nan
    log_odds = metrics.log_odds_of_each_class(log_odds)
    is_member = numbers[:, None] == np.arange(len(present))
    indicators = np.broadcast_to(np.eye(len(present))[:, 1:], (*is_member.shape, len(present) - 1))
    design = np.concatenate([log_odds[:, present, None], indicators], axis=2)

    coefficients = np.zeros(len(present))
    for _ in range(_MAX_STEPS):
        probabilities = special.softmax(design @ coefficients, axis=1)
        centred = design - np.einsum("ik,ikp->ip", probabilities, design)[:, None]
        flat = centred.reshape(-1, len(present))
        information = flat.T @ (probabilities.reshape(-1, 1) * flat)
        if np.linalg.matrix_rank(information) < len(present):
            break
        step = np.linalg.solve(information, centred[is_member].sum(axis=0))
        coefficients += step / max(1.0, np.abs(design @ step).max() / 4)  # a long one overshoots
        if np.abs(step).max() < 1e-9:
            return coefficients[0], np.linalg.inv(information)[0, 0]
    return np.nan, np.nan


def _score_survival(target: Survival, risks: np.ndarray, units: np.ndarray) -> dict[str, Interval]:
    if not target.has_comparable_pair:
        return {}
    most = _TRIALS_PER_EVENT * len(np.unique(units[target.events]))
    scores = {"concordance": _share_of_pairs(metrics.concordance, target, risks, units, most)}
    if np.ptp(risks) == 0:
        return scores
    standardised = (risks - risks.mean()) / risks.std()

    def fit(rows: np.ndarray) -> tuple[float, float]:
        is_row = np.ones((1, len(rows)), bool)
        likelihood = PartialLikelihood(backends.numpy_backend(), target, rows[None], is_row)
        Z = likelihood.in_order(standardised[None, rows])
        weight, _ = likelihood.fit(Z, np.zeros((1, 1, 1)), _TINY_PENALTY)
        _, information = likelihood.derivatives(Z, *likelihood.evaluate((Z @ weight)[..., 0])[1:])
        return weight.item(), 1 / max(information.item(), _TINY_PENALTY)

    if log_ratio := _wald_interval(fit, units):
        scores["hazard_ratio"] = Interval(*np.exp(log_ratio).tolist())
    return scores


def _wald_interval(
    fit: Callable[[np.ndarray], tuple[float, float]], units: np.ndarray
) -> Interval | None:
    """Return Wald's interval from a `fit` of some rows, or None if the estimate is not finite."""
    value, variance = fit(np.arange(len(units)))
    if not (abs(value) < _LARGEST_COEFFICIENT and variance < _LARGEST_COEFFICIENT**2):
        return None
    if len(np.unique(units)) < len(units):
        variance = max(variance, intervals.jackknife_variance(lambda rows: fit(rows)[0], units))
    return intervals.wald(value, variance) if variance < _LARGEST_COEFFICIENT**2 else None


def _score_measurement(
    observed: np.ndarray, predicted: np.ndarray, units: np.ndarray
) -> dict[str, Interval]:
    n_units = len(np.unique(units))
    if n_units < 2:
        return {}
    squares = (observed - predicted) ** 2
    scores = {"rmse": Interval(*np.sqrt(intervals.mean_square(squares, units)).tolist())}
    if np.ptp(observed) == 0:
        return scores

    def unexplained(rows: np.ndarray) -> float:
        return squares[rows].mean() / observed[rows].var() if np.ptp(observed[rows]) else np.nan

    # The logarithm of 1 − R² is nearly normal.
    share = unexplained(np.arange(len(units)))
    variance = 0.0
    if share > 0:
        variance = intervals.jackknife_variance(
            lambda rows: np.log(unexplained(rows) or np.nan), units
        )
    factor = np.exp(stats.t.ppf(0.975, max(n_units / 2 - 1, 1)) * np.sqrt(variance))
    return scores | {"r2": Interval(*(1 - share * np.array([1, factor, 1 / factor])).tolist())}
