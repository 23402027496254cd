"""Picking one feature at a time in every fold, from one row of Q for each pick."""

import numpy as np

from gpufs.backends.interface import Array
from gpufs.similarity.interface import Similarity, takes_part

CRITERIA = ("difference", "quotient")
_TIE = 1e-9
_LEAST_REDUNDANCY = 1e-12  # features independent of every pick then go by their relevance


def rank(similarity: Similarity, n_picks: int, criterion: str) -> np.ndarray:
    """Return all features, best first: (folds, features).

    The picks lead. The others follow by their score against all the picks, then copies, then
    constants. Ties go by index.
    """
    backend, xp, usable = similarity.backend, similarity.backend.xp, takes_part(similarity)
    n_picks = min(n_picks, int(usable.sum(axis=1).max()))
    relevance = similarity.relevance + backend.to_device(np.where(usable, 0.0, -np.inf))
    score, redundancy, folds = relevance, xp.zeros(usable.shape), xp.arange(len(usable))
    picks = []
    for count in range(1, n_picks + 1):
        pick = (score >= score.max(axis=1, keepdims=True) - _TIE).argmax(axis=1)
        picks.append(pick)
        relevance[folds, pick] = -np.inf
        redundancy += similarity.rows(pick[:, None])[:, 0]
        score = _score(similarity, relevance, redundancy * (1 / count), criterion)

    turn = np.full(usable.shape, n_picks)  # a fold that has run out picks a feature again
    at = np.arange(len(usable)), backend.to_host(xp.stack(picks))
    np.minimum.at(turn, at, np.arange(n_picks)[:, None])
    tier = np.where(usable, turn, n_picks + 2 - similarity.varies)
    return np.lexsort((-backend.to_host(score).round(9), tier)).astype(np.int32)


def _score(similarity: Similarity, relevance: Array, redundancy: Array, criterion: str) -> Array:
    if criterion == "difference":
        return relevance - redundancy
    return relevance / similarity.backend.xp.maximum(redundancy, _LEAST_REDUNDANCY)
