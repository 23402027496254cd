"""The MRMR selector."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from gpufs import backends, memory
from gpufs.estimators.selector import Ranked, Selector, check_n_features
from gpufs.folds import Resampling
from gpufs.inputs.matrix import check_matrix
from gpufs.inputs.options import one_of, whole
from gpufs.mrmr.greedy import CRITERIA, rank
from gpufs.similarity.binning import Binning
from gpufs.similarity.measure import Measure

_STATE_BYTES = 64  # for each feature of a fold


class MRMR(Selector):
    """Select features greedily, by relevance against mean redundancy with the earlier picks.

    Parameters
    ----------
    n_features_to_select : int
        Only this many rows of the similarity matrix are computed.
    criterion : {"difference", "quotient"}
        Relevance minus redundancy (MID), or relevance over redundancy (MIQ).
    measure, target, binning, n_bins, n_std, memory_limit
        As in `QPFS`.

    Attributes
    ----------
    order_ : array of shape (n_features,)
        The picks in turn; then the others by their score against all the picks; then copies; then
        constants.
    ranking_, n_features_, relevance_, copy_of_
        As in `QPFS`.
    """

    def __init__(
        self,
        n_features_to_select: int,
        *,
        criterion: str = "difference",
        measure: str = "mutual_info",
        target: str = "auto",
        binning: str = "std",
        n_bins: int = 3,
        n_std: float = 1.0,
        memory_limit: int | str | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.criterion = criterion
        self.measure = measure
        self.target = target
        self.binning = binning
        self.n_bins = n_bins
        self.n_std = n_std
        self.memory_limit = memory_limit

    def fit(self, X: Any, y: Any) -> Self:
        """Rank the columns of X (n_samples, n_features) against y (n_samples,)."""
        measure, matrix = self._measure(), check_matrix(X)
        data = Resampling.whole(matrix, self._target(y, matrix.n_samples))
        n_features = check_n_features(self.n_features_to_select, matrix)
        budget = memory.budget(self.memory_limit, backends.current())
        ((_, similarity),) = measure.fit_folds(data, range(1), _STATE_BYTES, budget)
        self._keep(X, rank(similarity, n_features, self.criterion)[0], n_features)
        self.relevance_ = similarity.backend.to_host(similarity.relevance)[0]
        self.copy_of_ = similarity.copy_of[0]
        return self

    def _rank_folds(self, data: Resampling, folds: range) -> Iterator[tuple[range, Ranked]]:
        n_features = whole("n_features_to_select", self.n_features_to_select)
        budget = memory.budget(self.memory_limit, backends.current())
        for run, similarity in self._measure().fit_folds(data, folds, _STATE_BYTES, budget):
            order = rank(similarity, n_features, self.criterion)
            yield run, Ranked(order, np.full(len(run), n_features))

    def _measure(self) -> Measure:
        one_of("criterion", self.criterion, CRITERIA)
        return Measure(self.measure, Binning(self.binning, self.n_bins, self.n_std))
