"""From a solution to an order of all the features."""

import numpy as np

from gpufs.backends.interface import Array
from gpufs.similarity.interface import Operator

TIE = 1e-9  # weights or gradients this close are equal
RANK_BY = ("weight", "contribution")


def rank(
    similarity: Operator, weights: Array, gradient: Array, rank_by: str, depth: int | None
) -> np.ndarray:
    """Return the first `depth` features of each problem, best first: (folds, thetas, depth).

    The support leads, by weight or by weight × relevance. Features without weight follow, by
    ascending gradient, then copies, then constants. Ties go by index.
    """
    backend, xp, n_features = similarity.backend, similarity.backend.xp, weights.shape[2]
    score = weights if rank_by == "weight" else weights * similarity.relevance[:, None]
    behind = gradient - gradient.min(axis=2, keepdims=True)
    key = xp.where(weights > TIE, score.min(axis=2, keepdims=True) - score, 1 + behind)

    # Copies and constants have an infinite gradient. Give each kind a finite key of its own.
    takes_part = key < np.inf
    last = xp.where(takes_part, key, 1.0).max(axis=2, keepdims=True)
    key = xp.where(takes_part, key, last * backend.to_device(3.0 - similarity.varies)[:, None])

    order = xp.argsort(key, axis=2)
    ascending = xp.take_along_axis(key, order, axis=2)
    tier = xp.cumsum(ascending[..., 1:] - ascending[..., :-1] > TIE, axis=2)
    order[..., 1:] += tier * n_features
    return backend.to_host((xp.sort(order, axis=2)[..., :depth] % n_features).astype(np.int32))
