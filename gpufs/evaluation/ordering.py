"""Fitting any scikit-learn selector, and reading from it an order of all the features."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.feature_selection import SequentialFeatureSelector

from gpufs._utils.warnings import warn
from gpufs.estimators.protocol import selected_first

_SIZE_OPTIONS = ("n_features_to_select", "k")


@dataclass(frozen=True)
class Ordered:
    selector: Any  # fitted
    order: np.ndarray  # (features,), best first
    n_selected: int


def fit_and_order(
    selector: Any, X: Any, y: Any, sizes: np.ndarray | None = None, **fit_arguments: Any
) -> Ordered:
    """Fit a clone of `selector`. With `sizes`, the first k of the order are its best k for each."""
    option = _size_option(selector)
    n_features = X.shape[1]

    def fit(size: int | None) -> Any:
        settings: dict[str, Any] = {}
        if option and size:
            settings[option] = size
            if hasattr(selector, "max_false"):  # which is another way to set the size
                settings["max_false"] = None
        return clone(selector).set_params(**settings).fit(X, y, **fit_arguments)

    # Any order serves for a size that keeps every feature.
    cuts = [] if sizes is None else np.unique(sizes[sizes < n_features]).tolist()
    if sizes is None:
        fitted = fit(None)
    elif isinstance(selector, SequentialFeatureSelector):  # which refuses to keep them all
        fitted = fit(max(cuts, default=1))
    else:
        fitted = fit(min(int(sizes.max()), n_features))
    support = fitted.get_support()
    n_selected = int(support.sum())

    order = _own_order(fitted)
    if order is None:
        times_kept = support.astype(int)
        if option:
            times_kept += sum(fit(size).get_support() for size in cuts if size != n_selected)
        elif set(cuts) - {n_selected}:
            warn(
                f"{type(selector).__name__} neither orders its features nor takes their number, "
                f"so at sizes other than its own, {n_selected}, they go by position."
            )
        order = np.argsort(-times_kept, kind="stable")
    if sizes is None:
        order = selected_first(order, support)
    return Ordered(fitted, order, n_selected)


def _size_option(selector: Any) -> str | None:
    options = selector.get_params(deep=False)
    return next((name for name in _SIZE_OPTIONS if name in options), None)


def _own_order(fitted: Any) -> np.ndarray | None:
    """Return the order that a fitted selector's attributes give, or None if they give none."""
    if hasattr(fitted, "order_"):
        return fitted.order_
    support = fitted.get_support()
    for name in ("scores_", "variances_"):
        scores = getattr(fitted, name, None)
        if isinstance(scores, np.ndarray) and scores.shape == support.shape:
            # As in scikit-learn's univariate selectors, NaN is worst and a tie goes to the later.
            scores = np.where(np.isnan(scores), -np.inf, scores)
            return np.lexsort((scores, support))[::-1]

    importances = _importances(fitted)
    if importances is None:
        return None
    if hasattr(fitted, "ranking_"):  # recursive elimination, whose model sees only what is left
        if _size_option(fitted):
            return None  # it would choose a smaller subset by fitting again
        among_all = np.zeros(len(support))
        among_all[support] = importances
        return np.lexsort((-among_all, fitted.ranking_))
    return np.lexsort((-importances, ~support))


def _importances(fitted: Any) -> np.ndarray | None:
    """Return what a selector reads from its model, by its own `importance_getter`."""
    model = getattr(fitted, "estimator_", None)
    getter = getattr(fitted, "importance_getter", "auto")
    if model is None:
        return None
    if callable(getter):
        values = getter(model)
    elif getter != "auto":
        values = attrgetter(getter)(model)
    else:
        values = getattr(model, "coef_", getattr(model, "feature_importances_", None))
    return None if values is None else np.abs(np.atleast_2d(values)).sum(axis=0)
