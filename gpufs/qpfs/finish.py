"""Exact weights on a known support.

SMO leaves noise of about 1e-6 in the weights, enough to swap near-ties between back ends. On the
support the gradient is level, (1−θ)·Qa − θ·s = λ with Σa = 1, and one solve gives a to rounding.
"""

import numpy as np

from gpufs.arrays import marked_first, put_columns, take_columns
from gpufs.backends.interface import Array
from gpufs.qpfs.ranking import TIE
from gpufs.similarity.interface import Operator

_ATTEMPTS = 3


def solve_on_support(similarity: Operator, thetas: Array, weights: Array) -> Array:
    """Return new weights (folds, thetas, features), unchanged where no feasible solve is found.

    The systems are small and each has its own size, so the host solves them.
    """
    backend, xp = similarity.backend, similarity.backend.xp
    members = marked_first(xp, (weights > 0).any(axis=1))
    Q = backend.to_host(similarity.block(members))
    relevance = backend.to_host(take_columns(xp, similarity.relevance, members))
    local = backend.to_host(take_columns(xp, weights, members))
    for (fold, k), theta in np.ndenumerate(backend.to_host(thetas)):
        _level(Q[fold], relevance[fold], theta, local[fold, k])
    solved = xp.zeros(weights.shape)
    put_columns(xp, solved, members, backend.to_device(local))
    return solved


def _level(Q: np.ndarray, relevance: np.ndarray, theta: float, weights: np.ndarray) -> None:
    """Overwrite `weights`. Features that the solve leaves without weight go, and it is repeated."""
    support = np.flatnonzero(weights)
    for _ in range(_ATTEMPTS):
        system = np.ones((len(support) + 1, len(support) + 1))
        system[:-1, :-1] = (1 - theta) * Q[np.ix_(support, support)].T
        system[-1, -1] = 0
        try:
            solution = np.linalg.solve(system, np.append(theta * relevance[support], 1))[:-1]
        except np.linalg.LinAlgError:
            return
        weighted = solution > TIE
        if weighted.all() and abs(solution.sum() - 1) <= TIE:
            weights[:] = 0
            weights[support] = solution
            return
        support = support[weighted]
