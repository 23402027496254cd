"""The baseline of a comparison: each feature judged by itself."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from gpufs import backends
from gpufs._utils import memory
from gpufs._utils.arrays import descending
from gpufs.backends.interface import TIE
from gpufs.estimators.base import BaseSelector, check_n_features
from gpufs.estimators.protocol import Ranked
from gpufs.inputs.kept import check_keep, lead_with
from gpufs.resampling.folds import Resampling
from gpufs.similarity.binning import Binning
from gpufs.similarity.measure import Measure

_STATE_BYTES = 64  # for each feature of a fold


class Univariate(BaseSelector):
    """Rank by the correlation ratio, which orders features as the F-test does.

    It is the relevance of signed correlation without its clipping, so it takes every kind of
    target, missing values, sparse input and confounders, and `keep` as `QPFS` does.
    """

    def __init__(
        self, n_features_to_select: int, *, keep: Any = None, target: str = "auto"
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.keep = keep
        self.target = target

    def fit(self, X: Any, y: Any, confounders: Any = None) -> Self:
        matrix, samples = self._check_data(X, y, confounders=confounders)
        n_features = check_n_features(self.n_features_to_select, matrix)
        data = Resampling.all_rows(matrix, samples)
        ((_, order, relevance),) = self._rank(data, range(1), n_features)
        self._set_order(X, order[0], n_features)
        self.relevance_ = relevance[0]
        return self

    def rank_folds(
        self, data: Resampling, folds: range, sizes: np.ndarray | None = None
    ) -> Iterator[Ranked]:
        """Rank many folds in one batch. See `gpufs.estimators.protocol`."""
        wanted = self.n_features_to_select if sizes is None else int(sizes.max())
        for run, order, _ in self._rank(data, folds, wanted):
            yield Ranked(run, order, np.full(len(run), wanted), data.matrix)

    def _rank(
        self, data: Resampling, folds: range, n_selected: int
    ) -> Iterator[tuple[range, np.ndarray, np.ndarray]]:
        backend = backends.current()
        kept = check_keep(self.keep, data.matrix, n_selected)
        measure = Measure(
            "signed_correlation", Binning(), adjusts_for=kept, clip=None, needs_rows=False
        )
        budget = memory.budget(None, backend)
        for run, similarity in measure.fit_folds(data, folds, _STATE_BYTES, budget):
            order = backend.to_host(descending(backend.xp, similarity.relevance, TIE))
            yield run, lead_with(kept, order), backend.to_host(similarity.relevance)
