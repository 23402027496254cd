"""The QPFS selector."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from gpufs.estimators.base import check_n_features
from gpufs.estimators.protocol import Ranked, selected_first
from gpufs.estimators.qpfs_base import BaseQPFS, kept_or_weighted
from gpufs.inputs.samples import CONFOUNDERS_ROUTED
from gpufs.qpfs.batch import solve_folds
from gpufs.qpfs.theta import Thetas, check_thetas
from gpufs.resampling.folds import Resampling


class QPFS(BaseQPFS):
    """Select features that are relevant to y and not redundant with each other.

    Minimises ½(1−θ)·aᵀQa − θ·sᵀa over weights a ≥ 0 that sum to one. Q holds the similarity of
    each pair of features, and s that of each feature to y. SMO never forms Q.

    Parameters
    ----------
    n_features_to_select : int or None
        None keeps the features with non-zero weight.
    theta : "auto", "sampled" or float
        From 0 (only redundancy counts) to 1 (only relevance). "auto" is q̄ / (q̄ + s̄). "sampled"
        estimates q̄ from a sample of the pairs, which saves most of the time of a wide fit.
        Under signed correlation, both lower θ from 1 until `n_features_to_select` features have
        had weight, or for None as far as they can, and rank by that order of entry.
    keep : column positions or names, or None
        Features that lead `order_`, and count toward `n_features_to_select`. Signed correlation
        takes them as confounders. Other measures rank the rest as they would without `keep`.
        An int is always a position, even in a frame whose columns are named by ints.
    measure : {"mutual_info", "correlation", "signed_correlation"}
        Signed correlation counts only the redundancy that concerns y, and makes the problem convex.
    solver : {"smo", "qp"}
        "qp" is the papers' standard form, for comparison: it forms Q, drops its negative
        eigenvalues, and calls Clarabel.
    nystrom : float or None
        Approximate Q from this share of its rows, also for comparison.
    target : {"auto", "classes", "continuous", "survival"}
        "auto" takes fractional numbers as continuous, a structured array of (event, time) as
        survival, and other labels as classes.
    binning, n_bins, n_std
        How mutual information cuts the columns. See `discretize`.
    rank_by : {"weight", "contribution"}
        Orders the features that have weight. "contribution" is weight × relevance, which demotes
        near-constant features.
    tol : float
        The bound on `kkt_violation_`.
    max_iter : int
        The limit on SMO steps. The exact path of signed correlation takes none, and ignores it.
    memory_limit : int, str or None
        Bytes, or text such as "2 GB", for rows of Q and batches of problems.
    random_state : int, RandomState or None
        Samples the rows for `nystrom`, and the pairs for q̄ where it is estimated.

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

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> gpufs.QPFS(20).fit_transform(X, y).shape
    (83, 20)
    >>> gpufs.QPFS(20, measure="signed_correlation").fit(X, y).order_[:3].tolist()
    [1954, 1388, 741]
    """

    __metadata_request__fit = CONFOUNDERS_ROUTED

    def __init__(
        self,
        n_features_to_select: int | None = None,
        *,
        theta: float | str = "auto",
        keep: Any = None,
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
            keep=keep,
            measure=measure,
            solver=solver,
            nystrom=nystrom,
            target=target,
            binning=binning,
            n_bins=n_bins,
            n_std=n_std,
            rank_by=rank_by,
            tol=tol,
            max_iter=max_iter,
            memory_limit=memory_limit,
            random_state=random_state,
        )

    def fit(self, X: Any, y: Any, confounders: Any = None) -> Self:
        """Rank the columns of X (n_samples, n_features) against y (n_samples,).

        `confounders` are numbers or categories with a row for each sample. Signed correlation
        takes them out of both X and y.
        """
        theta = self._theta(1)
        matrix, samples = self._check_data(X, y, confounders=confounders)
        wanted = self.n_features_to_select
        n_features = None if wanted is None else check_n_features(wanted, matrix)
        self._fit_at(X, matrix, samples, theta, n_features)
        return self

    def rank_folds(
        self, data: Resampling, folds: range, sizes: np.ndarray | None = None
    ) -> Iterator[Ranked]:
        """Rank many folds in one batch. See `gpufs.estimators.protocol`."""
        depth = None if sizes is None else int(sizes.max())
        wanted = depth or self.n_features_to_select
        thetas = self._theta(len(data.splits))
        plan = self._plan(data.matrix, wanted, depth)
        for run, path in solve_folds(plan, self._measure(), data, thetas, folds):
            order = path.order[:, 0]
            if wanted:
                n_selected = np.full(len(run), wanted)
            else:
                is_selected = kept_or_weighted(plan, path)
                n_selected = is_selected.sum(axis=1)
                order = selected_first(order, is_selected)
            yield Ranked(run, order, n_selected, data.matrix, converged=bool(path.converged.all()))

    def _theta(self, n_folds: int) -> Thetas:
        theta = check_thetas("theta", self.theta, 1)
        if isinstance(theta, str):
            return theta
        if theta.size > 1:
            raise ValueError(
                f"theta must be one number; got {self.theta!r}. Use qpfs_path for many."
            )
        return np.repeat(theta, n_folds, axis=0)
