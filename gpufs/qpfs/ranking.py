"""From a solution to an order of the features."""

import numpy as np

from gpufs._utils.arrays import take_columns
from gpufs.backends.host import to_host
from gpufs.backends.interface import TIE, Array
from gpufs.similarity.interface import Operator

RANK_BY = ("weight", "contribution")

_SPARE = 32  # features ranked beyond the depth, to show where a tie across it ends
_UNWEIGHTED = 1.0  # the least key of a feature without weight; those with weight have keys below 0
# The keys of copies and constants, as multiples of the greatest key of the others.
_COPY_MULTIPLE = 2.0
_CONSTANT_MULTIPLE = 3.0


def rank(
    similarity: Operator, weights: Array, gradient: Array, rank_by: str, depth: int | None
) -> np.ndarray:
    """Return the first `depth` features of each problem, best first: (folds, thetas, depth).

    The support leads, by weight or by weight × relevance. Features without weight follow, by
    ascending gradient, then copies, then constants. Ties go by index.
    """
    backend = similarity.backend
    xp = backend.xp
    gradient = _shared_with_alike(similarity, gradient)
    if depth is not None and 2 * (depth + _SPARE) < weights.shape[2]:
        order = _rank_leaders(similarity, weights, gradient, rank_by, depth)
        if order is not None:
            return order

    key = _keys(similarity, weights, gradient, similarity.relevance, rank_by)
    is_candidate = key < np.inf
    greatest = xp.where(is_candidate, key, _UNWEIGHTED).max(axis=2, keepdims=True)
    multiple = backend.to_device(np.where(similarity.varies, _COPY_MULTIPLE, _CONSTANT_MULTIPLE))
    key = xp.where(is_candidate, key, greatest * multiple[:, None])
    order, tier = _sort_into_tiers(similarity, key)
    return _break_ties(similarity, order, tier, depth)


def _shared_with_alike(similarity: Operator, gradient: Array) -> Array:
    """Return the gradient, filled in for the features that are alike to another but not copies.

    Such a feature took no part in the solve. It has the row of Q and the relevance of the one that
    did, and so it has the same gradient.
    """
    is_only_alike = similarity.alike_to >= 0
    is_only_alike &= similarity.copy_of < 0
    if not is_only_alike.any():
        return gradient
    backend = similarity.backend
    source = np.where(is_only_alike, similarity.alike_to, np.arange(gradient.shape[2]))
    return take_columns(backend.xp, gradient, backend.to_device(source))


def _rank_leaders(
    similarity: Operator, weights: Array, gradient: Array, rank_by: str, depth: int
) -> np.ndarray | None:
    """Rank only each support and the features of least gradient, or return None if that fails.

    It fails if the depth reaches the copies, or falls inside a tie that outlasts the spare places.
    """
    backend = similarity.backend
    xp = backend.xp
    n_certain = depth + _SPARE  # no feature outside the leaders can come before this place
    marks = backend.working_sets(gradient, weights, xp.ones(weights.shape[:2], bool), n_certain)
    leaders = backend.marked_first(marks.any(axis=1))
    if leaders.shape[1] < n_certain:
        return None
    key = _keys(
        similarity,
        weights=take_columns(xp, weights, leaders),
        gradient=take_columns(xp, gradient, leaders),
        relevance=take_columns(xp, similarity.relevance, leaders),
        rank_by=rank_by,
    )
    if to_host((key < np.inf).sum(axis=2) < n_certain).any():
        return None
    places, tier = _sort_into_tiers(similarity, key, n_certain)
    if to_host(tier[:, :, depth - 1] == tier[:, :, -1]).any():
        return None
    order = xp.take_along_axis(leaders[:, None], places, axis=2)
    return _break_ties(similarity, order, tier, depth)


def _keys(
    similarity: Operator, weights: Array, gradient: Array, relevance: Array, rank_by: str
) -> Array:
    """Return keys that ascend along the ranking, and are +inf for copies and constants."""
    score = weights if rank_by == "weight" else weights * relevance[:, None]
    by_score = score.min(axis=2, keepdims=True) - score
    by_gradient = _UNWEIGHTED + (gradient - gradient.min(axis=2, keepdims=True))
    return similarity.backend.xp.where(weights > TIE, by_score, by_gradient)


def _sort_into_tiers(
    similarity: Operator, key: Array, length: int | None = None
) -> tuple[Array, Array]:
    """Return the first places by ascending key, and their tiers. Keys that tie share a tier."""
    xp = similarity.backend.xp
    places = xp.argsort(key, axis=2)[:, :, :length]
    ascending = xp.take_along_axis(key, places, axis=2)
    tier = xp.zeros(places.shape, np.int64)
    tier[:, :, 1:] = xp.cumsum(ascending[:, :, 1:] - ascending[:, :, :-1] > TIE, axis=2)
    return places, tier


def _break_ties(similarity: Operator, order: Array, tier: Array, depth: int | None) -> np.ndarray:
    """Put the features of each tier in the order of their indices."""
    backend = similarity.backend
    n_features = similarity.varies.shape[1]
    by_tier_and_index = backend.xp.sort(tier * n_features + order, axis=2)
    return backend.to_host((by_tier_and_index[:, :, :depth] % n_features).astype(np.int32))
