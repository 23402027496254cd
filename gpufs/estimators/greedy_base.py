"""What MRMR, JMI and CMIM share: their options, and a fit by greedy picks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from gpufs import backends
from gpufs._utils import memory
from gpufs._utils.options import check_integer
from gpufs.estimators.base import BaseSelector, check_n_features
from gpufs.estimators.protocol import Ranked
from gpufs.greedy import Criterion, GreedyOrder, pick
from gpufs.inputs.kept import check_keep
from gpufs.inputs.samples import CONFOUNDERS_ROUTED
from gpufs.resampling.folds import Resampling
from gpufs.similarity.binning import Binning
from gpufs.similarity.interface import Similarity
from gpufs.similarity.measure import Measure

_STATE_BYTES = 64  # for each feature of a fold


class BaseGreedy(BaseSelector):
    """A greedy selector. Subclasses give Q and s in `_measure`, and the score in `_criterion`."""

    __metadata_request__fit = CONFOUNDERS_ROUTED

    def __init__(
        self,
        n_features_to_select: int,
        *,
        keep: Any = None,
        target: str = "auto",
        binning: str = "std",
        n_bins: int = 3,
        n_std: float = 1.0,
        memory_limit: int | str | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.keep = keep
        self.target = target
        self.binning = binning
        self.n_bins = n_bins
        self.n_std = n_std
        self.memory_limit = memory_limit

    def fit(self, X: Any, y: Any, confounders: Any = None) -> Self:
        """Rank the columns of X (n_samples, n_features) against y (n_samples,).

        `confounders` are as in `QPFS`, and need `MRMR(measure="signed_correlation")`.
        """
        matrix, samples = self._check_data(X, y, confounders=confounders)
        data = Resampling.all_rows(matrix, samples)
        n_features = check_n_features(self.n_features_to_select, matrix)
        ((_, similarity, picked),) = self._pick_in_folds(data, range(1), n_features)
        self._set_order(X, picked.order[0], n_features)
        self.relevance_ = similarity.backend.to_host(similarity.relevance)[0]
        self.copy_of_ = similarity.copy_of[0]
        self.scores_ = self._as_published(picked.scores[0])
        return self

    def rank_folds(
        self, data: Resampling, folds: range, sizes: np.ndarray | None = None
    ) -> Iterator[Ranked]:
        """Rank many folds in one batch. See `gpufs.estimators.protocol`."""
        wanted = self.n_features_to_select if sizes is None else sizes.max()
        n_features = check_integer("n_features_to_select", wanted)
        for run, _, picked in self._pick_in_folds(data, folds, n_features):
            yield Ranked(run, picked.order, np.full(len(run), n_features), data.matrix)

    def _pick_in_folds(
        self, data: Resampling, folds: range, n_picks: int
    ) -> Iterator[tuple[range, Similarity, GreedyOrder]]:
        data = self._measure().readable(data)
        kept = check_keep(self.keep, data.matrix, n_picks)
        budget = memory.budget(self.memory_limit, backends.current())
        extra_bytes = _STATE_BYTES + self._criterion_bytes(data)
        # Categories have no correlation, so signed correlation takes kept ones as confounders.
        coded = data.matrix.coded_columns(least_categories=3)
        measure = replace(self._measure(), adjusts_for=tuple(j for j in kept if j in coded))
        for run, similarity in measure.fit_folds(data, folds, extra_bytes, budget):
            criterion = self._criterion(similarity)
            yield run, similarity, pick(similarity, criterion, n_picks, kept)

    def _binning(self) -> Binning:
        return Binning(self.binning, self.n_bins, self.n_std)

    def _measure(self) -> Measure:
        raise NotImplementedError

    def _criterion(self, similarity: Similarity) -> Criterion:
        raise NotImplementedError

    def _criterion_bytes(self, data: Resampling) -> int:
        """Return the bytes that `_criterion` holds for each feature of a fold."""
        return 0

    def _as_published(self, scores: np.ndarray) -> np.ndarray:
        """Turn the picks' scores into the method's criterion, if it is usually stated otherwise."""
        return scores
