"""Greedy selection for mRMR, JMI and CMIM: each pick costs one row of redundancies in each fold."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpufs._utils.arrays import descending_by_two, take_columns
from gpufs.backends.interface import TIE, Array, Backend, GreedyRule, GreedySearch
from gpufs.similarity.copies import copies_of
from gpufs.similarity.interface import Similarity, is_candidate


@dataclass(frozen=True)
class Criterion:
    """How a feature is scored against the picks so far.

    `rows(picks, floors)` gives a pick's redundancy with every feature, as `Operator.rows` does.
    Where that is at most the feature's entry of `floors`, if given, any such value will do.
    """

    rule: GreedyRule
    rows: Callable[[Array, Array | None], Array]


@dataclass(frozen=True)
class GreedyOrder:
    """The order that greedy picks give in each fold."""

    order: np.ndarray  # (folds, features), best first
    scores: np.ndarray  # (folds, picks): each pick's score; NaN once no candidate is left


def pick(
    similarity: Similarity, criterion: Criterion, n_picks: int, kept: tuple[int, ...]
) -> GreedyOrder:
    """Make `n_picks` greedy picks, starting with the `kept` features, and order all the features.

    After the picks, the others follow by their score against all the picks, then copies, then
    constants. Equal scores go by relevance, and then by index.
    """
    backend = similarity.backend
    candidates = is_candidate(similarity)
    if kept:
        candidates &= ~copies_of(kept, similarity.copy_of)
        candidates[:, kept] = True
    n_steps = min(n_picks, int(candidates.sum(axis=1).max()))
    relevance = similarity.relevance + backend.to_device(np.where(candidates, 0.0, -np.inf))
    search = _search(backend, criterion, relevance.copy(), n_steps, kept)
    by_score = backend.to_host(descending_by_two(backend.xp, search.scores, relevance, TIE))
    picks = backend.to_host(search.picks)[:-1, :, 0]

    # Each pick has its turn as its tier, and the three kinds of other features share one each.
    unpicked_tier, copy_tier, constant_tier = range(n_steps, n_steps + 3)
    turn = np.full(candidates.shape, unpicked_tier)
    folds = np.arange(len(candidates))
    # A fold that has run out of candidates picks a feature again, so the first turn counts.
    np.minimum.at(turn, (folds, picks), np.arange(n_steps)[:, None])
    tier = np.where(candidates, turn, np.where(similarity.varies, copy_tier, constant_tier))
    tier = tier.astype(np.min_scalar_type(constant_tier))  # NumPy sorts short integers by radix
    by_tier = np.argsort(take_columns(np, tier, by_score), axis=1, kind="stable")

    scores = np.full((len(candidates), n_picks), -np.inf)
    scores[:, :n_steps] = backend.to_host(search.scores_of_picks)[:-1].T
    return GreedyOrder(
        order=take_columns(np, by_score, by_tier).astype(np.int32),
        scores=np.where(scores > -np.inf, scores, np.nan),
    )


def _search(
    backend: Backend, criterion: Criterion, relevance: Array, n_picks: int, kept: tuple[int, ...]
) -> GreedySearch:
    """Make the picks, and take one more step to score the other features against them all.

    `relevance` is overwritten.
    """
    xp = backend.xp
    n_folds, n_features = relevance.shape
    search = GreedySearch(
        relevance=relevance,
        redundancy=xp.zeros(relevance.shape),
        scores=xp.empty(relevance.shape),
        picks=xp.empty((n_picks + 1, n_folds, 1), np.int64),
        scores_of_picks=xp.empty((n_picks + 1, n_folds)),
        workspace=backend.greedy_workspace(n_folds, n_features),
    )
    forced = [*kept, *[-1] * (n_picks + 1 - len(kept))]
    no_rows = xp.zeros((n_folds, 1, n_features))
    backend.greedy_step(search, no_rows, 0, GreedyRule.MINUS_MEAN, forced[0])  # by relevance alone
    floors = search.redundancy if criterion.rule == GreedyRule.MINUS_GREATEST else None
    for n_picked in range(1, n_picks + 1):
        rows = criterion.rows(search.picks[n_picked - 1], floors)
        backend.greedy_step(search, rows, n_picked, criterion.rule, forced[n_picked])
    return search
