"""Picking one feature at a time in every fold, from one row of Q for each pick."""

from typing import Any

import numpy as np

from gpufs._utils.arrays import take_columns
from gpufs.backends.interface import TIE, Array, GreedySearch
from gpufs.similarity.interface import Similarity, is_candidate

CRITERIA = ("difference", "quotient")


def rank(similarity: Similarity, n_picks: int, criterion: str) -> np.ndarray:
    """Return all features, best first: (folds, features).

    The picks lead. The others follow by their score against all the picks, then copies, then
    constants. Equal scores go by relevance, and then by index.
    """
    backend = similarity.backend
    xp = backend.xp
    candidates = is_candidate(similarity)
    n_picks = min(n_picks, int(candidates.sum(axis=1).max()))
    relevance = similarity.relevance + backend.to_device(np.where(candidates, 0.0, -np.inf))
    by_relevance = _descending(xp, relevance)
    picks, scores = _search(similarity, relevance, n_picks, criterion)
    places = _descending(xp, take_columns(xp, scores, by_relevance))
    by_score = backend.to_host(take_columns(xp, by_relevance, places))

    # Each pick has its turn as its tier, and the three kinds of other features share one each.
    unpicked_tier, copy_tier, constant_tier = range(n_picks, n_picks + 3)
    turn = np.full(candidates.shape, unpicked_tier)
    folds = np.arange(len(candidates))
    # A fold that has run out of candidates picks a feature again, so the first turn counts.
    np.minimum.at(turn, (folds, picks), np.arange(n_picks)[:, None])
    tier = np.where(candidates, turn, np.where(similarity.varies, copy_tier, constant_tier))
    tier = tier.astype(np.min_scalar_type(constant_tier))  # NumPy sorts short integers by radix
    by_tier = np.argsort(take_columns(np, tier, by_score), axis=1, kind="stable")
    return take_columns(np, by_score, by_tier).astype(np.int32)


def _search(
    similarity: Similarity, relevance: Array, n_picks: int, criterion: str
) -> tuple[np.ndarray, Array]:
    """Return the picks (picks, folds), and every feature's score against all of them.

    `relevance` is overwritten.
    """
    backend = similarity.backend
    xp = backend.xp
    n_folds, n_features = relevance.shape
    search = GreedySearch(
        relevance=relevance,
        redundancy=xp.zeros(relevance.shape),
        scores=xp.empty(relevance.shape),
        workspace=backend.greedy_workspace(n_folds, n_features),
    )
    picks = xp.empty((n_picks + 1, n_folds, 1), np.int64)  # the last step is only for its scores
    no_rows = xp.zeros((n_folds, 1, n_features))
    backend.greedy_step(search, no_rows, n_picked=0, quotient=False, picks=picks[0])
    for n_picked in range(1, n_picks + 1):
        rows = similarity.rows(picks[n_picked - 1])
        backend.greedy_step(search, rows, n_picked, criterion == "quotient", picks[n_picked])
    return backend.to_host(picks)[:-1, :, 0], search.scores


def _descending(xp: Any, values: Array) -> Array:
    """Return each row's columns by descending value. Values that tie keep their order."""
    n_columns = values.shape[1]
    order = xp.argsort(-values, axis=1)
    ordered = take_columns(xp, values, order)
    tier = xp.zeros(order.shape, np.int64)
    tier[:, 1:] = xp.cumsum(ordered[:, 1:] < ordered[:, :-1] - TIE, axis=1)
    return xp.sort(tier * n_columns + order, axis=1) % n_columns
