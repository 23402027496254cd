"""Batches of small linear algebra: the models that score subsets, shifted solves and products.

The models are fitted as the NumPy back end states, and a task is one problem.
"""

import numpy as np

from gpufs.backends.interface import MARGIN_SLACK, MAX_NEWTON_STEPS, LinearProblems
from gpufs.backends.numba.runtime import compiled, compiled_for_sums, spread

_NO_GRAM = np.empty((1, 0, 0))
_TYPICAL_STEPS = 5
_LEAST_SHIFT = 1e-15  # as a share of the trace; with less, rounding can make a pivot negative


def fit_linear(problems: LinearProblems, n_columns: int, weights: np.ndarray) -> np.ndarray:
    solved = np.zeros(weights.shape[:2], bool)
    n_samples = problems.costs.shape[1]
    one_step = 5000 + n_samples * n_columns * (1 + min(n_samples, n_columns) / 20)
    spread(
        _fit_linear,
        solved.size,
        solved.size * _TYPICAL_STEPS * one_step,
        *(problems.samples, _NO_GRAM if problems.gram is None else problems.gram),
        *(problems.targets, problems.costs, problems.hinge, n_columns),
        *(MARGIN_SLACK, MAX_NEWTON_STEPS, weights, solved),
    )
    return solved


@compiled
def _fit_linear(
    first: int,
    last: int,
    all_samples: np.ndarray,
    grams: np.ndarray,
    all_targets: np.ndarray,
    all_costs: np.ndarray,
    hinge: bool,
    n_columns: int,
    slack: float,
    max_steps: int,
    all_weights: np.ndarray,
    solved: np.ndarray,
) -> None:
    n_samples = all_costs.shape[1]
    outputs = np.empty(n_samples)
    new_outputs = np.empty(n_samples)
    new_weights = np.empty(n_columns)
    listed = np.empty(n_samples, np.int64)
    for task in range(first, last):
        design, k = divmod(task, solved.shape[1])
        samples = all_samples[design]
        targets = all_targets[design, k]
        costs = all_costs[design]
        weights = all_weights[design, k, :n_columns]
        _multiply(samples, weights, outputs)
        for _ in range(max_steps):
            n_active = 0
            for i in range(n_samples):
                listed[n_active] = i
                n_active += (costs[i] > 0) & ((not hinge) | (targets[i] * outputs[i] < 1))
            active = listed[:n_active]
            if grams.size and n_active < n_columns:
                _solve_by_samples(samples, grams[design], targets, costs, active, new_weights)
            else:
                _solve_by_columns(samples, targets, costs, active, new_weights)
            _multiply(samples, new_weights, new_outputs)

            if not hinge or not _any_crosses(targets, costs, outputs, new_outputs, slack):
                for j in range(n_columns):
                    weights[j] = new_weights[j]
                solved[design, k] = True
                break
            ends = weights, new_weights, outputs, new_outputs
            share = _search_line(targets, costs, ends, slack, max_steps)
            for j in range(n_columns):
                weights[j] += share * (new_weights[j] - weights[j])
            for i in range(n_samples):
                outputs[i] += share * (new_outputs[i] - outputs[i])


@compiled_for_sums
def _multiply(samples: np.ndarray, weights: np.ndarray, outputs: np.ndarray) -> None:
    for i in range(len(outputs)):
        total = 0.0
        for j in range(len(weights)):
            total += samples[i, j] * weights[j]
        outputs[i] = total


