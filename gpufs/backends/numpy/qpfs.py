"""The primitives of the QPFS solver.

The gradient and the working sets are found over all the features. SMO and the exact solve on a
support then see only a few.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import lapack

from gpufs.backends.interface import MIN_CURVATURE, SUPPORT_ATTEMPTS, TIE

_LARGEST_FACTORED_FIRST = 2048  # features; on a larger support, conjugate gradients are tried first
_FEATURES_PER_ITERATION = 40  # size / 40 products with Q cost about as much as factoring it


def add_weighted_rows(
    total: np.ndarray, weights: np.ndarray, features: np.ndarray, rows: np.ndarray
) -> None:
    for fold, problem in np.ndindex(total.shape[:2]):
        its_weights = weights[fold, problem, features[fold]]
        used = np.flatnonzero((its_weights != 0) & (features[fold] >= 0))
        if len(used):
            # einsum, unlike BLAS, treats every column alike, so equal columns stay exactly tied.
            total[fold, problem] += np.einsum("k,kj", its_weights[used], rows[fold, used])


def working_sets(
    gradient: np.ndarray, weights: np.ndarray, wanted: np.ndarray, least_added: int
) -> np.ndarray:
    marks = np.zeros(weights.shape, bool)
    for fold, problem in np.argwhere(wanted):
        support = weights[fold, problem] > 0
        outside = np.where(support, np.inf, gradient[fold, problem])
        n_added = min(max(support.sum(), least_added), len(outside))
        limit = np.partition(outside, n_added - 1)[n_added - 1]
        below = outside < limit
        marks[fold, problem] = support | below
        if limit < np.inf:
            marks[fold, problem, np.flatnonzero(outside == limit)[: n_added - below.sum()]] = True
    return marks


def smo(
    Q: np.ndarray,
    scale: np.ndarray,
    gradient: np.ndarray,
    weights: np.ndarray,
    tol: np.ndarray,
    max_steps: np.ndarray,
) -> np.ndarray:
    steps = np.zeros(scale.shape, np.int64)
    for fold, problem in np.ndindex(scale.shape):
        at = fold, problem
        steps[at] = _smo(
            Q[fold], scale.item(at), gradient[at], weights[at], tol.item(at), max_steps.item(at)
        )
    return steps


def _smo(
    Q: np.ndarray,
    scale: float,
    gradient: np.ndarray,
    weights: np.ndarray,
    tol: float,
    max_steps: int,
) -> int:
    """Move weight to the variable of least gradient, from the one whose move gains most.

    This is the second-order pair choice of Fan, Chen and Lin (2005).
    """
    diagonal = Q.diagonal().copy()
    for n_steps in range(max_steps):
        taker = gradient.argmin()
        gap = np.where(weights > 0, gradient - gradient[taker], 0.0)
        if gap.max() <= tol:
            return n_steps
        curvature = np.maximum(scale * (diagonal[taker] + diagonal - 2 * Q[taker]), MIN_CURVATURE)
        reach = gap / curvature
        giver = (gap * reach).argmax()
        step = min(reach[giver], weights[giver])
        weights[taker] += step
        weights[giver] -= step
        gradient += (step * scale) * (Q[taker] - Q[giver])
    return max_steps


def solve_on_support(
    Q: np.ndarray, relevance: np.ndarray, thetas: np.ndarray, weights: np.ndarray
) -> None:
    for (fold, problem), theta in np.ndenumerate(thetas):
        solve_one_support(
            partial(submatrix, Q[fold]), relevance[fold], theta, weights[fold, problem]
        )


def submatrix(Q: np.ndarray, members: np.ndarray) -> np.ndarray:
    return Q[np.ix_(members, members)]


def solve_one_support(
    block_of: Callable[[np.ndarray], np.ndarray],
    relevance: np.ndarray,
    theta: float,
    weights: np.ndarray,
) -> None:
    """Overwrite one problem's `weights` by the exact ones on its support, if those are feasible.

    `block_of` returns Q among some features, as an array that may be overwritten.
    """
    support = np.flatnonzero(weights)
    for _ in range(SUPPORT_ATTEMPTS):
        solution = _equalize_gradient(
            block_of(support), relevance[support], theta, weights[support]
        )
        if solution is None:
            return
        has_weight = solution > TIE
        if has_weight.all() and abs(solution.sum() - 1) <= TIE:
            weights[:] = 0
            weights[support] = solution
            return
        if not has_weight.any():
            return
        support = support[has_weight]


def _equalize_gradient(
    Q: np.ndarray, relevance: np.ndarray, theta: float, start: np.ndarray
) -> np.ndarray | None:
    """Solve (1−θ)·Qa − θ·s = λ with Σa = 1, or return None if that is singular."""
    if len(Q) > _LARGEST_FACTORED_FIRST:
        solution = _solve_by_conjugate_gradients(Q, relevance, theta, start)
        if solution is not None:
            return solution
    return _solve_by_factoring(Q, relevance, theta)


def _solve_by_conjugate_gradients(
    Q: np.ndarray, relevance: np.ndarray, theta: float, start: np.ndarray
) -> np.ndarray | None:
    """Improve `start` until its gradient is level to rounding, or return None if that is slow.

    A support is large when its features share little, so Q is near its diagonal, which serves as
    the preconditioner. Every direction sums to 0, which keeps Σa = 1.
    """
    diagonal = Q.diagonal()
    if diagonal.min() <= 0:
        return None
    shares = (1 / diagonal) / (1 / diagonal).sum()
    solution = start / start.sum()
    redundancy, reward = (1 - theta) * (Q @ solution), theta * relevance
    rounding = np.finfo(float).eps * (np.abs(redundancy) + np.abs(reward)).max()
    residual = reward - redundancy
    direction = np.zeros(len(Q))
    last_norm = np.inf
    for _ in range(len(Q) // _FEATURES_PER_ITERATION):
        residual -= shares @ residual  # the part that λ takes up
        if np.abs(residual).max() <= rounding:
            return solution
        scaled = residual / diagonal
        norm = residual @ scaled
        direction = scaled + (norm / last_norm) * direction
        change = (1 - theta) * (Q @ direction)
        curvature = direction @ change
        if curvature <= 0:
            return None
        solution += (norm / curvature) * direction
        residual -= (norm / curvature) * change
        last_norm = norm
    return None


def _solve_by_factoring(Q: np.ndarray, relevance: np.ndarray, theta: float) -> np.ndarray | None:
    """Solve by LU, overwriting Q, or return None if the system is singular.

    Subtracting the last equation from the others removes λ, and Σa = 1 takes its place. The system
    then has the shape of Q, so it is built and factored in Q's own memory.
    """
    Q[:-1] -= Q[-1]
    Q *= 1 - theta
    Q[-1] = 1
    right = theta * (relevance - relevance[-1])
    right[-1] = 1
    factors, pivots, info = lapack.dgetrf(Q.T, overwrite_a=True)  # LAPACK reads by columns
    if info != 0:
        return None
    return lapack.dgetrs(factors, pivots, right, trans=1)[0]
