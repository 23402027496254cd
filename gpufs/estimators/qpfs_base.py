"""What QPFS and QPFSCV share: their options, and a fit at one θ."""

from typing import Any

import numpy as np

from gpufs._utils.errors import Option, OptionWarning
from gpufs._utils.warnings import warn
from gpufs.estimators.base import BaseSelector
from gpufs.estimators.protocol import selected_first
from gpufs.inputs.kept import check_keep
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.samples import Samples
from gpufs.qpfs.batch import (
    Plan,
    draw_seed,
    fit_folds,
    follows_path,
    solve_similarity,
    warn_if_unconverged,
)
from gpufs.qpfs.result import QPFSPath
from gpufs.qpfs.solver import Stopping
from gpufs.qpfs.theta import Thetas
from gpufs.resampling.folds import Resampling
from gpufs.similarity.binning import Binning
from gpufs.similarity.information import Information
from gpufs.similarity.measure import Measure

_NEAR_CONSTANT = 0.95  # the share of the rows in a feature's commonest level


class NearConstantWarning(OptionWarning):
    """Features were selected for having little entropy, and not for their relevance."""


class BaseQPFS(BaseSelector):
    def __init__(
        self,
        *,
        keep: Any,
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
        self.keep = keep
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

    def _plan(self, matrix: Matrix, n_wanted: int | None, depth: int | None = None) -> Plan:
        return Plan(
            stopping=Stopping(self.tol, self.max_iter),
            rank_by=self.rank_by,
            depth=depth,
            memory_limit=self.memory_limit,
            seed=draw_seed(self.random_state),
            solver=self.solver,
            nystrom=self.nystrom,
            kept=check_keep(self.keep, matrix, n_wanted),
            n_wanted=n_wanted,
        )

    def _measure(self) -> Measure:
        return Measure(self.measure, Binning(self.binning, self.n_bins, self.n_std))

    def _fit_at(
        self,
        X: Any,
        matrix: Matrix,
        samples: Samples,
        theta: Thetas,
        n_features: int | None,
    ) -> None:
        plan = self._plan(matrix, n_features)
        data = Resampling.all_rows(matrix, samples)
        ((_, similarity),) = fit_folds(plan, self._measure(), data, theta, range(1))
        path = solve_similarity(plan, similarity, theta)
        warn_if_unconverged(plan.stopping, path.kkt_violation)

        is_weighted = kept_or_weighted(plan, path)[0]
        order = path.order[0, 0]
        if n_features is None and follows_path(self._measure(), theta):
            order = selected_first(order, is_weighted)  # a feature can enter early, and leave again
        self._set_order(X, order, n_features or int(is_weighted.sum()))
        self._support = None
        self.weights_ = path.weights.toarray()[0, 0]
        self.relevance_ = similarity.backend.to_host(similarity.relevance)[0]
        self.copy_of_ = similarity.copy_of[0]
        self.theta_ = path.thetas.item()
        self.objective_ = path.objective.item()
        self.kkt_violation_ = path.kkt_violation.item()
        self.converged_ = path.converged.item()
        self.n_iter_ = path.n_iter.item()
        if isinstance(similarity, Information):
            self._warn_of_near_constants(similarity, matrix, n_kept=len(plan.kept))

    def _get_support_mask(self) -> np.ndarray:
        support = getattr(self, "_support", None)  # which a pickle of 0.2.0 may have
        return super()._get_support_mask() if support is None else support.copy()

    def _warn_of_near_constants(self, similarity: Information, matrix: Matrix, n_kept: int) -> None:
        """Little entropy on Q's diagonal attracts weight, whatever the relevance."""
        varies = similarity.varies[0]
        selected = self.order_[n_kept : self.n_features_]
        near_constant = varies & (similarity.commonest_share()[0] >= _NEAR_CONSTANT)
        picks = selected[near_constant[selected]].tolist()
        if picks:  # the median costs more than all the rest of this check
            median = np.median(self.relevance_[varies])
            picks = [column for column in picks if self.relevance_[column] < median]
        if not picks:
            return
        finding = (
            f"{len(picks)} of the {self.n_features_} selected features are near-constant and "
            f"below the median relevance, first {matrix.describe(picks[0])}. "
        )
        if self.rank_by == "weight":
            remedy = " ranks such features lower."
        else:
            remedy = " already ranks them low; select fewer features."
        warn(NearConstantWarning(finding, Option("rank_by", "contribution"), remedy))


def kept_or_weighted(plan: Plan, path: QPFSPath) -> np.ndarray:
    """Mark what is selected when no number is asked for: (folds, features)."""
    is_selected = path.weights.toarray()[:, 0] > 0
    is_selected[:, list(plan.kept)] = True
    return is_selected
