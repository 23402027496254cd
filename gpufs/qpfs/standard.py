"""The paper's standard form: a convex Q from an eigendecomposition, and a general QP solver."""

import numpy as np
from scipy import sparse

from gpufs._utils import memory
from gpufs._utils.errors import Option
from gpufs._utils.threads import n_threads
from gpufs.backends.host import free_bytes
from gpufs.similarity.factored import FactoredSimilarity
from gpufs.similarity.interface import takes_part

_BYTES_PER_ENTRY = 110  # of the factor, with Clarabel's copies and its own factorisation
_TOLERANCE = 1e-10


def require_memory(n_rows: int, n_features: int) -> None:
    """Raise MemoryError unless Clarabel can take a factor of Q with `n_rows` rows."""
    memory.require(
        _BYTES_PER_ENTRY * n_rows * n_features,
        free_bytes(),
        f"solver='qp' on {n_features:,} features",
        "Use ",
        Option("solver", "smo"),
        ", which never forms Q, or a low ",
        Option("nystrom"),
        " rate.",
    )


def solve_by_clarabel(
    similarity: FactoredSimilarity, thetas: np.ndarray, max_iter: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return weights (folds, thetas, features) and iteration counts, one problem at a time."""
    relevance = similarity.backend.to_host(similarity.relevance)
    usable = takes_part(similarity)
    weights = np.zeros((*thetas.shape, usable.shape[1]))
    n_iter = np.zeros(thetas.shape, np.int64)
    for (fold, k), theta in np.ndenumerate(thetas):
        members = np.flatnonzero(usable[fold])
        factor = similarity.factors[fold][:, members]
        extra = similarity.extra[fold, members]
        found = _solve(factor, extra, relevance[fold, members], theta, max_iter)
        weights[fold, k, members], n_iter[fold, k] = found
    return weights, n_iter


def _solve(
    factor: np.ndarray, extra: np.ndarray, relevance: np.ndarray, theta: float, max_iter: int
) -> tuple[np.ndarray, int]:
    """Solve one problem with Q = FᵀF + diag(extra). Return its weights and iteration count."""
    import clarabel  # here, so that the default solver runs where it is not installed

    rank, size = factor.shape
    simplex = sparse.vstack([np.ones((1, size)), -sparse.eye(size)])
    if 2 * rank < size:  # auxiliary variables z = Fa keep a low rank cheap
        n_auxiliary = rank
        hessian = sparse.diags(np.r_[extra, np.ones(rank)])
        constraints = sparse.bmat([[sparse.coo_array(factor), -sparse.eye(rank)], [simplex, None]])
    else:
        n_auxiliary = 0
        hessian = np.triu(factor.T @ factor) + np.diag(extra)
        constraints = simplex
    n_equalities = n_auxiliary + 1

    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.max_iter = min(max_iter, settings.max_iter)
    settings.max_threads = n_threads()
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = _TOLERANCE
    solution = clarabel.DefaultSolver(
        sparse.csc_array((1 - theta) * hessian),
        np.r_[-theta * relevance, np.zeros(n_auxiliary)],
        sparse.csc_array(constraints),
        np.r_[np.zeros(n_auxiliary), 1, np.zeros(size)],
        [clarabel.ZeroConeT(n_equalities), clarabel.NonnegativeConeT(size)],
        settings,
    ).solve()

    # An interior point has no zeros. A weight is on its way to zero if its multiplier exceeds it.
    weights = np.array(solution.x[:size])
    multipliers = np.array(solution.z[n_equalities:])
    margin = np.nan_to_num(weights - multipliers)
    if margin.max() > 0:
        weights = np.where(margin > 0, weights, 0.0)
    else:  # the solver stopped early, so keep only the likeliest
        weights = np.where(margin == margin.max(), 1.0, 0.0)
    return weights / weights.sum(), solution.iterations
