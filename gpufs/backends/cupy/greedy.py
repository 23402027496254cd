"""Launching kernels/greedy.cu."""

from collections.abc import Callable
from functools import partial

import cupy
import numpy as np

from gpufs.backends.cupy.information import information_rows, information_within
from gpufs.backends.cupy.launch import blocks_for, launch
from gpufs.backends.interface import LEAST_REDUNDANCY, TIE, Array, GreedyRule, GreedySearch, Planes
from gpufs.backends.within import shared_rows


def greedy_workspace(n_folds: int, n_features: int) -> tuple[Array, Array]:
    return cupy.empty((n_folds, blocks_for(n_features))), cupy.zeros(n_folds, np.int32)


def greedy_step(
    search: GreedySearch, rows: Array, n_picked: int, rule: GreedyRule, forced: int
) -> None:
    strip_best, n_finished = search.workspace
    launch(
        "greedy_step",
        strip_best.size,
        *(rows, rows.shape[2], 1 / max(n_picked, 1), rule, forced, LEAST_REDUNDANCY, TIE),
        *(search.relevance, search.redundancy, search.scores, strip_best, n_finished),
        *(search.picks[n_picked], search.scores_of_picks[n_picked]),
    )


def shared_information(
    planes: Planes, of_classes: Planes, shares: Array
) -> Callable[[Array, Array | None], Array]:
    return partial(shared_rows, information_rows, planes, information_within(of_classes, shares))
