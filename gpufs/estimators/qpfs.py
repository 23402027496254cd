"""The QPFS selector, and the base class that it shares with QPFSCV."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from gpufs._utils.errors import Option, OptionWarning
from gpufs._utils.warnings import warn
from gpufs.estimators.base import BaseSelector, check_n_features
from gpufs.estimators.protocol import Ranked, selected_first
from gpufs.inputs.kept import check_keep
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.samples import CONFOUNDERS_ROUTED, Samples
from gpufs.qpfs.batch import (
    QPFSOptions,
    draw_seed,
    fit_folds,
    follows_path,
    solve_folds,
    solve_similarity,
    warn_if_unconverged,
)
from gpufs.qpfs.result import QPFSPath
from gpufs.qpfs.solver import Stopping
from gpufs.qpfs.theta import Thetas, check_thetas
from gpufs.resampling.folds import Resampling
from gpufs.similarity.binning import Binning
from gpufs.similarity.information import MutualInformation
from gpufs.similarity.measure import Measure

_NEAR_CONSTANT = 0.95  # the share of the rows in a feature's commonest level


class NearConstantWarning(OptionWarning):
    """Features were selected for having little entropy, and not for their relevance."""


class BaseQPFS(BaseSelector):
    """What QPFS and QPFSCV share: their options, and a fit at one θ."""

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

    def _options(
        self, matrix: Matrix, n_wanted: int | None, depth: int | None = None
    ) -> QPFSOptions:
        return QPFSOptions(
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
        """Fit at one θ, and select `n_features`, or for None those with weight."""
        options = self._options(matrix, n_features)
        data = Resampling.all_rows(matrix, samples)
        ((_, similarity),) = fit_folds(options, self._measure(), data, theta, range(1))
        path = solve_similarity(options, similarity, theta)
        warn_if_unconverged(options.stopping, path.kkt_violation)

        is_weighted = _kept_or_weighted(options, path)[0]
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
        if isinstance(similarity, MutualInformation):
            self._warn_of_near_constants(similarity, matrix, n_kept=len(options.kept))

    def _get_support_mask(self) -> np.ndarray:
        support = getattr(self, "_support", None)  # which a pickle of 0.2.0 may have
        return super()._get_support_mask() if support is None else support.copy()

    def _warn_of_near_constants(
        self, similarity: MutualInformation, matrix: Matrix, n_kept: int
    ) -> None:
        """Warn of selected features that are nearly constant and of low relevance.

        Little entropy on Q's diagonal attracts weight, whatever the relevance.
        """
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
        options = self._options(data.matrix, wanted, depth)
        for run, path in solve_folds(options, self._measure(), data, thetas, folds):
            order = path.order[:, 0]
            if wanted:
                n_selected = np.full(len(run), wanted)
            else:
                is_selected = _kept_or_weighted(options, path)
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


def _kept_or_weighted(options: QPFSOptions, path: QPFSPath) -> np.ndarray:
    """Mark the features that are kept or have weight: (folds, features)."""
    is_selected = path.weights.toarray()[:, 0] > 0
    is_selected[:, list(options.kept)] = True
    return is_selected