@compiled_for_sums
def _solve_by_samples(
    samples: np.ndarray,
    gram: np.ndarray,
    targets: np.ndarray,
    costs: np.ndarray,
    active: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Solve (ZZᵀ + diag(1/2c))·α = t on the active samples, and write w = Zᵀα."""
    size = len(active)
    system = np.empty((size + 1, size + 1))
    for r, i in enumerate(active):
        for c in range(r + 1):
            system[r, c] = gram[i, np.uint64(active[c])]
        system[r, r] += 0.5 / costs[i]
        system[size, r] = targets[i]
    multipliers = _solve(system, size)[0]
    for j in range(len(weights)):
        weights[j] = 0.0
    for r, i in enumerate(active):
        multiplier = multipliers[r]
        for j in range(len(weights)):
            weights[j] += multiplier * samples[i, j]


@compiled
def _solve_by_columns(
    samples: np.ndarray,
    targets: np.ndarray,
    costs: np.ndarray,
    active: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Solve (ZᵀCZ + ½I)·w = ZᵀCt on the active samples. With t beside Z, one product gives both."""
    size = len(weights)
    scaled = np.empty((len(active), size + 1))
    for r, i in enumerate(active):
        root = np.sqrt(costs[i])
        for j in range(size):
            scaled[r, j] = root * samples[i, j]
        scaled[r, size] = root * targets[i]
    system = np.dot(scaled.T, scaled)
    for j in range(size):
        system[j, j] += 0.5
    for j, weight in enumerate(_solve(system, size)[0]):
        weights[j] = weight


def matmul(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    product = np.empty((*left.shape[:2], right.shape[2]))

    def multiply(first: int, last: int) -> None:
        np.matmul(left[first:last], right[first:last], out=product[first:last])

    spread(multiply, len(product), product.size * left.shape[2] / 16)
    return product


def solve_shifted(matrices: np.ndarray, shifts: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Factor for each shift, since an eigendecomposition costs as much as twenty factorings."""
    _, m, k = sides.shape
    systems = np.concatenate([matrices, sides.mT], axis=1)
    shifts = np.maximum(shifts, _LEAST_SHIFT * np.trace(matrices, axis1=1, axis2=2))
    solutions = np.empty((*shifts.shape, k, m))
    nanoseconds = shifts.size * m * m * (2 + m / 100 + k / 10)
    spread(_solve_shifted, shifts.size, nanoseconds, systems, shifts, solutions)
    return solutions.mT


@compiled
def _solve_shifted(
    first: int, last: int, systems: np.ndarray, shifts: np.ndarray, solutions: np.ndarray
) -> None:
    size = systems.shape[2]
    for task in range(first, last):
        fold, penalty = divmod(task, len(shifts))
        system = systems[fold].copy()
        for j in range(size):
            system[j, j] += shifts[penalty, fold]
        for k, solution in enumerate(_solve(system, size)):
            for j in range(size):
                solutions[penalty, fold, k, j] = solution[j]


@compiled_for_sums
def _solve(system: np.ndarray, size: int) -> np.ndarray:
    """Solve a positive definite system by Cholesky's method. Rows from `size` on are right sides.

    Only the lower triangle is read. It is overwritten by the factor, with its diagonal inverted.
    Rows go four at a time, so that they share their loads of each earlier row.
    """
    for top in range(0, len(system), 4):
        n_shared = min(top, size) if top + 4 <= len(system) else 0
        for c in range(n_shared):
            first = second = third = fourth = 0.0
            for p in range(c):
                first += system[top, p] * system[c, p]
                second += system[top + 1, p] * system[c, p]
                third += system[top + 2, p] * system[c, p]
                fourth += system[top + 3, p] * system[c, p]
            for k, total in enumerate((first, second, third, fourth)):
                system[top + k, c] = (system[top + k, c] - total) * system[c, c]
        for r in range(top, min(top + 4, len(system))):
            for c in range(n_shared, min(r + 1, size)):
                value = system[r, c]
                for p in range(c):
                    value -= system[r, p] * system[c, p]
                system[r, c] = 1 / np.sqrt(value) if c == r else value * system[c, c]

    for side in range(size, len(system)):
        solution = system[side]
        for r in range(size - 1, -1, -1):
            value = solution[r] = solution[r] * system[r, r]
            for p in range(r):
                solution[p] -= value * system[r, p]
    return system[size:, :size]


@compiled
def _any_crosses(
    targets: np.ndarray,
    costs: np.ndarray,
    outputs: np.ndarray,
    new_outputs: np.ndarray,
    slack: float,
) -> bool:
    """Tell whether any sample changes sides of the margin, by more than `slack`."""
    for i, target in enumerate(targets):
        beyond = target * new_outputs[i] - 1
        if costs[i] > 0 and (beyond if target * outputs[i] < 1 else -beyond) > slack:
            return True
    return False


@compiled_for_sums
def _search_line(
    targets: np.ndarray,
    costs: np.ndarray,
    ends: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    slack: float,
    max_steps: int,
) -> float:
    """Return the share of the way from the old point to the new at which the objective is least."""
    weights, new_weights, outputs, new_outputs = ends
    own_slope = own_curvature = 0.0
    for j in range(len(weights)):
        change = new_weights[j] - weights[j]
        own_slope += weights[j] * change / 2
        own_curvature += change * change / 2

    low = 0.0
    high = np.inf
    share = 1.0
    for _ in range(max_steps):
        slope = own_slope
        curvature = own_curvature
        for i in range(len(outputs)):
            change = new_outputs[i] - outputs[i]
            cost = costs[i] * (targets[i] * (outputs[i] + share * change) < 1)
            slope += cost * (outputs[i] - targets[i]) * change
            curvature += cost * change * change
        root = -slope / curvature
        if abs(root - share) <= slack * share:
            break
        if root > share:
            low = share
        else:
            high = share
        share = root if low < root < high else (low + high) / 2
    return share
