"""The QPFS selector."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from gpufs.estimators.quadratic import Quadratic
from gpufs.estimators.selector import Ranked, check_n_features
from gpufs.folds import Resampling
from gpufs.inputs.matrix import check_matrix
from gpufs.qpfs.batch import (
    solve_folds,
)
from gpufs.qpfs.theta import check_thetas


class QPFS(Quadratic):
    """Select features that are relevant to y and not redundant with each other.

    Minimises ½(1−θ)·aᵀQa − θ·sᵀa over weights a ≥ 0 that sum to one. Q holds the similarity of
    each pair of features, and s that of each feature to y. SMO never forms Q.

    Parameters
    ----------
    n_features_to_select : int or None
        None keeps the features with non-zero weight.
    theta : "auto" or float
        From 0 (only redundancy counts) to 1 (only relevance). "auto" is q̄ / (q̄ + s̄).
    measure : {"mutual_info", "correlation"}
    solver : {"smo", "qp"}
        "qp" is the papers' standard form, for comparison: it forms Q, drops its negative
        eigenvalues, and calls Clarabel.
    nystrom : float or None
        Approximate Q from this share of its rows, also for comparison.
    target : {"auto", "classes", "continuous"}
        "auto" takes fractional numbers as continuous, and other labels as classes.
    binning, n_bins, n_std
        How mutual information cuts the columns. See `discretize`.
    rank_by : {"weight", "contribution"}
        Orders the features that have weight. "contribution" is weight × relevance, which demotes
        near-constant features.
    tol : float
        The bound on `kkt_violation_`.
    max_iter : int
        The limit on SMO steps.
    memory_limit : int, str or None
        Bytes, or text such as "2 GB", for rows of Q and batches of problems.
    random_state : int, RandomState or None
        Samples the rows for `nystrom`, and the pairs for q̄ above 25,000 features.

    Attributes
    ----------
    order_ : array of shape (n_features,)
        All column indices, best first.
    ranking_ : array of shape (n_features,)
        Each column's place in `order_`, from 1.
    n_features_ : int
        The number selected.
    weights_, relevance_ : arrays of shape (n_features,)
        a and s.
    copy_of_ : array of shape (n_features,)
        For a copy, the column that stands for it; otherwise −1.
    theta_, objective_ : float
    kkt_violation_ : float
        The certificate of a stationary point; zero at an exact one.
    converged_ : bool
    n_iter_ : int
    """

    def __init__(
        self,
        n_features_to_select: int | None = None,
        *,
        theta: float | str = "auto",
        measure: str = "mutual_info",
        solver: str = "smo",
        nystrom: float | None = None,
        target: str = "auto",
        binning: str = "std",
        n_bins: int = 3,
        n_std: float = 1.0,
        rank_by: str = "weight",
        tol: float = 1e-7,
        max_iter: int = 1_000_000,
        memory_limit: int | str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.theta = theta
        super().__init__(
            measure,
            solver,
            nystrom,
            target,
            binning,
            n_bins,
            n_std,
            rank_by,
            tol,
            max_iter,
            memory_limit,
            random_state,
        )

    def fit(self, X: Any, y: Any) -> Self:
        """Rank the columns of X (n_samples, n_features) against y (n_samples,)."""
        theta, matrix, wanted = self._theta(1), check_matrix(X), self.n_features_to_select
        target = self._target(y, matrix.n_samples)
        n_features = None if wanted is None else check_n_features(wanted, matrix)
        self._fit_at(X, matrix, target, theta, n_features)
        return self

    def _theta(self, n_folds: int) -> np.ndarray | None:
        theta = check_thetas("theta", self.theta, 1)
        if theta is not None and theta.size > 1:
            raise ValueError(
                f"theta must be one number; got {self.theta!r}. Use qpfs_path for many."
            )
        return None if theta is None else np.repeat(theta, n_folds, axis=0)

    def _rank_folds(self, data: Resampling, folds: range) -> Iterator[tuple[range, Ranked]]:
        thetas, wanted = self._theta(len(data.splits)), self.n_features_to_select
        for run, path in solve_folds(self._plan(), self._measure(), data, thetas, folds):
            sizes = np.full(len(run), wanted) if wanted else np.bincount(path.weights.coords[0])
            yield run, Ranked(path.order[:, 0], sizes, bool(path.converged.all()))
