"""The folds of the command line: shuffled by its seed, stratified, and with groups kept whole."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from gpufs.inputs.samples import Samples
from gpufs.resampling.splits import Split


@dataclass(frozen=True)
class Folds:
    """As a splitter itself, it serves a search inside training rows, which may be few."""

    n_folds: int
    seed: int
    is_stratified: bool
    is_grouped: bool

    @classmethod
    def of(cls, samples: Samples, n_folds: int, seed: int) -> Self:
        return cls(n_folds, seed, samples.target.strata is not None, samples.groups is not None)

    def splitter(self, n_folds: int | None = None) -> Any:
        if self.is_grouped:
            kind = StratifiedGroupKFold if self.is_stratified else GroupKFold
        else:
            kind = StratifiedKFold if self.is_stratified else KFold
        return kind(n_folds or self.n_folds, shuffle=True, random_state=self.seed)

    def split(self, X: Any, y: np.ndarray, groups: np.ndarray | None = None) -> list[Split]:
        """Split into `n_folds`, or into fewer if the rows or the groups are too few."""
        most = np.bincount(y).max() if self.is_stratified else len(y)
        if groups is not None:
            most = min(most, len(np.unique(groups)))
        with warnings.catch_warnings():  # the split of all the rows has said so
            warnings.filterwarnings("ignore", "The least populated class")
            splits = self.splitter(max(2, min(self.n_folds, most))).split(X, y, groups)
            return [(train, test) for train, test in splits if len(test)]
