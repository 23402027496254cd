"""What every gpufs selector shares: an order of all the features, of which it keeps the first."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpufs._utils.errors import Option, OptionWarning
from gpufs._utils.options import check_integer
from gpufs._utils.pickles import Versioned
from gpufs._utils.warnings import warn
from gpufs.inputs import containers
from gpufs.inputs.matrix import Matrix, check_matrix, refuse_infinity
from gpufs.inputs.rules import InputRules
from gpufs.inputs.samples import Samples, check_samples, warn_if_reordered


class BaseSelector(Versioned, SelectorMixin, BaseEstimator):
    """A selector whose `fit` ends in `_set_order`, from which `get_support` follows."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "order_")

    def transform(self, X: Any) -> Any:
        """Keep the selected columns of X, in X's order. A CuPy array stays on its device."""
        check_is_fitted(self)
        if not containers.is_beyond_sklearn(X):
            refuse_infinity(X)  # which scikit-learn lets through wherever it allows NaN
            _check_other_labels(self, X, reset=False)
            return super().transform(containers.with_nan_for_missing(X))

        check_matrix(X, memory_limit=self.input_rules().memory_limit)
        check_columns(self, X, reset=False)
        return containers.select_columns(X, self.get_support(indices=True), self._gives_frames())

    def _gives_frames(self) -> bool:
        """Tell whether `set_output` or scikit-learn's configuration asks for frames."""
        own = getattr(self, "_sklearn_output_config", {})
        return own.get("transform", get_config()["transform_output"]) != "default"

    def input_rules(self) -> InputRules:
        """Return the rules for the X and y that the selector accepts."""
        target = getattr(self, "target", "auto")
        return InputRules(target=target, memory_limit=getattr(self, "memory_limit", None))

    def _check_data(self, X: Any, y: Any, **known: Any) -> tuple[Matrix, Samples]:
        """Validate X, y and what else is `known` of the samples, by the keywords of `fit`."""
        rules = self.input_rules()
        matrix = rules.check_matrix(X)
        warn_if_reordered(X, y=y, **known)
        return matrix, check_samples(rules.check_target(y, matrix.n_samples), **known)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.ranking_ <= self.n_features_

    def _set_order(self, X: Any, order: np.ndarray, n_features: int) -> None:
        """Complete a fit on X, keeping the first `n_features` of `order`."""
        check_columns(self, X, reset=True)
        self.n_features_ = n_features
        self.order_ = order.astype(np.intp)
        self.ranking_ = np.empty_like(self.order_)
        self.ranking_[order] = np.arange(1, len(order) + 1)


def check_columns(estimator: Any, X: Any, reset: bool) -> None:
    """Record X's width and names, or compare them with the recorded ones."""
    X = containers.with_names(X.values if isinstance(X, Matrix) else X)
    _check_other_labels(estimator, X, reset)
    if not containers.repeats_names(X):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    elif reset:
        estimator.n_features_in_ = X.shape[1]
        estimator.feature_names_in_ = np.asarray(X.columns.astype(str), dtype=object)
    elif not hasattr(estimator, "feature_names_in_"):
        unnamed = containers.without_repeated_names(X)
        validate_data(estimator, unnamed, reset=False, skip_check_array=True)
    elif list(X.columns.astype(str)) != list(estimator.feature_names_in_):
        raise ValueError("The feature names should match those that were passed during fit.")


def _check_other_labels(estimator: Any, X: Any, reset: bool) -> None:
    """Warn of reordered columns whose labels are not text, since scikit-learn ignores those."""
    labels = X.columns if isinstance(X, pd.DataFrame) else None
    if reset:
        is_ignored = labels is not None and labels.inferred_type != "string"
        estimator._labels_in = labels.tolist() if labels is not None and is_ignored else None
        return
    fitted = getattr(estimator, "_labels_in", None)
    if labels is None or fitted is None:
        return
    if labels.tolist() != fitted and set(labels) == set(fitted):
        warn(
            "The columns of X are in another order than in training, but labels that are not text "
            "are matched by position. Put them in that order, or name them with text."
        )


def check_n_features(wanted: Any, matrix: Matrix) -> int:
    """Validate `n_features_to_select`, and lower it to the width of X with a warning."""
    wanted = check_integer("n_features_to_select", wanted)
    if wanted > matrix.n_features:
        message = f" is more than the {matrix.n_features} features of X, so all are kept."
        warn(OptionWarning(Option("n_features_to_select", wanted), message))
    return min(wanted, matrix.n_features)
