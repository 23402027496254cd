"""What QPFS and QPFSCV share: their options, and a fit at one θ."""

from typing import Any

import numpy as np

from gpufs.alerts import warn
from gpufs.estimators.selector import Selector
from gpufs.folds import Resampling
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Target
from gpufs.qpfs.batch import (
    Plan,
    draw_seed,
    fit_folds,
    solve_similarity,
    warn_if_unconverged,
)
from gpufs.qpfs.solver import Stopping
from gpufs.similarity.binning import Binning
from gpufs.similarity.information import Information
from gpufs.similarity.measure import Measure

_NEAR_CONSTANT = 0.95  # the share of the rows in a feature's commonest level


class Quadratic(Selector):
    def __init__(
        self,
        measure: str,
        solver: str,
        nystrom: float | None,
        target: str,
        binning: str,
        n_bins: int,
        n_std: float,
        rank_by: str,
        tol: float,
        max_iter: int,
        memory_limit: int | str | None,
        random_state: Any,
    ) -> None:
        self.measure = measure
        self.solver = solver
        self.nystrom = nystrom
        self.target = target
        self.binning = binning
        self.n_bins = n_bins
        self.n_std = n_std
        self.rank_by = rank_by
        self.tol = tol
        self.max_iter = max_iter
        self.memory_limit = memory_limit
        self.random_state = random_state

    def _plan(self, depth: int | None = None) -> Plan:
        stopping, seed = Stopping(self.tol, self.max_iter), draw_seed(self.random_state)
        return Plan(
            stopping, self.rank_by, depth, self.memory_limit, seed, self.solver, self.nystrom
        )

    def _measure(self) -> Measure:
        return Measure(self.measure, Binning(self.binning, self.n_bins, self.n_std))

    def _fit_at(
        self,
        X: Any,
        matrix: Matrix,
        target: Target,
        theta: np.ndarray | None,
        n_features: int | None,
    ) -> None:
        plan, data = self._plan(), Resampling.whole(matrix, target)
        ((_, similarity),) = fit_folds(plan, self._measure(), data, 1, range(1))
        path = solve_similarity(plan, similarity, theta)
        warn_if_unconverged(plan.stopping, path.kkt_violation)

        self._keep(X, path.order[0, 0], n_features or path.weights.nnz)
        self.weights_ = path.weights.toarray()[0, 0]
        self.relevance_ = similarity.backend.to_host(similarity.relevance)[0]
        self.copy_of_ = similarity.copy_of[0]
        self.theta_ = path.thetas.item()
        self.objective_ = path.objective.item()
        self.kkt_violation_ = path.kkt_violation.item()
        self.converged_ = path.converged.item()
        self.n_iter_ = path.n_iter.item()
        if isinstance(similarity, Information):
            self._warn_of_near_constants(similarity, matrix)

    def _warn_of_near_constants(self, similarity: Information, matrix: Matrix) -> None:
        """Little entropy on Q's diagonal attracts weight, whatever the relevance."""
        varies = similarity.varies[0]
        near_constant = varies & (similarity.commonest_share()[0] >= _NEAR_CONSTANT)
        suspect = near_constant & (self.relevance_ < np.median(self.relevance_[varies]))
        picks = [int(column) for column in self.order_[: self.n_features_] if suspect[column]]
        if picks:
            remedy = (
                "rank_by='contribution' ranks such features lower."
                if self.rank_by == "weight"
                else "rank_by='contribution' already ranks them low; select fewer features."
            )
            warn(
                f"{len(picks)} of the {self.n_features_} selected features are near-constant and "
                f"below the median relevance, first {matrix.describe(picks[0])}. {remedy}",
            )
