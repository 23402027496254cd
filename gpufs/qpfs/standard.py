"""The paper's standard form: a convex Q from an eigendecomposition, and a general QP solver."""

import clarabel
import numpy as np
from scipy import sparse

from gpufs import memory
from gpufs.backends.host import free_bytes
from gpufs.similarity.factored import Factored
from gpufs.similarity.interface import takes_part
from gpufs.threads import n_threads

_BYTES_PER_ENTRY = 110  # of the factor, with Clarabel's copies and its own factorisation
_TOLERANCE = 1e-10


def require_memory(n_rows: int, n_features: int) -> None:
    memory.require(
        _BYTES_PER_ENTRY * n_rows * n_features,
        free_bytes(),
        f"solver='qp' on {n_features:,} features",
        "Use solver='smo', which never forms Q, or a low nystrom rate.",
    )


def solve_by_clarabel(
    similarity: Factored, thetas: np.ndarray, max_iter: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return weights (folds, thetas, features) and iteration counts, one problem at a time."""
    relevance, usable = similarity.backend.to_host(similarity.relevance), takes_part(similarity)
    weights, n_iter = np.zeros((*thetas.shape, usable.shape[1])), np.zeros(thetas.shape, np.int64)
    for (fold, k), theta in np.ndenumerate(thetas):
        members = np.flatnonzero(usable[fold])
        factor, extra = similarity.factors[fold][:, members], similarity.extra[fold, members]
        found = _solve(factor, extra, relevance[fold, members], theta, max_iter)
        weights[fold, k, members], n_iter[fold, k] = found
    return weights, n_iter


def _solve(
    factor: np.ndarray, extra: np.ndarray, relevance: np.ndarray, theta: float, max_iter: int
) -> tuple[np.ndarray, int]:
    rank, size = factor.shape
    simplex = sparse.vstack([np.ones((1, size)), -sparse.eye(size)])
    if 2 * rank < size:  # new variables z = Fa keep a low rank cheap
        hessian = sparse.diags(np.r_[extra, np.ones(rank)])
        rows = sparse.bmat([[sparse.coo_array(factor), -sparse.eye(rank)], [simplex, None]])
    else:
        hessian, rows, rank = np.triu(factor.T @ factor) + np.diag(extra), simplex, 0

    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_iter = False, min(max_iter, settings.max_iter)
    settings.max_threads = n_threads()
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = _TOLERANCE
    solution = clarabel.DefaultSolver(
        sparse.csc_array((1 - theta) * hessian),
        np.r_[-theta * relevance, np.zeros(rank)],
        sparse.csc_array(rows),
        np.r_[np.zeros(rank), 1, np.zeros(size)],
        [clarabel.ZeroConeT(rank + 1), clarabel.NonnegativeConeT(size)],
        settings,
    ).solve()

    # An interior point has no zeros. A weight is on its way to zero if its multiplier exceeds it.
    weights, multipliers = np.array(solution.x[:size]), np.array(solution.z[rank + 1 :])
    lead = np.nan_to_num(weights - multipliers)
    weights = np.where(lead > 0, weights, 0.0) if lead.max() > 0 else 1.0 * (lead == lead.max())
    return weights / weights.sum(), solution.iterations
