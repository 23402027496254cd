"""The folds of the command line: shuffled by its seed, stratified, and with groups kept whole."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from gpufs._utils.warnings import warn
from gpufs.inputs.samples import Samples
from gpufs.resampling.splits import Split
from gpufs.scoring.suitability import needs_varied_targets


@dataclass(frozen=True)
class Folds:
    """As a splitter itself, it serves a search inside training rows, which may be few."""

    n_folds: int
    seed: int
    is_stratified: bool
    is_grouped: bool
    needs_varied_targets: bool  # in each fold's test rows, as ROC AUC needs both classes

    @classmethod
    def of(cls, samples: Samples, n_folds: int, seed: int, scoring: str) -> Self:
        """Take `n_folds`, or with a warning fewer, if the score is not defined on so many."""
        target = samples.target
        folds = cls(
            n_folds=n_folds,
            seed=seed,
            is_stratified=target.strata is not None,
            is_grouped=samples.groups is not None,
            needs_varied_targets=needs_varied_targets(scoring),
        )
        if not folds.needs_varied_targets:
            return folds
        n_possible = len(folds.split(target.values, target.values, samples.groups))
        if n_possible < n_folds:
            warn(
                f"There are {n_possible} folds in place of {n_folds}, since {scoring} needs "
                "samples with different targets in each."
            )
        return replace(folds, n_folds=n_possible)

    def splitter(self, n_folds: int | None = None) -> Any:
        if self.is_grouped:
            kind = StratifiedGroupKFold if self.is_stratified else GroupKFold
        else:
            kind = StratifiedKFold if self.is_stratified else KFold
        return kind(n_folds or self.n_folds, shuffle=True, random_state=self.seed)

    def split(self, X: Any, y: np.ndarray, groups: np.ndarray | None = None) -> list[Split]:
        """Split into `n_folds`, or into fewer if the rows or the groups are too few to score."""
        most = np.bincount(y).max() if self.is_stratified else len(y)
        if groups is not None:
            most = min(most, len(np.unique(groups)))
        for n_folds in range(max(2, min(self.n_folds, most)), 1, -1):
            with warnings.catch_warnings():  # the split of all the rows has said so
                warnings.filterwarnings("ignore", "The least populated class")
                splits = list(self.splitter(n_folds).split(X, y, groups))
            if not self.needs_varied_targets or all(len(set(y[test])) > 1 for _, test in splits):
                return [(train, test) for train, test in splits if len(test)]
        raise ValueError(
            "This --scoring needs samples with different targets in every fold, also inside a "
            "search, and they are too few. Each class needs three samples or groups with three or "
            "more --folds, and four with two."
        )
