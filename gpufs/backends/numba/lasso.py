"""A segment of the non-negative lasso path, as the NumPy back end derives it. A task is a fold.

Each of `rows` is a row of F and then a row of R, whose columns go by the members' places, and is 0
beyond them. `lines` holds the products of those columns with v and with u. An entry adds one term
to each product, and an exit sums them afresh, so that nothing is lost by cancellation.
"""

from typing import NamedTuple

import numpy as np

from gpufs._utils.threads import one_blas_thread
from gpufs.backends.interface import (
    LAST_PENALTY,
    LEAST_LASSO_PIVOT,
    LEAST_RATE,
    PIVOTS_PER_FEATURE,
    SAME_PENALTY,
    LassoSegment,
)
from gpufs.backends.numba.runtime import compiled, compiled_for_sums, spread

# A member's place is its column of R. These two mark the features that are not members.
_OUTSIDE = -1
_BARRED = -2
_PANEL = 48  # features of the starting support that share one matrix product


class _Limits(NamedTuple):
    same_penalty: float
    last_penalty: float
    least_rate: float
    least_pivot: float
    max_pivots: int


class _Support(NamedTuple):
    Q: np.ndarray
    relevance: np.ndarray
    places: np.ndarray  # (m,)
    sides: np.ndarray  # (2, m): v and u
    lines: np.ndarray  # (2, 2m)
    least_pivot: float


def walk_lasso(
    Q: np.ndarray,
    relevance: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    n_breakpoints: int,
) -> LassoSegment:
    n_folds, m = weights.shape
    segment = LassoSegment(
        penalties=np.empty((n_folds, n_breakpoints)),
        weights=np.empty((n_folds, n_breakpoints, m)),
    )
    max_pivots = n_breakpoints + PIVOTS_PER_FEATURE * m
    limits = _Limits(SAME_PENALTY, LAST_PENALTY, LEAST_RATE, LEAST_LASSO_PIVOT, max_pivots)
    sizes = np.count_nonzero(weights[penalties > 0], axis=1) + n_breakpoints / 2
    nanoseconds = m * np.sum(sizes * (n_breakpoints / 4 + sizes / 40))
    with one_blas_thread:
        spread(
            _walk_folds,
            n_folds,
            nanoseconds,
            *(Q, relevance, weights, penalties, limits, segment.penalties, segment.weights),
        )
    return segment


@compiled
def _walk_folds(
    first: int,
    last: int,
    Q: np.ndarray,
    relevance: np.ndarray,
    start_weights: np.ndarray,
    start_penalties: np.ndarray,
    limits: _Limits,
    penalties: np.ndarray,
    weights: np.ndarray,
) -> None:
    n_breakpoints, m = weights.shape[1:]
    for fold in range(first, last):
        penalty, latest = start_penalties[fold], start_weights[fold]
        n_found = 0
        if penalty > 0:
            places = np.empty(m, np.int64)
            for j in range(m):
                places[j] = _OUTSIDE if relevance[fold, j] > -np.inf else _BARRED
            sides, lines = np.empty((2, m)), np.zeros((2, 2 * m))
            support = _Support(Q[fold], relevance[fold], places, sides, lines, limits.least_pivot)
            n_found = _walk(support, latest, penalty, limits, penalties[fold], weights[fold])
        if n_found > 0:
            penalty, latest = penalties[fold, n_found - 1], weights[fold, n_found - 1]
        for breakpoint in range(n_found, n_breakpoints):
            penalties[fold, breakpoint] = penalty
            _copy(latest, weights[fold, breakpoint])


@compiled
def _walk(
    support: _Support,
    start: np.ndarray,
    penalty: float,
    limits: _Limits,
    penalties: np.ndarray,
    weights: np.ndarray,
) -> int:
    """Write the breakpoints that follow the weights `start`, and count them."""
    n_breakpoints, m = weights.shape
    places, lines = support.places, support.lines
    rows, size = _start(support, start, penalty, n_breakpoints + 1)
    reaches_zero = np.empty(m)
    n_found = 0
    for _ in range(limits.max_pivots):
        next_penalty = _find_zeros(support, penalty, limits, reaches_zero)
        due_from = next_penalty - limits.same_penalty
        is_end = next_penalty < limits.last_penalty

        if is_end or next_penalty < penalty - limits.same_penalty:
            penalty = 0.0 if is_end else next_penalty
            penalties[n_found] = penalty
            for j in range(m):
                weight = 0.0
                if places[j] >= 0 and (is_end or reaches_zero[j] < due_from):
                    weight = lines[0, m + places[j]] - penalty * lines[1, m + places[j]]
                weights[n_found, j] = weight if weight > limits.same_penalty else 0.0
            n_found += 1
            if is_end or n_found == n_breakpoints:
                break

        feature = 0
        while reaches_zero[feature] < due_from:
            feature += 1
        if places[feature] >= 0:
            _remove(support, rows, size, places[feature])
            size -= 1
        else:
            if size == len(rows):  # any number of features can enter at one breakpoint
                rows = _with_room(rows, m, min(m, 2 * size))
            _copy(support.Q[feature], rows[size])
            relevance = lines[0, feature] + penalty * (1 - lines[1, feature])
            size = _add(support, rows, size, feature, relevance, np.int64(0))
    return n_found


