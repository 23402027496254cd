"""The one place where a scikit-learn selector or pipeline gains the interface of `FoldSelector`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpufs._utils.warnings import warn
from gpufs.estimators.arguments import as_input_of, fit_arguments_of, input_rules_of, labels_for
from gpufs.estimators.pipelines import Steps, in_place, preprocess, split_steps
from gpufs.estimators.protocol import FoldSelector, Ranked
from gpufs.evaluation.ordering import fit_and_order
from gpufs.inputs.rules import InputRules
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
        selector = self.steps.selector
        matrix = data.matrix
        train = data.splits[fold][0]
        samples = data.samples_in(fold).take(train)
        y = labels_for([selector], samples.target)

        seen, columns = matrix, np.arange(matrix.n_features)
        if self.steps.before:
            y_before = labels_for(self.steps.before, samples.target)
            seen, columns = preprocess(self.steps.before, matrix, train, y_before)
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
            matrix=input_rules_of(self.steps.selector).as_passed_on(matrix, train),
            n_usable=len(columns),
        )
