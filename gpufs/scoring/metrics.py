"""Scores: what their names mean, which targets they suit, and batched forms of the commonest.

A batched `Metric` takes the array module, decision values (designs, rows, problems), the true
targets (designs, rows), and a mask of the rows that count. It returns (designs,), and greater is
better. Any other score goes through scikit-learn, one model at a time.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.special import softmax

from gpufs._utils.arrays import Array
from gpufs._utils.errors import Option, OptionError
from gpufs.inputs.target import Classes, Continuous, Survival, Target

Metric: TypeAlias = Callable[[Any, Array, Array, Array], Array]

_DIGITS = 12  # that count in a mean score

DECIMALS = 9  # that count in a classifier's decision, so that rounding cannot break a tie

# Their positive class is the one labelled 1.
_OF_A_POSITIVE_CLASS = ("f1", "precision", "recall", "jaccard")
_OF_TWO_CLASSES = ("roc_auc", "positive_likelihood_ratio", "neg_negative_likelihood_ratio")
_OF_PROBABILITIES = ("log_loss", "brier", "roc_auc_ov")
_OF_POSITIVE_VALUES = ("_log_error", "_deviance")
_OF_SPREAD = ("r2", "explained_variance", "d2_absolute_error_score")


def find_metric(scoring: Any, target: Target) -> Metric | None:
    """Return the batched form of a scikit-learn scorer, or None if it has none for this target."""
    metrics: dict[str | None, Metric]
    if isinstance(target, Classes):
        metrics = {None: accuracy, "accuracy": accuracy, "balanced_accuracy": balanced_accuracy}
        if len(target.classes) == 2:
            metrics["roc_auc"] = roc_auc
    elif isinstance(target, Survival):
        metrics = {None: concordance, "concordance": concordance}
    else:
        metrics = {
            None: r2,
            "r2": r2,
            "neg_mean_squared_error": negative_mean_squared_error,
            "neg_root_mean_squared_error": negative_root_mean_squared_error,
        }
    return metrics.get(scoring) if scoring is None or isinstance(scoring, str) else None


def truths(target: Target) -> np.ndarray:
    """Return each sample's true target, as the metrics take it."""
    return target.sequence if isinstance(target, Survival) else target.values


def is_balanced(scoring: Any) -> bool:
    """Tell whether a scorer's name says that it gives every class the same weight."""
    return isinstance(scoring, str) and (
        scoring in ("balanced_accuracy", "roc_auc", "roc_auc_ovr", "roc_auc_ovo")
        or scoring.endswith("_macro")
    )


def is_for_measurements(scoring: Any) -> bool:
    """Tell whether a scorer's name is one of scikit-learn's for regression."""
    return isinstance(scoring, str) and (
        scoring in ("r2", "explained_variance")
        or scoring.endswith(("_error", "_error_score", "_deviance"))
    )


def usual_scoring(target: Target) -> str:
    """Name the score behind an error, when the user names none."""
    if isinstance(target, Classes):
        return "accuracy"
    return "concordance" if isinstance(target, Survival) else "neg_root_mean_squared_error"


def name_of_scoring(scoring: Any, target: Target) -> str:
    """Name the user's scorer, or the score that an estimator of this target has of its own."""
    if scoring is None:
        return "r2" if isinstance(target, Continuous) else usual_scoring(target)
    return scoring if isinstance(scoring, str) else "score"


def as_errors(scoring: Any, scores: Any) -> np.ndarray:
    """Return how far scores are from perfect, which is 0 for a negated loss and otherwise 1."""
    is_loss = str(scoring).startswith("neg_") or getattr(scoring, "_sign", 1) < 0
    return (0 if is_loss else 1) - np.asarray(scores)


def rounded(scores: np.ndarray) -> np.ndarray:
    """Make equal the scores that differ only by the order of their terms, in any units.

    They are rounded to a share of the typical size among them.
    """
    sizes = np.abs(scores[np.isfinite(scores) & (scores != 0)])
    if len(sizes) == 0:
        return scores
    unit = 10 ** np.ceil(np.log10(np.median(sizes)))
    return (scores / unit).round(_DIGITS) * unit


def describe_error(scoring: str) -> str:
    """Say in words what `as_errors` gives."""
    if scoring == "accuracy":
        return "share misclassified"
    words = scoring.replace("roc_auc", "ROC AUC").replace("r2", "R²").replace("_", " ")
    return words.removeprefix("neg ") if scoring.startswith("neg_") else f"1 − {words}"


def is_share(scoring: str) -> bool:
    """Tell whether a score is shown in per cent."""
    return scoring in ("accuracy", "balanced_accuracy", "concordance")


def spell_error(scoring: str, error: float | None) -> str:
    if error is None:
        return "undefined"
    return f"{error:.1%}" if is_share(scoring) else f"{error:.3g}"


