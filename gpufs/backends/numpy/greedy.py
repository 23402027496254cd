"""A step of greedy selection, and the rows of JMI and CMIM."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpufs.backends.interface import LEAST_REDUNDANCY, TIE, GreedyRule, GreedySearch, Planes
from gpufs.backends.numpy.information import information_rows, information_within
from gpufs.backends.within import shared_rows


def greedy_workspace(n_folds: int, n_features: int) -> None:
    """Return nothing, since a CPU needs no workspace."""


def greedy_step(
    search: GreedySearch, rows: np.ndarray, n_picked: int, rule: GreedyRule, forced: int
) -> None:
    if rule == GreedyRule.MINUS_GREATEST:
        redundancy = np.maximum(search.redundancy, rows[:, 0], out=search.redundancy)
    else:
        search.redundancy[:] += rows[:, 0]
        redundancy = search.redundancy * (1 / max(n_picked, 1))
    if rule == GreedyRule.OVER_MEAN:
        np.divide(search.relevance, np.maximum(redundancy, LEAST_REDUNDANCY), out=search.scores)
    else:
        np.subtract(search.relevance, redundancy, out=search.scores)

    folds = np.arange(len(rows))
    picks = _best(search) if forced < 0 else forced
    search.picks[n_picked, :, 0] = picks
    search.scores_of_picks[n_picked] = search.scores[folds, picks]
    search.relevance[folds, picks] = -np.inf


def _best(search: GreedySearch) -> np.ndarray:
    is_best = _ties_for_greatest(search.scores)
    if np.count_nonzero(is_best) > len(is_best):
        is_best &= _ties_for_greatest(np.where(is_best, search.relevance, -np.inf))
    return is_best.argmax(axis=1)


def _ties_for_greatest(values: np.ndarray) -> np.ndarray:
    return values >= values.max(axis=1, keepdims=True) - TIE


def shared_information(
    planes: Planes, of_classes: Planes, shares: np.ndarray
) -> Callable[[np.ndarray, np.ndarray | None], np.ndarray]:
    return partial(shared_rows, information_rows, planes, information_within(of_classes, shares))
