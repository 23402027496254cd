"""Launching kernels/lasso.cu."""

import cupy
import numpy as np

from gpufs.backends.cupy.launch import launch
from gpufs.backends.interface import (
    LAST_PENALTY,
    LEAST_PIVOT,
    LEAST_RATE,
    PIVOTS_PER_FEATURE,
    SAME_PENALTY,
    Array,
    LassoLeg,
)

_PANEL = 8  # as in kernels/lasso.cu
_WORKSPACE_BYTES = 4 << 30


def walk_lasso(
    Q: Array, relevance: Array, weights: Array, penalties: Array, n_breakpoints: int
) -> LassoLeg:
    n_folds, m = weights.shape
    leg = LassoLeg(
        penalties=cupy.empty((n_folds, n_breakpoints)),
        weights=cupy.empty((n_folds, n_breakpoints, m)),
    )
    # Any number of features can enter at one breakpoint, so there is room for them all.
    at_once = min(n_folds, max(1, _WORKSPACE_BYTES // (2 * Q[0].nbytes)))
    places = cupy.empty((at_once, m), np.int32)
    rows = cupy.empty((at_once, m, 2 * m))
    vectors = cupy.empty((at_once, _PANEL + 4, 2 * m))
    max_pivots = n_breakpoints + PIVOTS_PER_FEATURE * m
    for first in range(0, n_folds, at_once):
        launch(
            "walk_lasso",
            min(at_once, n_folds - first),
            *(Q, relevance, weights, penalties, first, m, n_breakpoints, max_pivots),
            *(SAME_PENALTY, LAST_PENALTY, LEAST_RATE, LEAST_PIVOT),
            *(places, rows, vectors, leg.penalties, leg.weights),
        )
    return leg
