"""The one place where a scikit-learn selector or pipeline gains the interface of `FoldSelector`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from gpufs._utils.warnings import warn
from gpufs.estimators.base import BaseSelector
from gpufs.estimators.protocol import FoldSelector, Ranked
from gpufs.evaluation.ordering import fit_and_order
from gpufs.evaluation.pipelines import Steps, in_place, preprocess, split_steps
from gpufs.inputs.confounders import refusal_of_confounders
from gpufs.inputs.containers import decode_categories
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
    steps: Steps

    def input_rules(self) -> InputRules:
        rules = self._rules_of_selector()
        if self.steps.before:  # they may fill what is missing, and encode categories
            return replace(rules, nan_remedy=None, numbers_only=False)
        return rules

    def rank_folds(
        self, data: Resampling, folds: range, sizes: np.ndarray | None = None
    ) -> Iterator[Ranked]:
        for fold in folds:
            yield self._rank_fold(data, fold, sizes)

    def _rank_fold(self, data: Resampling, fold: int, sizes: np.ndarray | None) -> Ranked:
        selector = self.steps.selector
        matrix = data.matrix
        train = data.splits[fold][0]
        samples = data.samples_in(fold).take(train)
        y = samples.target.labels

        seen, columns = matrix, np.arange(matrix.n_features)
        if self.steps.before:
            seen, columns = preprocess(self.steps.before, matrix, train, y)
            matrix = in_place(matrix, seen, columns)
        X = as_input_of(selector, seen.take_rows(train))
        found = fit_and_order(selector, X, y, sizes, **fit_arguments_of(selector, samples))

        if sizes is not None and sizes.max() > len(columns):
            warn(
                "The steps before the selector keep fewer features than the greatest size, "
                f"{sizes.max()}, so the larger sizes use only those."
            )
        dropped = np.setdiff1d(np.arange(matrix.n_features), columns)
        return Ranked(
            folds=range(fold, fold + 1),
            order=np.concatenate([columns[found.order], dropped])[None],
            n_selected=np.array([found.n_selected]),
            matrix=self._rules_of_selector().as_passed_on(matrix, train),
            n_usable=len(columns),
        )

    def _rules_of_selector(self) -> InputRules:
        if isinstance(self.steps.selector, BaseSelector):
            return self.steps.selector.input_rules()
        return InputRules(target=None)


def as_input_of(selector: Any, matrix: Matrix) -> Any:
    """Return X for `selector.fit`. Our own selectors take it with its names and its device."""
    if isinstance(selector, BaseSelector):
        return matrix
    return decode_categories(matrix.take(np.arange(matrix.n_features)), matrix.categories)


def fit_arguments_of(selector: Any, samples: Samples) -> dict[str, Any]:
    """Return what `selector` can use. RFECV hands whatever it is given to its splitter."""
    if samples.confounders is not None and not has_fit_parameter(selector, "confounders"):
        raise refusal_of_confounders(type(selector).__name__)
    splits_by_group = "Group" in type(getattr(selector, "cv", None)).__name__
    return {
        name: value
        for name, value in samples.fit_arguments().items()
        if has_fit_parameter(selector, name) or (name == "groups" and splits_by_group)
    }
