"""The two loops of the QPFS solver: the gradient from rows of Q, and SMO on a working set."""

import numpy as np

from gpufs.backends.interface import MIN_CURVATURE
from gpufs.backends.numba.runtime import compiled, spread

_STRIP = 2048


def add_weighted_rows(total: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> None:
    n_folds, _, n_features = total.shape
    nanoseconds = np.count_nonzero(weights) * n_features / 4
    n_tasks = n_folds * -(-n_features // _STRIP)
    spread(_add_weighted_rows, n_tasks, nanoseconds, total, weights, rows)


@compiled
def _add_weighted_rows(
    first: int, last: int, total: np.ndarray, weights: np.ndarray, rows: np.ndarray
) -> None:
    n_strips = -(-total.shape[2] // _STRIP)
    for task in range(first, last):
        fold, start = task // n_strips, task % n_strips * _STRIP
        for k in range(rows.shape[1]):
            row = rows[fold, k, start : start + _STRIP]
            for problem in range(total.shape[1]):
                weight = weights[fold, problem, k]
                if weight != 0:
                    out = total[fold, problem, start : start + _STRIP]
                    for j in range(len(row)):
                        out[j] += weight * row[j]


def smo(
    Q: np.ndarray,
    scale: np.ndarray,
    gradient: np.ndarray,
    weights: np.ndarray,
    tol: np.ndarray,
    max_steps: np.ndarray,
) -> np.ndarray:
    steps = np.zeros(scale.shape, np.int64)
    spread(
        _smo,
        steps.size,
        np.count_nonzero(max_steps) * 5 * Q[0].size,
        *(Q, scale, gradient, weights, tol, max_steps, MIN_CURVATURE, steps),
    )
    return steps


@compiled
def _smo(
    first: int,
    last: int,
    blocks: np.ndarray,
    scales: np.ndarray,
    gradients: np.ndarray,
    all_weights: np.ndarray,
    tol: np.ndarray,
    max_steps: np.ndarray,
    min_curvature: float,
    steps: np.ndarray,
) -> None:
    """Take the steps of the NumPy back end's `_smo`, with the same arithmetic."""
    size = blocks.shape[1]
    diagonal, reach, gain = np.empty(size), np.empty(size), np.empty(size)
    for task in range(first, last):
        at = divmod(task, scales.shape[1])
        Q, scale, gradient, weights = blocks[at[0]], scales[at], gradients[at], all_weights[at]
        for k in range(size):
            diagonal[k] = Q[k, k]
        while steps[at] < max_steps[at]:
            taker, least = 0, gradient[0]
            for k in range(size):
                if gradient[k] < least:
                    taker, least = k, gradient[k]

            taker_row, limit, n_violators = Q[taker], tol[at], 0
            for k in range(size):
                gap = gradient[k] - least if weights[k] > 0 else 0.0
                curvature = scale * (diagonal[taker] + diagonal[k] - 2 * taker_row[k])
                reach[k] = gap / (curvature if curvature > min_curvature else min_curvature)
                gain[k] = gap * reach[k]
                n_violators += gap > limit
            if n_violators == 0:
                break
            giver, most = 0, gain[0]
            for k in range(size):
                if gain[k] > most:
                    giver, most = k, gain[k]

            giver_row, step = Q[giver], min(reach[giver], weights[giver])
            weights[taker] += step
            weights[giver] -= step
            for k in range(size):
                gradient[k] += (step * scale) * (taker_row[k] - giver_row[k])
            steps[at] += 1
