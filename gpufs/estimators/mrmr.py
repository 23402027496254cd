"""The MRMR selector."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from gpufs import backends
from gpufs._utils import memory
from gpufs._utils.options import check_choice, check_integer
from gpufs.estimators.base import BaseSelector, check_n_features
from gpufs.estimators.protocol import Ranked
from gpufs.greedy.mrmr import CRITERIA, rank
from gpufs.resampling.folds import Resampling
from gpufs.similarity.binning import Binning
from gpufs.similarity.measure import Measure

_STATE_BYTES = 64  # for each feature of a fold


class MRMR(BaseSelector):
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

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> selector = gpufs.MRMR(10).fit(X, y)
    >>> bool(selector.order_[0] == selector.relevance_.argmax())
    True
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
        measure = self._measure()
        matrix, samples = self._check_data(X, y)
        data = Resampling.all_rows(matrix, samples)
        n_features = check_n_features(self.n_features_to_select, matrix)
        budget = memory.budget(self.memory_limit, backends.current())
        ((_, similarity),) = measure.fit_folds(data, range(1), _STATE_BYTES, budget)
        self._keep(X, rank(similarity, n_features, self.criterion)[0], n_features)
        self.relevance_ = similarity.backend.to_host(similarity.relevance)[0]
        self.copy_of_ = similarity.copy_of[0]
        return self

    def rank_folds(
        self, data: Resampling, folds: range, sizes: np.ndarray | None = None
    ) -> Iterator[Ranked]:
        """Rank many folds in one batch. See `gpufs.estimators.protocol`."""
        wanted = self.n_features_to_select if sizes is None else sizes.max()
        n_features = check_integer("n_features_to_select", wanted)
        budget = memory.budget(self.memory_limit, backends.current())
        for run, similarity in self._measure().fit_folds(data, folds, _STATE_BYTES, budget):
            yield Ranked(
                folds=run,
                order=rank(similarity, n_features, self.criterion),
                n_selected=np.full(len(run), n_features),
                matrix=data.matrix,
            )

    def _measure(self) -> Measure:
        check_choice("criterion", self.criterion, CRITERIA)
        binning = Binning(self.binning, self.n_bins, self.n_std)
        return Measure(self.measure, binning, row_dtype=np.float64)
