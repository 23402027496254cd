"""The y that another library's selector or model is given, when the target is survival."""

from typing import Any

import numpy as np
from sklearn import feature_selection
from sklearn.base import is_classifier, is_regressor

from gpufs.inputs.target import Survival, Target

_SCORES_OF_CLASSES = (
    feature_selection.f_classif,
    feature_selection.chi2,
    feature_selection.mutual_info_classif,
)
_SCORES_OF_MEASUREMENTS = (
    feature_selection.f_regression,
    feature_selection.r_regression,
    feature_selection.mutual_info_regression,
)


def labels_for_model(model: Any, target: Target) -> np.ndarray:
    """Return y for `model.fit`. A regressor learns martingale residuals, and so predicts a risk."""
    if isinstance(target, Survival) and model_needs_residuals(model):
        return target.measurement
    return target.labels


def model_needs_residuals(model: Any) -> bool:
    """Tell whether a model of survival can only regress on numbers. Raise for a classifier."""
    if not hasattr(model, "__sklearn_tags__") or _is_from_scikit_survival(model):
        return False
    if is_classifier(model):
        raise ValueError(
            f"y is a survival target, but {type(model).__name__} needs classes. Use a model of "
            "risk, such as scikit-survival's, or a regressor, which is given martingale residuals."
        )
    return is_regressor(model)


def selector_needs_residuals(selector: Any) -> bool:
    """Likewise for a selector, which is judged by its score function or by its model."""
    score = getattr(selector, "score_func", None)
    score = getattr(score, "func", score)  # of a partial
    if score in _SCORES_OF_CLASSES:
        raise ValueError(
            f"y is a survival target, but {type(selector).__name__} scores by {score.__name__}, "
            "which needs classes. Use f_regression, which is given martingale residuals."
        )
    if score in _SCORES_OF_MEASUREMENTS:
        return True
    return model_needs_residuals(getattr(selector, "estimator", None))


def _is_from_scikit_survival(model: Any) -> bool:
    """Some of its models, such as IPCRidge, are regressors by descent."""
    parts = [model, *model.get_params().values()]
    return any(kind.__module__.startswith("sksurv.") for p in parts for kind in type(p).__mro__)
