"""Predictions set against the truth, as the plain values that a report draws and lists."""

from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import auc, brier_score_loss, confusion_matrix, roc_curve

from gpufs.inference.intervals import wilson
from gpufs.inputs.target import Classes, Survival, Target
from gpufs.scoring.metrics import probabilities_of

_N_BINS = 5  # of a calibration curve, and twice as many for a large cohort
_LARGE_COHORT = 200


def prediction_curves(
    target: Target,
    decisions: np.ndarray,
    predicted: np.ndarray,
    has_probabilities: bool,
    cut: float,
) -> dict[str, Any]:
    """Return the curves and tables that suit the kind of target. Risk groups part at `cut`."""
    if isinstance(target, Survival):
        is_high = decisions[:, 0] > cut
        halves = {"lower risk": ~is_high, "higher risk": is_high}
        return {
            "survival": [
                kaplan_meier(target.take(np.flatnonzero(members)), name)
                for name, members in halves.items()
                if members.any()
            ]
        }
    if not isinstance(target, Classes):
        return {"observed": target.values, "predicted": decisions[:, 0]}
    shown: dict[str, Any] = {
        "confusion": confusion(target, predicted),
        "roc": roc_curves(target, decisions),
    }
    if has_probabilities:
        shown["calibration"] = calibration_curve(target, decisions)
        shown["brier_score"] = brier_score(target, decisions)
    return shown


def confusion(target: Classes, predicted: np.ndarray) -> list[tuple[str, list[int]]]:
    """Return each class, with how many of its samples were given each class number."""
    counts = confusion_matrix(target.values, predicted, labels=range(len(target.classes)))
    return list(zip(map(str, target.classes), counts.tolist(), strict=True))


def roc_curves(target: Classes, decisions: np.ndarray) -> list[dict[str, Any]]:
    """Return the curve of each class against the rest; for two classes, only of the second."""
    numbers = range(len(target.classes))[-decisions.shape[1] :]
    curves = []
    for number, values in zip(numbers, decisions.T, strict=True):
        if 0 < target.sizes[number] < len(values):
            # Ranks give the same curve, and are finite where a fold never saw the class.
            false, true, _ = roc_curve(target.values == number, stats.rankdata(values))
            name = str(target.classes[number])
            curves.append({"name": name, "false": false, "true": true, "area": auc(false, true)})
    return curves


def brier_score(target: Classes, log_odds: np.ndarray) -> float:
    """Return the probabilities' mean squared error. As in scikit-learn, two classes count once."""
    labels = np.arange(len(target.classes))
    return float(brier_score_loss(target.values, probabilities_of(log_odds), labels=labels))


def calibration_curve(target: Classes, log_odds: np.ndarray) -> list[dict[str, Any]]:
    """Return how often a class came true, in bins of the probability that it was given.

    For two classes that is the second. For more, all the classes are pooled.
    """
    scored = slice(-log_odds.shape[1], None)
    probabilities = probabilities_of(log_odds)[:, scored].ravel()
    came_true = (target.values[:, None] == np.arange(len(target.classes))[scored]).ravel()
    n_bins = _N_BINS if len(log_odds) < _LARGE_COHORT else 2 * _N_BINS
    bins = np.minimum(probabilities * n_bins, n_bins - 1).astype(int)
    points = []
    for number in np.unique(bins):
        is_inside = bins == number
        observed, low, high = wilson(came_true[is_inside].mean(), is_inside.sum())
        point = {"predicted": probabilities[is_inside].mean(), "observed": observed}
        points.append(point | {"low": low, "high": high})
    return points


def kaplan_meier(target: Survival, name: str) -> dict[str, Any]:
    """Return the share without an event from time 0 on, and that share at each censored time."""
    times, events = target.values, target.events
    curve = stats.ecdf(stats.CensoredData.right_censored(times, ~events)).sf
    return {
        "name": name,
        "follow_up": np.sort(times),
        "n_events": int(events.sum()),
        "times": np.r_[0, curve.quantiles],
        "shares": np.r_[1, curve.probabilities],
        "censored": (times[~events], curve.evaluate(times[~events])),
    }


def log_rank_p_value(target: Survival, is_high: np.ndarray) -> float | None:
    """Test that two risk groups fare alike. It is None if one is empty, or never at risk."""
    if is_high.all() or not is_high.any():
        return None
    high, low = (
        stats.CensoredData.right_censored(target.values[members], ~target.events[members])
        for members in (is_high, ~is_high)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = float(stats.logrank(high, low).pvalue)
    return None if np.isnan(p_value) else p_value
