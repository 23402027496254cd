"""The public QPFS functions."""

from dataclasses import replace
from functools import partial
from typing import Any

from gpufs import backends
from gpufs.inputs.kept import check_keep
from gpufs.inputs.matrix import check_matrix
from gpufs.inputs.samples import check_samples, warn_if_reordered
from gpufs.inputs.target_checks import check_target
from gpufs.qpfs.batch import (
    QPFSOptions,
    draw_seed,
    solve_folds,
    solve_similarity,
    warn_if_unconverged,
)
from gpufs.qpfs.result import QPFSPath, join
from gpufs.qpfs.solver import Stopping
from gpufs.qpfs.theta import check_thetas
from gpufs.resampling.folds import Resampling
from gpufs.resampling.workers import map_folds
from gpufs.similarity.binning import Binning
from gpufs.similarity.given import GivenSimilarity
from gpufs.similarity.measure import Measure

__all__ = ["QPFSPath", "qpfs_path", "solve_qpfs"]


def qpfs_path(
    X: Any,
    y: Any,
    thetas: Any = "auto",
    *,
    cv: Any = None,
    groups: Any = None,
    confounders: Any = None,
    keep: Any = None,
    measure: str = "mutual_info",
    solver: str = "smo",
    nystrom: float | None = None,
    target: str = "auto",
    binning: str = "std",
    n_bins: int = 3,
    n_std: float = 1.0,
    rank_by: str = "weight",
    depth: int | None = None,
    tol: float = 1e-7,
    max_iter: int = 1_000_000,
    memory_limit: int | str | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> QPFSPath:
    """Solve QPFS for every fold and θ, fitting everything on each fold's training rows.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    thetas : "auto", "sampled", float or array of shape (thetas,) or (folds, thetas)
        From 0 (only redundancy counts) to 1 (only relevance). The automatic θ, exact or
        sampled, is found in each fold.
    cv : int, splitter, iterable of splits, or None
        As in scikit-learn, but None is one fold of all the rows.
    groups : array of shape (n_samples,), for the splitter
    depth : int or None
        How many features `order` lists. None lists all. Under signed correlation, the automatic θ
        is that by which so many have end.
    n_jobs : int or None
        joblib workers, which share out the folds.
    progress : bool
        Show a progress bar.
    confounders, keep, measure, solver, nystrom, target, binning, n_bins, n_std
    rank_by, tol, max_iter, memory_limit, random_state
        As in `QPFS`.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.make_microarray(40, 200, n_classes=2)
    >>> gpufs.qpfs_path(X, y, [0.2, 0.5, 0.8], cv=5, depth=10).order.shape
    (5, 3, 10)
    """
    options = QPFSOptions(
        stopping=Stopping(tol, max_iter),
        rank_by=rank_by,
        depth=depth,
        memory_limit=memory_limit,
        seed=draw_seed(random_state),
        solver=solver,
        nystrom=nystrom,
        n_wanted=depth,
    )
    chosen_measure = Measure(measure, Binning(binning, n_bins, n_std))
    matrix = check_matrix(X, memory_limit=memory_limit)
    warn_if_reordered(X, y=y, groups=groups, confounders=confounders)
    samples = check_samples(
        check_target(y, matrix.n_samples, target), groups=groups, confounders=confounders
    )
    options = replace(options, kept=check_keep(keep, matrix))
    data = Resampling.split(cv, matrix, samples)
    thetas = check_thetas("thetas", thetas, len(data.splits))
    job = partial(solve_folds, options, chosen_measure, data, thetas)
    path = join(list(map_folds(job, len(data.splits), n_jobs, progress)), axis=0)
    warn_if_unconverged(options.stopping, path.kkt_violation)
    return replace(path, splits=data.splits)


def solve_qpfs(
    Q: Any,
    s: Any,
    theta: Any = "auto",
    *,
    rank_by: str = "weight",
    depth: int | None = None,
    tol: float = 1e-7,
    max_iter: int = 1_000_000,
    memory_limit: int | str | None = None,
    random_state: Any = 0,
) -> QPFSPath:
    """Minimise ½(1−θ)·aᵀQa − θ·sᵀa over a ≥ 0, Σa = 1, for your own Q and s.

    A feature whose row of Q and entry of s are all zero is a constant, and takes no part. Of
    features with identical rows and entries, the first carries the weight. Unless Q is positive
    semidefinite, the result is certified as a stationary point only.

    Parameters
    ----------
    Q : symmetric array of shape (n_features, n_features) or (batch, n_features, n_features)
    s : array of shape (n_features,) or (batch, n_features)
    theta : "auto", "sampled", float or array of shape (thetas,) or (batch, thetas)
    depth : int or None
        How many features `order` lists. None lists all.
    rank_by, tol, max_iter, memory_limit, random_state
        As in `QPFS`. `tol` is in the units of Q and s.

    Returns
    -------
    path : QPFSPath, with the batch in place of the folds

    Examples
    --------
    >>> import numpy as np, gpufs
    >>> gpufs.solve_qpfs(np.eye(3), [0.3, 0.5, 0.0], theta=0.5).order[0, 0].tolist()
    [1, 0, 2]
    """
    options = QPFSOptions(
        stopping=Stopping(tol, max_iter),
        rank_by=rank_by,
        depth=depth,
        memory_limit=memory_limit,
        seed=draw_seed(random_state),
    )
    given = GivenSimilarity(backends.current(), Q, s)
    thetas = check_thetas("theta", theta, len(given.varies))
    path = solve_similarity(options, given, thetas)
    warn_if_unconverged(options.stopping, path.kkt_violation)
    return path
