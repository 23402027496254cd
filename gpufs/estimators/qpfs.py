"""The QPFS selector."""

from typing import Any, Self

import numpy as np

from gpufs import backends
from gpufs.alerts import warn
from gpufs.estimators.selector import Selector, check_n_features
from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.inputs.options import one_of
from gpufs.inputs.target import check_target
from gpufs.qpfs.batch import conclude, make_plan, solve_similarity
from gpufs.qpfs.theta import check_thetas
from gpufs.similarity.binning import Binning
from gpufs.similarity.information import Information
from gpufs.similarity.measure import Measure

_NEAR_CONSTANT = 0.95  # the share of the rows in a feature's commonest level


class QPFS(Selector):
    """Select features that are relevant to y and not redundant with each other.

    Minimises ½(1−θ)·aᵀQa − θ·sᵀa over weights a ≥ 0 that sum to one. Q holds the similarity of
    each pair of features, and s that of each feature to y. Q is never formed.

    Parameters
    ----------
    n_features_to_select : int or None
        None keeps the features with non-zero weight.
    theta : "auto" or float
        From 0 (only redundancy counts) to 1 (only relevance). "auto" is q̄ / (q̄ + s̄).
    measure : {"mutual_info", "correlation"}
    solver : {"smo"}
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
        Used only to estimate q̄, above 25,000 features.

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
        self.measure = measure
        self.solver = solver
        self.target = target
        self.binning = binning
        self.n_bins = n_bins
        self.n_std = n_std
        self.rank_by = rank_by
        self.tol = tol
        self.max_iter = max_iter
        self.memory_limit = memory_limit
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Rank the columns of X (n_samples, n_features) against y (n_samples,)."""
        plan = make_plan(
            backends.current(),
            tol=self.tol,
            max_iter=self.max_iter,
            rank_by=self.rank_by,
            depth=None,
            memory_limit=self.memory_limit,
            random_state=self.random_state,
        )
        one_of("solver", self.solver, ("smo",))
        measure = Measure(self.measure, Binning(self.binning, self.n_bins, self.n_std))
        thetas = check_thetas("theta", self.theta, 1)
        if thetas is not None and thetas.size > 1:
            raise ValueError(
                f"theta must be one number; got {self.theta!r}. Use qpfs_path for many."
            )
        matrix = check_matrix(X)
        target = check_target(y, matrix.n_samples, self.target)
        wanted = self.n_features_to_select
        n_features = None if wanted is None else check_n_features(wanted, matrix)

        all_rows = [np.arange(matrix.n_samples)]
        similarity = measure.fit(plan.backend, matrix, target, all_rows, plan.budget // 2)
        if not similarity.varies.any():
            raise ValueError("No column of X varies, so there is nothing to select.")
        path = conclude(plan, solve_similarity(plan, similarity, thetas))

        self._keep(X, path.order[0, 0], n_features or path.weights.nnz)
        self.weights_ = path.weights.toarray()[0, 0]
        self.relevance_ = plan.backend.to_host(similarity.relevance)[0]
        self.copy_of_ = similarity.copy_of[0]
        self.theta_ = path.thetas.item()
        self.objective_ = path.objective.item()
        self.kkt_violation_ = path.kkt_violation.item()
        self.converged_ = path.converged.item()
        self.n_iter_ = path.n_iter.item()
        if isinstance(similarity, Information):
            self._warn_of_near_constants(similarity, matrix)
        return self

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
