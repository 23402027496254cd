"""The primitives of the QPFS solver.

The gradient, the certificate and the working sets are found over all the features. SMO and the
exact solve on a support then see only a few.
"""

from functools import partial

import numpy as np

from gpufs._utils.threads import one_blas_thread
from gpufs.backends.interface import MIN_CURVATURE
from gpufs.backends.numba.runtime import compiled, spread
from gpufs.backends.numpy.qpfs import solve_one_support, submatrix

_STRIP = 1024  # features; a strip of the rows of Q stays in cache while each problem reads it
_TYPICAL_SHARE = 0.25  # of the given rows that one problem uses; it only estimates the work


def add_weighted_rows(
    total: np.ndarray, weights: np.ndarray, features: np.ndarray, rows: np.ndarray
) -> None:
    n_folds, n_problems, n_features = total.shape
    nanoseconds = rows.size * max(1, _TYPICAL_SHARE * n_problems) / 4
    n_tasks = n_folds * -(-n_features // _STRIP)
    spread(_add_weighted_rows, n_tasks, nanoseconds, total, weights, features, rows)


@compiled
def _add_weighted_rows(
    first: int,
    last: int,
    total: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Add four rows at a time, which reads and writes the total a quarter as often."""
    n_strips = -(-total.shape[2] // _STRIP)
    n_rows = rows.shape[1]
    used = np.empty(n_rows + 3, np.int64)
    factors = np.empty(n_rows + 3)
    for task in range(first, last):
        fold = task // n_strips
        start = task % n_strips * _STRIP
        stop = start + _STRIP
        for problem in range(total.shape[1]):
            n_used = 0
            for k, feature in enumerate(features[fold]):
                if feature >= 0 and weights[fold, problem, feature] != 0:
                    used[n_used] = k
                    factors[n_used] = weights[fold, problem, feature]
                    n_used += 1
            for k in range(n_used, n_used + 3):
                used[k] = used[0]
                factors[k] = 0.0

            out = total[fold, problem, start:stop]
            for k in range(0, n_used, 4):
                a, b = rows[fold, used[k], start:stop], rows[fold, used[k + 1], start:stop]
                c, d = rows[fold, used[k + 2], start:stop], rows[fold, used[k + 3], start:stop]
                p, q, r, s = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
                for j in range(len(out)):
                    out[j] += (p * a[j] + q * b[j]) + (r * c[j] + s * d[j])


def certify(
    gradient: np.ndarray,
    weights: np.ndarray,
    relevance: np.ndarray,
    barrier: np.ndarray,
    thetas: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    objective, violation = np.empty((2, *thetas.shape))
    arrays = gradient, weights, relevance, barrier, thetas, objective, violation
    spread(_certify, thetas.size, 2 * gradient.size, *arrays)
    return objective, violation


@compiled
def _certify(
    first: int,
    last: int,
    gradients: np.ndarray,
    all_weights: np.ndarray,
    relevances: np.ndarray,
    barriers: np.ndarray,
    thetas: np.ndarray,
    objectives: np.ndarray,
    violations: np.ndarray,
) -> None:
    for task in range(first, last):
        at = divmod(task, thetas.shape[1])
        gradient = gradients[at]
        weights = all_weights[at]
        theta = thetas[at]
        relevance = relevances[at[0]]
        barrier = barriers[at[0]]
        objective = 0.0
        greatest = -np.inf
        least = np.inf
        for k in range(len(gradient)):
            reward = theta * relevance[k]
            value = (1 - theta) * gradient[k] - reward
            if weights[k] > 0:
                objective += weights[k] * (value - reward)
                greatest = max(greatest, value)
            gradient[k] = value + barrier[k]
            least = min(least, gradient[k])
        objectives[at] = objective / 2
        violations[at] = greatest - least


def working_sets(
    gradient: np.ndarray, weights: np.ndarray, wanted: np.ndarray, least_added: int
) -> np.ndarray:
    marks = np.empty(weights.shape, bool)
    nanoseconds = 4 * np.count_nonzero(wanted) * weights.shape[2]
    spread(_working_sets, wanted.size, nanoseconds, gradient, weights, wanted, least_added, marks)
    return marks


@compiled
def _working_sets(
    first: int,
    last: int,
    gradients: np.ndarray,
    all_weights: np.ndarray,
    wanted: np.ndarray,
    least_added: int,
    all_marks: np.ndarray,
) -> None:
    for task in range(first, last):
        at = divmod(task, wanted.shape[1])
        gradient = gradients[at]
        weights = all_weights[at]
        marks = all_marks[at]
        is_wanted = wanted[at]
        n_weighted = 0
        for k in range(len(marks)):
            marks[k] = is_wanted & (weights[k] > 0)
            n_weighted += marks[k]
        if not is_wanted:
            continue

        heap = np.empty(min(max(n_weighted, least_added), len(marks)))
        _keep_least(gradient, marks, heap)
        limit = heap[0]
        n_tied = 0
        for value in heap:
            n_tied += (value == limit) & (limit < np.inf)
        for k in range(len(marks)):
            if gradient[k] <= limit and not marks[k]:
                marks[k] = gradient[k] < limit or n_tied > 0
                n_tied -= gradient[k] == limit


@compiled
def _keep_least(values: np.ndarray, skipped: np.ndarray, heap: np.ndarray) -> None:
    """Fill a binary heap with the least values, the greatest of them first, padded with +inf."""
    for k in range(len(heap)):
        heap[k] = np.inf
    for k, value in enumerate(values):
        if value >= heap[0] or skipped[k]:
            continue
        place, child = 0, 1
        while child < len(heap):
            child += heap[min(child + 1, len(heap) - 1)] > heap[child]
            if heap[child] <= value:
                break
            heap[place] = heap[child]
            place, child = child, 2 * child + 1
        heap[place] = value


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
