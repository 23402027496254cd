"""One step of greedy selection."""

import numpy as np

from gpufs.backends.interface import LEAST_REDUNDANCY, TIE, GreedySearch


def greedy_workspace(n_folds: int, n_features: int) -> None:
    """Return nothing, since a CPU needs no workspace."""


def greedy_step(
    search: GreedySearch, rows: np.ndarray, n_picked: int, quotient: bool, picks: np.ndarray
) -> None:
    search.redundancy[:] += rows[:, 0]
    mean = search.redundancy * (1 / max(n_picked, 1))
    if quotient:
        np.divide(search.relevance, np.maximum(mean, LEAST_REDUNDANCY), out=search.scores)
    else:
        np.subtract(search.relevance, mean, out=search.scores)
    is_best = _ties_for_greatest(search.scores)
    if np.count_nonzero(is_best) > len(picks):
        is_best &= _ties_for_greatest(np.where(is_best, search.relevance, -np.inf))
    picks[:, 0] = is_best.argmax(axis=1)
    search.relevance[np.arange(len(picks)), picks[:, 0]] = -np.inf


def _ties_for_greatest(values: np.ndarray) -> np.ndarray:
    return values >= values.max(axis=1, keepdims=True) - TIE
