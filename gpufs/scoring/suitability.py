"""Refusing a named score that the target or the model rules out, before anything is fitted."""

from typing import Any

from gpufs._utils.errors import Option, OptionError
from gpufs.inputs.target import Classes, Continuous, Target
from gpufs.scoring.metrics import is_for_measurements

# Their positive class is the one labelled 1.
_OF_A_POSITIVE_CLASS = ("f1", "precision", "recall", "jaccard")
_OF_TWO_CLASSES = ("roc_auc", "positive_likelihood_ratio", "neg_negative_likelihood_ratio")
_OF_PROBABILITIES = ("log_loss", "brier", "roc_auc_ov")
_OF_POSITIVE_VALUES = ("_log_error", "_deviance")
_OF_SPREAD = ("r2", "explained_variance", "d2_absolute_error_score")


def check_scoring_is_possible(scoring: Any, target: Target, has_probabilities: bool) -> None:
    """Raise for a scorer's name that cannot apply to the target, or to what the model gives."""
    if isinstance(scoring, str) and (fault := _fault(scoring, target, has_probabilities)):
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


def _fault(scoring: str, target: Target, has_probabilities: bool) -> str | None:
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
