"""The X and y that a selector or a model accepts.

Ours state it as `InputRules`, so that data is validated once and then fitted in many folds. Another
library's is inspected, to tell whether it can take a survival target.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import feature_selection
from sklearn.base import is_classifier, is_regressor

from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.inputs.target import Survival, Target
from gpufs.inputs.target_checks import check_classes, check_target, guess_target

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


@dataclass(frozen=True)
class InputRules:
    """How to validate X and y for a selector."""

    target: str | None = "auto"  # its `target` option; None if it reads y in its own way
    classes_only: bool = False
    numbers_only: bool = False  # whether it refuses categories that are not numbers
    nan_remedy: str | None = None  # if it refuses NaN, the advice to give
    fills_nan: bool = False  # whether its `transform` puts the training mean in place of NaN
    needs_memory: bool = False  # whether all of X must be loaded
    memory_limit: Any = None

    def check_matrix(self, X: Any) -> Matrix:
        matrix = check_matrix(X, self.nan_remedy, self.memory_limit)
        if self.numbers_only and (coded := matrix.coded_columns()):
            raise ValueError(
                f"X must hold numbers, but {matrix.describe(coded[0])} holds categories. Give each "
                "a column of its own, or select with QPFS or MRMR, which take them."
            )
        return matrix.loaded() if self.needs_memory else matrix

    def check_target(self, y: Any, n_samples: int) -> Target:
        if self.classes_only:
            return check_classes(y, n_samples)
        if self.target is None:
            return guess_target(y, n_samples)
        return check_target(y, n_samples, self.target)

    def as_passed_on(
        self, matrix: Matrix, train: np.ndarray, weights: np.ndarray | None = None
    ) -> Matrix:
        """Return the values that `transform` would pass on, after a fit on the rows `train`."""
        if self.fills_nan and matrix.has_nan:
            return matrix.filled(matrix.means(train, weights))
        return matrix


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
    """Tell whether a selector needs survival as numbers, by its score function or its model.

    Raise if it needs classes.
    """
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
    """Tell whether a model is scikit-survival's, some of which also pass for regressors."""
    parts = [model, *model.get_params().values()]
    return any(kind.__module__.startswith("sksurv.") for p in parts for kind in type(p).__mro__)
