"""The user's choice of similarity, and what it costs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from gpufs import backends
from gpufs._utils.arrays import chunks
from gpufs._utils.options import check_choice
from gpufs._utils.warnings import warn
from gpufs.inputs.covariates import refusal_of_confounders
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes
from gpufs.resampling.folds import Resampling
from gpufs.similarity import columns, levels
from gpufs.similarity.binning import MAX_LEVELS, Binning
from gpufs.similarity.correlation import Correlation
from gpufs.similarity.information import MutualInformation, RelabeledInformation, may_hold_whole
from gpufs.similarity.interface import Similarity
from gpufs.similarity.signed import SignedCorrelation, SignedCorrelationByRows

MEASURES = ("mutual_info", "correlation", "signed_correlation")

_BYTES_PER_OUTCOME = 24  # a feature's product with a column of Y, and what is made from it
_FEW_LEVELS = 4
_ROWS_PER_LEVEL = 10


@dataclass(frozen=True)
class Measure:
    """How Q and s are made from the data."""

    name: str
    binning: Binning
    # The least precision of Q's rows. float32 lets a cache hold twice as many, but its rounding
    # exceeds TIE, so it would decide between scores that are equal.
    row_dtype: type = np.float32
    adjusts_for: tuple[int, ...] = ()  # features that signed correlation takes as confounders
    clip: float | None = 2.0  # standard deviations, at which signed correlation clips
    # Whether the caller takes rows of Q. Without them, signed correlation makes few passes over X.
    needs_rows: bool = True

    def __post_init__(self) -> None:
        check_choice("measure", self.name, MEASURES)

    def readable(self, data: Resampling) -> Resampling:
        """Load X, unless the measure can read it in blocks from where it is."""
        if self.name == "signed_correlation" or not data.matrix.is_lazy:
            return data
        return replace(data, matrix=data.matrix.loaded_unless_packed())

    def fit_folds(
        self, data: Resampling, folds: range, extra_bytes: int, budget: int
    ) -> Iterator[tuple[range, Similarity]]:
        """Yield runs of `folds` that fit `budget`, each with its Similarity.

        The caller is left `extra_bytes` for each feature of each fold.
        """
        if data.samples.confounders is not None and self.name != "signed_correlation":
            raise refusal_of_confounders(f"The measure {self.name}")
        data = self.readable(data)
        matrix = data.matrix
        if self.name == "mutual_info":
            _warn_of_rare_categories(matrix)
        bytes_per_fold = matrix.n_features * (self._bytes_per_feature(data) + extra_bytes)
        # The folds of a run share its passes over a store, so there every further fold is a gain.
        at_once = budget if matrix.is_lazy else min(budget, backends.current().BATCH_BYTES)
        for run, similarity in self._fit_runs(data, folds, bytes_per_fold, at_once, budget):
            if isinstance(similarity, SignedCorrelation):
                data.refuse_constant_folds(run, similarity.varies_in_X)
            else:
                data.refuse_constant_folds(run, similarity.varies)
            yield run, similarity

    def _fit_runs(
        self, data: Resampling, folds: range, bytes_per_fold: int, at_once: int, budget: int
    ) -> Iterator[tuple[range, Similarity]]:
        """Yield each run of folds with its Similarity.

        Under mutual information, permutations of one split share its bins and its Q.
        """
        if data.permutations is None or self.name != "mutual_info":
            for part in chunks(len(folds), bytes_per_fold, at_once):
                yield folds[part], self._fit(data, folds[part], budget)
            return
        for _, neighbours in groupby(folds, key=lambda fold: id(data.splits[fold])):
            first, *others = neighbours
            same_rows = range(first, first + 1 + len(others))
            shared = self._fit(data, same_rows[:1], budget)
            assert isinstance(shared, MutualInformation)
            for part in chunks(len(same_rows), bytes_per_fold, at_once):
                targets = data.training_targets(same_rows[part])
                yield same_rows[part], RelabeledInformation(shared, targets, self.binning)

    def _fit(self, data: Resampling, folds: range, budget: int) -> Similarity:
        backend = backends.current()
        trains = data.trains(folds)
        targets = data.training_targets(folds)
        if self.name == "correlation":
            return Correlation(backend, data.matrix, targets, trains, budget // 2)
        if self.name == "signed_correlation":
            kind = SignedCorrelationByRows if data.matrix.is_stored_by_rows else SignedCorrelation
            return kind(
                backend, data, folds, budget // 2, self.adjusts_for, self.clip, self._may_hold()
            )
        return MutualInformation(
            backend, data.matrix, targets, trains, self.binning, row_dtype=self.row_dtype
        )

    def _may_hold(self) -> bool:
        """Tell whether standardised columns would repay the memory of holding them."""
        if self.name != "signed_correlation" or self.needs_rows:
            return True
        return not backends.current().SCALES_IN_CACHE

    def _bytes_per_feature(self, data: Resampling) -> int:
        matrix, target = data.matrix, data.target
        if self.name != "mutual_info":
            n_outcomes = len(target.classes) if isinstance(target, Classes) else 1
            n_bytes = columns.bytes_per_feature(matrix, self._may_hold())
            return n_bytes + _BYTES_PER_OUTCOME * n_outcomes
        n_bytes = levels.bytes_per_feature(matrix, self.binning)
        if may_hold_whole(matrix.n_samples, matrix.n_features):
            n_bytes += 8 * matrix.n_features
        return n_bytes


def _warn_of_rare_categories(matrix: Matrix) -> None:
    """Warn of a column with so many categories that even noise would seem informative."""
    most_levels = max(_FEW_LEVELS, matrix.n_samples // _ROWS_PER_LEVEL)
    for column, categories in matrix.categories.items():
        if len(categories) <= most_levels:
            continue
        values = matrix.take(np.array([column]))
        n_levels = len(np.unique(values[~np.isnan(values)]))
        if most_levels < n_levels <= MAX_LEVELS:
            warn(
                f"The {n_levels} categories of {matrix.describe(column)} have few of the "
                f"{matrix.n_samples} rows each, so chance alone makes it look relevant. Merge its "
                "rare values, or drop it."
            )
            return