@compiled
def _find_zeros(
    support: _Support, penalty: float, limits: _Limits, reaches_zero: np.ndarray
) -> float:
    """Write the λ at which each weight or slack reaches 0, and return the greatest."""
    places, lines, relevance = support.places, support.lines, support.relevance
    m = len(places)
    greatest = 0.0
    for j in range(m):
        if places[j] >= 0:
            at_zero, rate = lines[0, m + places[j]], -lines[1, m + places[j]]
        else:
            at_zero, rate = lines[0, j] - relevance[j], 1 - lines[1, j]
        if places[j] == _BARRED or not rate > limits.least_rate:
            reaches_zero[j] = 0.0
        elif at_zero + penalty * rate < limits.same_penalty:  # it is 0 but for rounding
            reaches_zero[j] = penalty
        else:
            reaches_zero[j] = min(-at_zero / rate, penalty)
        greatest = max(greatest, reaches_zero[j])
    return greatest


@compiled
def _start(
    support: _Support, weights: np.ndarray, penalty: float, n_spare: int
) -> tuple[np.ndarray, int]:
    """Return the rows for the features that have weight, with more to spare, and their number."""
    m = len(weights)
    features = np.empty(m, np.int64)
    n_features = 0
    for j in range(m):
        features[n_features] = j
        n_features += weights[j] > 0
    room = min(m, n_features + n_spare)
    rows = np.empty((room, m + room))

    size = np.int64(0)
    for first in range(0, n_features, _PANEL):
        panel = features[first : min(first + _PANEL, n_features)]
        n_projected = size
        factors = np.empty((len(panel), size))
        for k in range(size):
            for p in range(len(panel)):
                factors[p, k] = -rows[k, panel[p]]
        parts = np.dot(factors, rows[:size])
        for p in range(len(panel)):
            part, row_of_Q = parts[p], support.Q[panel[p]]
            for j in range(m):
                part[j] += row_of_Q[j]
            _copy(part, rows[size])
            relevance = np.dot(row_of_Q, weights) + penalty
            size = _add(support, rows, size, panel[p], relevance, n_projected)
    return rows, int(size)


@compiled_for_sums
def _add(
    support: _Support, rows: np.ndarray, size: int, feature: int, relevance: float, n_projected: int
) -> int:
    """Let a feature in, or bar it if the members span it, and return the support's size.

    `rows[size]` holds its row of Q, less the parts along the first `n_projected` rows.
    """
    m = len(support.places)
    row = rows[size, : m + size + 1]
    factors = np.empty(size - n_projected)
    for k in range(len(factors)):
        factors[k] = -rows[n_projected + k, feature]
    _add_rows(row, factors, rows[n_projected:size])
    if row[feature] < support.least_pivot:
        support.places[feature] = _BARRED
        return size

    by_v, by_u = support.lines[0], support.lines[1]
    scale = 1 / np.sqrt(row[feature])
    v = support.sides[0, size] = scale * (relevance - by_v[feature])
    u = support.sides[1, size] = scale * (1 - by_u[feature])
    row[m + size] = 1.0
    for c in range(len(row)):
        row[c] *= scale
        by_v[c] += v * row[c]
        by_u[c] += u * row[c]
    support.places[feature] = size
    return size + 1


@compiled_for_sums
def _remove(support: _Support, rows: np.ndarray, size: int, place: int) -> None:
    """Reflect the rows so that only the last involves the member at `place`, and drop that row.

    The last member takes the place.
    """
    places, sides, lines = support.places, support.sides, support.lines
    m = len(places)
    last = size - 1
    normal = np.empty(size)
    squares = 0.0
    for k in range(size):
        normal[k] = rows[k, m + place]
        squares += normal[k] * normal[k]
        rows[k, m + place] = rows[k, m + last]
        rows[k, m + last] = 0.0
    length = np.copysign(np.sqrt(squares), normal[last])
    normal[last] += length
    scale = 1 / (length * normal[last])

    for side in range(2):
        along_side = scale * np.dot(normal, sides[side, :size])
        for k in range(last):
            sides[side, k] -= along_side * normal[k]
    along = np.zeros(m + last)
    _add_rows(along, normal, rows[:size])
    lines.fill(0.0)
    for first in range(0, last, 4):  # these rows are still in cache when they are summed
        stop = min(first + 4, last)
        for k in range(first, stop):
            row, factor = rows[k], scale * normal[k]
            for c in range(len(along)):
                row[c] -= factor * along[c]
        for side in range(2):
            _add_rows(lines[side, : m + last], sides[side, first:stop], rows[first:stop])

    for j in range(m):
        is_freed = places[j] == _BARRED and support.relevance[j] > -np.inf  # the span has shrunk
        if places[j] == place or is_freed:
            places[j] = _OUTSIDE
        elif places[j] == last:
            places[j] = place


@compiled_for_sums
def _add_rows(total: np.ndarray, factors: np.ndarray, rows: np.ndarray) -> None:
    """Add four rows at a time, which reads and writes the total a quarter as often."""
    n_in_fours = len(rows) // 4 * 4
    for k in range(0, n_in_fours, 4):
        a, b, c, d = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        p, q, r, s = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        for j in range(len(total)):
            total[j] += (p * a[j] + q * b[j]) + (r * c[j] + s * d[j])
    for k in range(n_in_fours, len(rows)):
        a, p = rows[k], factors[k]
        for j in range(len(total)):
            total[j] += p * a[j]


@compiled
def _with_room(rows: np.ndarray, m: int, room: int) -> np.ndarray:
    larger = np.empty((room, m + room))
    for k in range(len(rows)):
        _copy(rows[k], larger[k])
    return larger


@compiled
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Copy a vector, and fill the rest of the target with zeros."""
    for j in range(len(source)):
        target[j] = source[j]
    target[len(source) :].fill(0.0)
