"""The public QPFS functions."""

from typing import Any

import numpy as np

from gpufs import backends
from gpufs.folds import make_splits
from gpufs.inputs.matrix import check_matrix
from gpufs.inputs.target import check_target
from gpufs.qpfs.batch import QPFSPath, conclude, join, make_plan, solve_folds, solve_similarity
from gpufs.qpfs.theta import check_thetas
from gpufs.similarity.binning import Binning
from gpufs.similarity.given import Given
from gpufs.similarity.measure import Measure

__all__ = ["QPFSPath", "qpfs_path", "solve_qpfs"]


def qpfs_path(
    X: Any,
    y: Any,
    thetas: Any = "auto",
    *,
    cv: Any = None,
    groups: Any = None,
    measure: str = "mutual_info",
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
) -> QPFSPath:
    """Solve QPFS for every fold and θ, fitting everything on each fold's training rows.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    thetas : "auto", float or array of shape (thetas,) or (folds, thetas)
        From 0 (only redundancy counts) to 1 (only relevance). "auto" is found in each fold.
    cv : int, splitter, iterable of splits, or None
        As in scikit-learn, but None is one fold of all the rows.
    groups : array of shape (n_samples,), for the splitter
    depth : int or None
        How many features `order` lists. None lists all.
    measure, target, binning, n_bins, n_std, rank_by, tol, max_iter, memory_limit, random_state
        As in `QPFS`.
    """
    plan = make_plan(
        backends.current(),
        tol=tol,
        max_iter=max_iter,
        rank_by=rank_by,
        depth=depth,
        memory_limit=memory_limit,
        random_state=random_state,
    )
    how = Measure(measure, Binning(binning, n_bins, n_std))
    matrix = check_matrix(X)
    labels = check_target(y, matrix.n_samples, target)
    splits = make_splits(cv, labels, groups)
    grid = check_thetas("thetas", thetas, len(splits))
    paths = list(solve_folds(plan, how, matrix, labels, splits, grid))
    return conclude(plan, join(paths, axis=0), splits)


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
    theta : "auto", float or array of shape (thetas,) or (batch, thetas)
    depth : int or None
        How many features `order` lists. None lists all.
    rank_by, tol, max_iter, memory_limit, random_state
        As in `QPFS`. `tol` is in the units of Q and s.

    Returns
    -------
    path : QPFSPath, with the batch in place of the folds
    """
    plan = make_plan(
        backends.current(),
        tol=tol,
        max_iter=max_iter,
        rank_by=rank_by,
        depth=depth,
        memory_limit=memory_limit,
        random_state=random_state,
    )
    given = Given(plan.backend, Q, s)
    for problem in np.flatnonzero(~given.varies.any(axis=1)):
        raise ValueError(f"Q and s are all zero in problem {problem}; there is nothing to select.")
    thetas = check_thetas("theta", theta, len(given.varies))
    return conclude(plan, solve_similarity(plan, given, thetas))