def predicted_classes(decisions: Array) -> Array:
    """Return class numbers (designs, rows). A tie goes to the first class."""
    decisions = decisions.round(DECIMALS)
    if decisions.shape[2] == 1:
        return (decisions[:, :, 0] > 0).astype(np.int64)
    return decisions.argmax(axis=2)


def predictions_of(decisions: np.ndarray, target: Target) -> np.ndarray:
    """Return class numbers, measurements or risks (designs, rows)."""
    return predicted_classes(decisions) if isinstance(target, Classes) else decisions[:, :, 0]


def log_odds_of_each_class(log_odds: np.ndarray) -> np.ndarray:
    """Widen decision values (rows, problems) to (rows, classes). The first of two classes has 0."""
    if log_odds.shape[1] == 1:
        return np.column_stack([np.zeros(len(log_odds)), log_odds])
    return log_odds


def probabilities_of(log_odds: np.ndarray) -> np.ndarray:
    """Turn decision values (rows, problems) into each class's probability: (rows, classes)."""
    return softmax(log_odds_of_each_class(log_odds), axis=1)


def accuracy(xp: Any, decisions: Array, truth: Array, counted: Array) -> Array:
    return _mean(xp, predicted_classes(decisions) == truth, counted)


def balanced_accuracy(xp: Any, decisions: Array, truth: Array, counted: Array) -> Array:
    """Average the recall of the classes that are present."""
    classes = xp.arange(max(decisions.shape[2], 2))
    is_member = (truth[:, None] == classes[:, None]) & counted[:, None]
    is_right = predicted_classes(decisions) == truth
    return _mean(xp, _mean(xp, is_right[:, None], is_member), is_member.any(axis=2))


def roc_auc(xp: Any, decisions: Array, truth: Array, counted: Array) -> Array:
    """Return the share of (positive, negative) pairs in the right order; NaN if there are none.

    Ties count a half. A stable sort and its mirror image break each tie in opposite ways.
    """
    values = decisions[:, :, 0].round(DECIMALS)
    is_positive, is_negative = counted & (truth == 1), counted & (truth == 0)
    n_right = 0
    for order in (xp.argsort(values, kind="stable"), xp.argsort(-values, kind="stable")[:, ::-1]):
        negatives_so_far = xp.cumsum(xp.take_along_axis(is_negative, order, axis=1), axis=1)
        n_right += (negatives_so_far * xp.take_along_axis(is_positive, order, axis=1)).sum(axis=1)
    n_pairs = is_positive.sum(axis=1) * is_negative.sum(axis=1)
    return n_right / xp.where(n_pairs > 0, 2.0 * n_pairs, np.nan)


def negative_mean_squared_error(xp: Any, decisions: Array, truth: Array, counted: Array) -> Array:
    return -_mean(xp, (decisions[:, :, 0] - truth) ** 2, counted)


def negative_root_mean_squared_error(
    xp: Any, decisions: Array, truth: Array, counted: Array
) -> Array:
    return -xp.sqrt(-negative_mean_squared_error(xp, decisions, truth, counted))


def r2(xp: Any, decisions: Array, truth: Array, counted: Array) -> Array:
    """Return R². As in scikit-learn, it is NaN for one row, and 0 or 1 for a constant truth."""
    error = -negative_mean_squared_error(xp, decisions, truth, counted)
    shifted = truth - truth[:, :1]  # a constant becomes exactly zero
    variance = _mean(xp, (shifted - _mean(xp, shifted, counted)[:, None]) ** 2, counted)
    unexplained = xp.where(variance > 0, error / xp.where(variance > 0, variance, 1.0), error > 0)
    return xp.where(counted.sum(axis=1) > 1, 1 - unexplained, np.nan)


def concordance(xp: Any, decisions: Array, truth: Array, counted: Array) -> Array:
    """Return Harrell's share of comparable pairs whose earlier event has the higher risk.

    `truth` is `Survival.sequence`. Equal risks count a half, and without pairs the result is NaN.
    """
    risks = decisions[:, :, 0].round(DECIMALS)
    truth, counted = (xp.broadcast_to(each, risks.shape) for each in (truth, counted))
    is_event = counted & (truth % 2 == 0)
    by_time = xp.argsort(truth, axis=1)
    ascending = xp.take_along_axis(truth, by_time, axis=1)
    is_new = xp.concatenate([xp.zeros_like(counted[:, :1]), xp.diff(ascending) > 0], axis=1)
    ranks = xp.take_along_axis(xp.cumsum(is_new, axis=1), xp.argsort(by_time, axis=1), axis=1)

    # A risk that falls with time has every comparable pair right, and so counts them.
    both = [xp.concatenate([each, each]) for each in (ranks, is_event, counted)]
    lead, n_pairs = _lead_of_right_pairs(xp, xp.concatenate([risks, -ranks]), *both).reshape(2, -1)
    is_defined = (n_pairs > 0) & ~(xp.isnan(risks) & counted).any(axis=1)
    return (n_pairs + lead) / xp.where(is_defined, 2.0 * n_pairs, np.nan)


