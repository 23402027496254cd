"""What the QPFS solver does over all the features: gradient, certificate and working sets."""

import numpy as np

from gpufs.backends.numba.runtime import compiled, spread

_STRIP = 1024  # a strip of a slab's rows stays in cache while every problem passes over it
_TYPICAL_SHARE = 0.25  # of a slab's rows that one problem uses; it only estimates the work


def matmul(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    product = np.empty((*left.shape[:2], right.shape[2]))

    def multiply(first: int, last: int) -> None:
        np.matmul(left[first:last], right[first:last], out=product[first:last])

    spread(multiply, len(product), product.size * left.shape[2] / 16)
    return product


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
