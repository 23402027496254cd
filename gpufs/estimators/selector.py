"""What every gpufs selector shares: an order of all the features, of which it keeps the first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gpufs.alerts import warn
from gpufs.backends.host import is_cupy, namespace_of
from gpufs.folds import Resampling
from gpufs.inputs.matrix import (
    Matrix,
    check_matrix,
    repeats_names,
    with_nan_for_missing,
    without_repeated_names,
)
from gpufs.inputs.options import whole
from gpufs.inputs.target import Target, check_target


@dataclass(frozen=True)
class Ranked:
    """What fresh fits on some folds' training rows would select."""

    order: np.ndarray  # (folds, features)
    n_selected: np.ndarray  # (folds,)
    converged: bool = True


class Selector(SelectorMixin, BaseEstimator):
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
        if is_cupy(X):
            self._check_columns(check_matrix(X).values, reset=False)
            return X[:, namespace_of(X).asarray(self.get_support(indices=True))]
        X = with_nan_for_missing(X)
        if repeats_names(X):
            self._check_columns(X, reset=False)
            check_matrix(X)
            return X.iloc[:, self.get_support()].to_numpy()
        return super().transform(X)

    def _matrix(self, X: Any) -> Matrix:
        return check_matrix(X)

    def _target(self, y: Any, n_samples: int) -> Target:
        return check_target(y, n_samples, getattr(self, "target", "auto"))

    def _as_transformed(self, data: Resampling, fold: int) -> Resampling:
        """Return the values that `transform` would pass on, after a fit on this fold."""
        return data

    def _rank_folds(self, data: Resampling, folds: range) -> Iterator[tuple[range, Ranked]]:
        """Fit each fold in turn. A selector that can batch them overrides this."""
        for fold in folds:
            train, fitted = data.splits[fold][0], clone(self)
            groups = {} if data.groups is None else {"groups": data.groups[train]}
            X = data.matrix.values[namespace_of(data.matrix.values).asarray(train)]
            fitted.fit(X, data.target.labels[train], **groups)
            yield range(fold, fold + 1), Ranked(fitted.order_[None], np.array([fitted.n_features_]))

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.ranking_ <= self.n_features_

    def _check_columns(self, X: Any, reset: bool) -> None:
        """Record X's width and names, or compare them with the recorded ones."""
        if not repeats_names(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
        elif reset:
            self.n_features_in_ = X.shape[1]
            self.feature_names_in_ = np.asarray(X.columns.astype(str), dtype=object)
        elif not hasattr(self, "feature_names_in_"):
            validate_data(self, without_repeated_names(X), reset=False, skip_check_array=True)
        elif list(X.columns.astype(str)) != list(self.feature_names_in_):
            raise ValueError("The feature names should match those that were passed during fit.")

    def _keep(self, X: Any, order: np.ndarray, n_features: int) -> None:
        """Complete a fit on X, keeping the first `n_features` of `order`."""
        self._check_columns(X, reset=True)
        self.n_features_ = n_features
        self.order_ = order.astype(np.intp)
        self.ranking_ = np.empty_like(self.order_)
        self.ranking_[order] = np.arange(1, len(order) + 1)


def check_n_features(wanted: Any, matrix: Matrix) -> int:
    """Validate `n_features_to_select`, and lower it to the width of X with a warning."""
    if whole("n_features_to_select", wanted) > matrix.n_features:
        warn(
            f"n_features_to_select={wanted} is more than the {matrix.n_features} features of X, "
            "so all are kept.",
        )
    return min(int(wanted), matrix.n_features)


def check_selector(selector: Any) -> Selector:
    if not isinstance(selector, Selector):
        raise TypeError(f"selector must be a gpufs selector, such as QPFS(); got {selector!r}.")
    return selector


def warn_of_unconverged_folds(converged: Iterable[bool]) -> None:
    if not all(converged):
        warn(
            "The selector did not converge in every fold. Raise its max_iter or tol.",
            ConvergenceWarning,
        )