def _lead_of_right_pairs(
    xp: Any, risks: Array, ranks: Array, is_event: Array, counted: Array
) -> Array:
    """Count the comparable pairs in the right order, less those in the wrong one, in n log n steps.

    Two `ranks` of time first differ in one bit, and the pair is counted at that bit. Rows whose
    higher bits agree stand together there, in order of risk, and each event with a 0 counts the 1s
    before it. The same with descending risks is subtracted, which cancels ties and unrelated rows.
    """
    n_designs, n_rows = risks.shape
    codes = 4 * ranks + 2 * is_event + counted  # so that all three move together
    order = xp.argsort(xp.concatenate([risks, -risks]), axis=1, kind="stable")
    codes = xp.take_along_axis(xp.concatenate([codes, codes]), order, axis=1)
    counts = xp.zeros(len(codes), np.int64)
    for bit in reversed(range((n_rows - 1).bit_length())):
        is_later = codes & (4 << bit) > 0
        later_so_far = xp.cumsum(is_later & (codes & 1 > 0), axis=1)
        counts += (later_so_far * (~is_later & (codes & 2 > 0))).sum(axis=1)
        codes = xp.take_along_axis(codes, xp.argsort(is_later, axis=1, kind="stable"), axis=1)
    return counts[:n_designs] - counts[n_designs:]


def _mean(xp: Any, values: Array, counted: Array) -> Array:
    """Average the counted values along the last axis. The mean of none is zero."""
    return xp.where(counted, values, 0.0).sum(axis=-1) / xp.maximum(counted.sum(axis=-1), 1)


def check_scoring_is_possible(scoring: Any, target: Target, has_probabilities: bool) -> None:
    """Raise for a scorer's name that cannot apply to the target, or to what the model gives."""
    if isinstance(scoring, str) and (fault := _why_impossible(scoring, target, has_probabilities)):
        raise OptionError(Option("scoring", scoring), f" {fault}")


def check_scoring_can_be_adjusted(scoring: Any, has_probabilities: bool) -> None:
    """Raise for a score that cannot be taken again from a model's held-out decision values."""
    if callable(scoring):
        fault = "must be a name"
    elif scoring is not None and scoring.endswith(_OF_POSITIVE_VALUES):
        fault = "is for positive values, which adjusted predictions need not be"
    elif needs_probabilities(scoring) and not has_probabilities:
        fault = "needs probabilities, which only SignatureCV gives"
    else:
        return
    raise OptionError("Under ", Option("adjusted", True), ", ", Option("scoring"), f" {fault}.")


def needs_probabilities(scoring: str | None) -> bool:
    return any(word in str(scoring) for word in _OF_PROBABILITIES)


def needs_only_classes(scoring: str | None) -> bool:
    """Tell whether a score of classes reads the predictions, and not the decision values."""
    of_order = scoring in ("roc_auc", "average_precision", "top_k_accuracy")
    return not (of_order or needs_probabilities(scoring))


def needs_varied_targets(scoring: str) -> bool:
    """Tell whether a score is undefined on test rows that all have the same target."""
    return scoring in (*_OF_TWO_CLASSES, "average_precision", *_OF_SPREAD)


def _why_impossible(scoring: str, target: Target, has_probabilities: bool) -> str | None:
    if isinstance(target, Continuous) and not is_for_measurements(scoring):
        return "is for classes, but the target is a measurement. Use r2, for example."
    if isinstance(target, Continuous) and scoring.endswith(_OF_POSITIVE_VALUES):
        least = target.values.min()
        if (
            least <= -1
            or (least < 0 and "poisson" in scoring)
            or (least <= 0 and "gamma" in scoring)
        ):
            return f"is for positive values, but the target goes down to {least:g}. Use r2."
    if not isinstance(target, Classes):
        return None
    if scoring.endswith("_samples"):
        return f"is for samples with several labels. Use {scoring.replace('samples', 'macro')}."
    n_classes = len(target.classes)
    if n_classes > 2 and scoring in (*_OF_TWO_CLASSES, *_OF_A_POSITIVE_CLASS):
        return f"is for two classes, but there are {n_classes}. Use balanced_accuracy, for example."
    has_positive_class = 1 in target.classes.tolist()
    if scoring in _OF_A_POSITIVE_CLASS and not has_positive_class:
        return f"needs a class labelled 1. Use {scoring}_macro, which counts both classes."
    if scoring == "average_precision" and n_classes == 2 and not has_positive_class:
        return "needs a class labelled 1. Use roc_auc, which counts both classes."
    if needs_probabilities(scoring) and not has_probabilities:
        return "needs probabilities, which the model does not give. Use balanced_accuracy."
    return None
