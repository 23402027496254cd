"""The one place where a scikit-learn selector or pipeline gains the interface of `FoldSelector`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.feature_selection import SequentialFeatureSelector

from gpufs._utils.warnings import warn
from gpufs.estimators.arguments import (
    as_input_of,
    fit_arguments_of,
    input_rules_of,
    kept_by,
    labels_for,
)
from gpufs.estimators.pipelines import Steps, in_place, preprocess, size_option, split_steps
from gpufs.estimators.protocol import FoldSelector, Ranked, selected_first
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.rules import InputRules
from gpufs.inputs.samples import Samples
from gpufs.resampling.folds import Resampling


def as_fold_selector(selector: Any) -> FoldSelector:
    """Return a selector that batches its own folds as it is, and wrap any other."""
    steps = split_steps(selector)
    if isinstance(steps.selector, FoldSelector) and not steps.before:
        return steps.selector
    return _FittedInEachFold(steps)


@dataclass(frozen=True)
class _FittedInEachFold:
    """A `FoldSelector` that fits clones of a selector and of the steps before it in each fold."""

    steps: Steps

    def input_rules(self) -> InputRules:
        rules = input_rules_of(self.steps.selector)
        if self.steps.before:  # they may fill what is missing, and encode categories
            return replace(rules, nan_remedy=None, numbers_only=False)
        return rules

    def rank_folds(
        self, data: Resampling, folds: range, sizes: np.ndarray | None = None
    ) -> Iterator[Ranked]:
        for fold in folds:
            yield self._rank_fold(data, fold, sizes)

    def _rank_fold(self, data: Resampling, fold: int, sizes: np.ndarray | None) -> Ranked:
        train = data.splits[fold][0]
        found = fit_steps(self.steps, data.matrix, train, data.training_samples(fold), sizes)
        matrix = data.matrix
        if self.steps.before:
            matrix = in_place(matrix, found.passed_on, found.columns)
        dropped = np.setdiff1d(np.arange(matrix.n_features), found.columns)
        return Ranked(
            folds=range(fold, fold + 1),
            order=np.concatenate([found.order, dropped])[None],
            n_selected=np.array([found.n_selected]),
            matrix=input_rules_of(self.steps.selector).as_passed_on(matrix, train),
            n_usable=len(found.columns),
        )


@dataclass(frozen=True)
class FittedSteps:
    """A selector that was fitted after the other steps of its pipeline, in terms of X's columns."""

    selector: Any  # fitted
    order: np.ndarray  # the columns of X that it was given, best first
    n_selected: int
    columns: np.ndarray  # for each column that reached the selector, its place in X
    passed_on: Matrix  # every row of X, after the steps before the selector


def fit_steps(
    steps: Steps, matrix: Matrix, rows: np.ndarray, samples: Samples, sizes: np.ndarray | None
) -> FittedSteps:
    """Fit clones of a selector and of the steps before it on `rows`, which `samples` describes.

    With `sizes`, the first k of the order are the selector's best k, for each k among them.
    """
    selector = steps.selector
    seen, columns = matrix, np.arange(matrix.n_features)
    if steps.before:
        y_before = labels_for(steps.before, samples.target)
        seen, columns = preprocess(steps.before, matrix, rows, y_before)
        _warn_if_kept_moved(selector, seen, columns)
    has_all_rows = np.array_equal(rows, np.arange(matrix.n_samples))
    X = as_input_of(selector, seen if has_all_rows else seen.take_rows(rows))
    y = labels_for([selector], samples.target)
    found = fit_and_order(selector, X, y, sizes, **fit_arguments_of(selector, samples))
    return FittedSteps(found.selector, columns[found.order], found.n_selected, columns, seen)


def _warn_if_kept_moved(selector: Any, seen: Matrix, columns: np.ndarray) -> None:
    """Warn if earlier steps moved a kept position, which counts the selector's own columns."""
    keep = np.ravel(np.array(getattr(selector, "keep", None), object))
    for position in kept_by(selector, seen):
        if columns[position] != position and not all(isinstance(each, str) for each in keep):
            warn(
                f"The steps before the selector drop or move columns, so position {position} in "
                f"its keep is column {columns[position]} of X. Give a frame, and keep by name."
            )
            return


@dataclass(frozen=True)
class FittedSelector:
    """A fitted selector, with its order of the columns that it was given."""

    selector: Any  # fitted
    order: np.ndarray  # (features,), best first
    n_selected: int


def fit_and_order(
    selector: Any, X: Any, y: Any, sizes: np.ndarray | None = None, **fit_arguments: Any
) -> FittedSelector:
    """Fit a clone of any selector, and return it with its order of all the features.

    With `sizes`, the first k of the order are the selector's best k, for each k among them.
    """
    option = size_option(selector)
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
    return FittedSelector(fitted, order, n_selected)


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
        if size_option(fitted):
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
