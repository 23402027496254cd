"""QPFS on a few features: SMO on a working set, and the exact solve on a support."""

from functools import partial

import numpy as np

from gpufs._utils.threads import one_blas_thread
from gpufs.backends.interface import MIN_CURVATURE
from gpufs.backends.numba.runtime import compiled, spread
from gpufs.backends.numpy.smo import solve_one_support, submatrix


def solve_on_support(
    Q: np.ndarray, relevance: np.ndarray, thetas: np.ndarray, weights: np.ndarray
) -> None:
    """Share the problems among threads. LAPACK does the work, and releases the GIL."""

    def solve(first: int, last: int) -> None:
        for task in range(first, last):
            fold, problem = divmod(task, thetas.shape[1])
            block_of = partial(submatrix, Q[fold])
            solve_one_support(
                block_of, relevance[fold], thetas[fold, problem], weights[fold, problem]
            )

    sizes = np.count_nonzero(weights, axis=2).astype(np.float64)
    with one_blas_thread:
        spread(solve, thetas.size, np.sum(sizes**3) / 10)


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
    diagonal = np.empty(size)
    reach = np.empty(size)
    gain = np.empty(size)
    for task in range(first, last):
        at = divmod(task, scales.shape[1])
        Q = blocks[at[0]]
        scale = scales[at]
        gradient = gradients[at]
        weights = all_weights[at]
        for k in range(size):
            diagonal[k] = Q[k, k]
        while steps[at] < max_steps[at]:
            taker, least = 0, gradient[0]
            for k in range(size):
                if gradient[k] < least:
                    taker, least = k, gradient[k]

            taker_row = Q[taker]
            limit = tol[at]
            n_violators = 0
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

            giver_row = Q[giver]
            step = min(reach[giver], weights[giver])
            weights[taker] += step
            weights[giver] -= step
            for k in range(size):
                gradient[k] += (step * scale) * (taker_row[k] - giver_row[k])
            steps[at] += 1
