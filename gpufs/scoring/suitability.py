"""Refusing a named score that the target or the model rules out, before anything is fitted."""

from typing import Any

from gpufs._utils.errors import Option, OptionError
from gpufs.inputs.target import Classes, Continuous, Target
from gpufs.scoring.metrics import is_for_measurements

_OF_A_POSITIVE_CLASS = ("f1", "precision", "recall", "jaccard")  # which is the one labelled 1
_OF_PROBABILITIES = ("log_loss", "brier", "roc_auc_ov")


def check_scoring_is_possible(scoring: Any, target: Target, model: Any) -> None:
    """Raise for a scorer's name that cannot apply. A `model` of None is the default one."""
    if isinstance(scoring, str) and (fault := _fault(scoring, target, model)):
        raise OptionError(Option("scoring", scoring), f" {fault}")


def _fault(scoring: str, target: Target, model: Any) -> str | None:
    if isinstance(target, Continuous) and not is_for_measurements(scoring):
        return "is for classes, but the target is a measurement. Use r2, for example."
    if not isinstance(target, Classes):
        return None
    n_classes = len(target.classes)
    if n_classes > 2 and scoring in ("roc_auc", *_OF_A_POSITIVE_CLASS):
        return f"is for two classes, but there are {n_classes}. Use balanced_accuracy, for example."
    if scoring in _OF_A_POSITIVE_CLASS and 1 not in target.classes.tolist():
        return f"needs a class labelled 1. Use {scoring}_macro, which counts both classes."
    if any(word in scoring for word in _OF_PROBABILITIES) and not hasattr(model, "predict_proba"):
        return "needs probabilities, which the model does not give. Use balanced_accuracy."
    return None
