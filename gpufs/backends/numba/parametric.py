"""The parametric simplex method, which `gpufs.backends.parametric` derives. A task is one path."""

from typing import NamedTuple

import numpy as np

from gpufs.backends.numba.runtime import compiled, compiled_for_sums, spread
from gpufs.backends.parametric import (
    LEAST_PIVOT,
    LEAST_WEIGHT,
    SAME_C,
    Outcome,
    PathProblems,
    PathSegment,
)

_PAUSED, _STOPPED, _ENDED, _STALLED = map(int, Outcome)
_PANEL = 4  # columns


class _Vertex(NamedTuple):
    """One path's problem and state. Of the lists and B⁻¹, only the first `size` are in use."""

    columns: np.ndarray
    rows: np.ndarray
    low: np.ndarray
    high: np.ndarray
    sides: np.ndarray
    exact: np.ndarray  # the values of the coordinates
    slopes: np.ndarray
    rates: np.ndarray
    values: np.ndarray  # perturbed
    moves: np.ndarray
    forces: np.ndarray  # Aᵀ·(the rates of the free samples' duals)
    free: np.ndarray  # S
    held: np.ndarray  # E
    in_order: np.ndarray  # 0, 1, 2, ...
    by_free: np.ndarray  # room for a vector over S
    by_held: np.ndarray
    inverse: np.ndarray  # a row for each free weight, and a column for each held sample


def walk(problems: PathProblems, segment: PathSegment) -> None:
    _, width, n_samples = problems.columns.shape
    size = segment.most_free / 2
    one_pivot = 2 * (width + n_samples) + size * (width + n_samples + 3 * size) / 6
    spread(
        _walk_each,
        segment.C.size,
        segment.C.size * (segment.moves.shape[2] + size) * one_pivot,
        (problems.columns, problems.rows, problems.low, problems.high, problems.targets),
        (segment.sides, segment.C, segment.stop, segment.outcome, segment.n_pivots),
        (segment.moves, segment.trace, segment.entries, segment.duals, segment.vertex),
        (SAME_C, LEAST_PIVOT, LEAST_WEIGHT),
        problems.least_rate,
        segment.most_free + 1,
    )


@compiled
def _walk_each(
    first: int,
    last: int,
    problems: tuple,
    state: tuple,
    results: tuple,
    tolerances: tuple,
    least_rates: np.ndarray,
    room: int,
) -> None:
    columns, rows, low, high, targets = problems
    sides, Cs, stops, outcomes, pivot_counts = state
    moves, traces, entries, duals, vertices = results
    width, length = columns.shape[1], sides.shape[2]
    vectors = np.empty(length), np.empty(length), np.empty(width)
    lists = np.empty(room, np.int64), np.empty(room, np.int64), np.arange(room)
    basis = np.empty(room), np.empty(room), np.empty((room, room))
    for task in range(first, last):
        g, k = divmod(task, Cs.shape[1])
        vertices[g, k] = 0.0
        problem = columns[g], rows[g], low[g], high[g], sides[g, k]
        own = vertices[g, k, 0], vertices[g, k, 1], vertices[g, k, 2]
        v = _Vertex(*(problem + own + vectors + lists + basis))
        record = moves[g, k], traces[g, k], entries[g, k], duals[g, k]
        outcomes[g, k], n_pivots, Cs[g, k] = _walk(
            v, targets[g], Cs[g, k], stops[g, k], least_rates[g], tolerances, record
        )
        pivot_counts[g, k] = n_pivots
        _keep_dual(v, duals[g, k, n_pivots + 1 :])


@compiled
def _walk(
    v: _Vertex,
    targets: np.ndarray,
    C: float,
    stop: float,
    least_rate: float,
    tolerances: tuple,
    record: tuple,
) -> tuple[int, int, float]:
    """Return the outcome, the number of pivots, and the C that was reached."""
    same_C, least_pivot, least_weight = tolerances
    moves, trace, entries, duals = record
    entries[0], entries[1] = np.inf, 0.0
    size = _factor(v)
    if size >= 0:
        _solve_values(v, size, targets[0], v.values)
        _solve_values(v, size, targets[1], v.exact)
        _solve_slopes(v, size, C)
    _keep_dual(v, duals[:1])
    if size < 0:
        return _STALLED, 0, C

    for n_pivots in range(len(moves)):
        rise, freed, side = _first_slope_to_meet_a_limit(v, size, C, least_rate)
        if rise <= same_C * C:
            rise = 0.0
        else:
            for j in v.free[:size]:
                if entries[0, j] == np.inf and abs(v.exact[j]) > least_weight:
                    entries[0, j], entries[1, j] = C, abs(v.exact[j])
        if rise == np.inf:
            return _ENDED, n_pivots, C
        _add_multiple(min(rise, stop - C), v.rates, v.slopes)
        if C + rise > stop:
            return _STOPPED, n_pivots, stop
        C += rise
        _keep_dual(v, duals[n_pivots + 1 : n_pivots + 2])

        held, size = _pivot(v, size, freed, side, least_pivot)
        if held < 0:
            return _STALLED, n_pivots, C
        norm = 0.0
        for j in v.free[:size]:
            norm += v.high[j] * abs(v.exact[j])
        moves[n_pivots, 0], moves[n_pivots, 1], moves[n_pivots, 2] = freed, side, held
        trace[n_pivots, 0], trace[n_pivots, 1] = C, norm
    return _PAUSED, len(moves), C


@compiled
def _factor(v: _Vertex) -> int:
    """List S and E and invert B, by Gauss and Jordan. Returns its size, or −1 if it is singular."""
    width, inverse, held = len(v.columns), v.inverse, v.held
    size = n_held = 0
    for c, side in enumerate(v.sides):
        if c < width and side != 0:
            v.free[size] = c
            size += 1
        elif c >= width and side == 0:
            held[n_held] = c - width
            n_held += 1
    for e in range(size):
        for s in range(size):
            inverse[e, s] = v.rows[held[e], v.free[s]]

    # Four steps are taken on four columns alone, and then applied to the others in one pass.
    panel, pivot_rows = np.zeros((_PANEL, size)), np.zeros((_PANEL, size))
    for first in range(0, size, _PANEL):
        n_steps = min(_PANEL, size - first)
        panel[n_steps:] = 0.0
        for k in range(n_steps):
            for e in range(size):
                panel[k, e], inverse[e, first + k] = inverse[e, first + k], 0.0
        for k in range(n_steps):
            t = first + k
            best = _eliminate(panel, k, t)
            if best < 0:
                return -1
            held[t], held[best] = held[best], held[t]
            for s in range(size):
                inverse[best, s], inverse[t, s] = inverse[t, s], inverse[best, s]
        for k in range(n_steps):
            for s in range(size):
                pivot_rows[k, s], inverse[first + k, s] = inverse[first + k, s], 0.0
            pivot_rows[k, first + k] = 1.0
        _add_product(panel, pivot_rows, inverse)
    return size


@compiled
def _eliminate(panel: np.ndarray, k: int, t: int) -> int:
    """Take step `t` on some columns, whose `k`th it is. Returns the pivot's row, or −1."""
    column, best = panel[k], t
    for e in range(t + 1, len(column)):
        if abs(column[e]) > abs(column[best]):
            best = e
    pivot = column[best]
    if pivot == 0:
        return -1
    for other in range(_PANEL):
        panel[other, best], panel[other, t] = panel[other, t], panel[other, best]
    for other in range(_PANEL):
        if other != k:
            entry = panel[other, t] / pivot
            _add_multiple(-entry, column, panel[other])
            panel[other, t] = entry
    for e in range(len(column)):
        column[e] /= -pivot
    column[t] = 1 / pivot
    return best


@compiled_for_sums
def _add_product(left: np.ndarray, right: np.ndarray, total: np.ndarray) -> None:
    """Add leftᵀ·right, both of four rows, to the corner of `total`."""
    for e in range(left.shape[1]):
        p, q, r, s = left[0, e], left[1, e], left[2, e], left[3, e]
        for i in range(right.shape[1]):
            total[e, i] += p * right[0, i] + q * right[1, i] + r * right[2, i] + s * right[3, i]


@compiled
def _solve_values(v: _Vertex, size: int, targets: np.ndarray, values: np.ndarray) -> None:
    residuals = values[len(v.columns) :]
    values[:] = 0.0
    _add_multiple(1.0, targets, residuals)
    for _ in range(2):  # the second solve removes the first one's rounding
        for e in range(size):
            v.by_held[e] = residuals[v.held[e]]
        for s in range(size):
            change = _dot(v.inverse[s], v.by_held[:size])
            values[v.free[s]] += change
            _add_multiple(-change, v.columns[v.free[s]], residuals)


@compiled
def _solve_slopes(v: _Vertex, size: int, C: float) -> None:
    width = len(v.columns)
    v.forces[:] = 0.0
    for c in range(width, len(v.sides)):
        if v.sides[c] != 0:
            v.rates[c] = v.high[c] if v.sides[c] > 0 else v.low[c]
            v.slopes[c] = C * v.rates[c]
            _add_multiple(v.rates[c], v.rows[c - width], v.forces)
    _add_multiple(C, v.forces, v.slopes[:width])
    for _ in range(2):  # likewise
        for s, j in enumerate(v.free[:size]):
            v.by_free[s] = (v.high[j] if v.sides[j] > 0 else v.low[j]) - v.slopes[j]
        _combine(v.inverse, v.in_order, v.by_free, size, v.by_held[:size])
        for e, i in enumerate(v.held[:size]):
            v.slopes[width + i] += v.by_held[e]
            _add_multiple(v.by_held[e], v.rows[i], v.slopes[:width])


@compiled
def _first_slope_to_meet_a_limit(
    v: _Vertex, size: int, C: float, least_rate: float
) -> tuple[float, int, int]:
    """Return how far C can rise, the coordinate that stops it, and the side of its limit."""
    width, slopes, rates, low, high = len(v.columns), v.slopes, v.rates, v.low, v.high
    for s in range(size):
        v.by_free[s] = -v.forces[v.free[s]]
    _combine(v.inverse, v.in_order, v.by_free, size, v.by_held[:size])
    _combine(v.rows, v.held, v.by_held, size, rates[:width])
    _add_multiple(1.0, v.forces, rates[:width])

    rise, freed, side = np.inf, -1, 0
    for j in range(width):
        speed = abs(rates[j])
        room = high[j] - (slopes[j] if rates[j] > 0 else -slopes[j])
        if room < rise * speed and v.sides[j] == 0 and speed > least_rate:
            rise, freed, side = max(room, 0.0) / speed, j, 1 if rates[j] > 0 else -1
    for e in range(size):
        c = width + v.held[e]
        rates[c] = v.by_held[e]
        is_up = rates[c] - high[c] > low[c] - rates[c]
        speed = rates[c] - high[c] if is_up else low[c] - rates[c]
        room = C * high[c] - slopes[c] if is_up else slopes[c] - C * low[c]
        if room < rise * speed and speed > least_rate:
            rise, freed, side = max(room, 0.0) / speed, c, 1 if is_up else -1
    return rise, freed, side


@compiled
def _pivot(v: _Vertex, size: int, freed: int, side: int, least_pivot: float) -> tuple[int, int]:
    """Free a coordinate. Returns the one that is held in its place, or −1, and the new size."""
    width, moves = len(v.columns), v.moves
    if freed < width:
        row, sense = size, side
        _add_weight(v, size, freed)
        size += 1
    else:
        row, sense = _place_of(freed - width, v.held), -side
        v.rates[freed] = v.high[freed] if side > 0 else v.low[freed]
        _add_multiple(v.rates[freed], v.rows[freed - width], v.forces)
    moves[:width] = 0.0
    fastest = 0.0
    for s in range(size):
        moves[v.free[s]] = sense * v.inverse[s, row]
        v.by_free[s] = -moves[v.free[s]]
        fastest = max(fastest, abs(v.by_free[s]))
    _combine(v.columns, v.free, v.by_free, size, moves[width:])

    distance, held = np.inf, -1
    for c in range(len(moves)):
        speed, room = -v.sides[c] * moves[c], v.sides[c] * v.values[c]
        if room < distance * speed and speed > least_pivot * fastest and v.high[c] > v.low[c]:
            distance, held = max(room, 0.0) / speed, c
    if held < 0:
        return held, size
    _add_multiple(-v.values[held] / moves[held], moves, v.values)
    _add_multiple(-v.exact[held] / moves[held], moves, v.exact)
    v.values[held] = v.exact[held] = 0.0
    v.sides[freed], v.sides[held] = side, 0

    if held < width:
        _hold_weight(v, size, held, row)
        return held, size - 1
    _hold_sample(v, size, held - width, row)
    return held, size


@compiled
def _add_weight(v: _Vertex, size: int, weight: int) -> None:
    """Give B a weight's column, and a row that holds it at zero."""
    for e in range(size):
        v.by_held[e] = v.columns[weight, v.held[e]]
        v.inverse[size, e] = 0.0
    for s in range(size):
        v.inverse[s, size] = -_dot(v.inverse[s], v.by_held[:size])
    v.inverse[size, size] = 1.0
    v.free[size] = weight


@compiled
def _hold_weight(v: _Vertex, size: int, weight: int, row: int) -> None:
    """Hold a weight at zero in place of `row`, and move the last row and column into their gaps."""
    gap, last = _place_of(weight, v.free), size - 1
    for e in range(size):
        v.by_held[e] = v.inverse[gap, e]
    _exchange(v.inverse, size, row, v.by_held)
    v.free[gap], v.held[row] = v.free[last], v.held[last]
    for e in range(size):
        v.inverse[gap, e] = v.inverse[last, e]
    for s in range(last):
        v.inverse[s, row] = v.inverse[s, last]


@compiled
def _hold_sample(v: _Vertex, size: int, sample: int, row: int) -> None:
    """Make a sample's row that of B, in place of `row`."""
    v.held[row] = sample
    for s in range(size):
        v.by_free[s] = v.rows[sample, v.free[s]]
    _combine(v.inverse, v.in_order, v.by_free, size, v.by_held[:size])
    _exchange(v.inverse, size, row, v.by_held)
    _add_multiple(-v.rates[len(v.columns) + sample], v.rows[sample], v.forces)


@compiled
def _keep_dual(v: _Vertex, duals: np.ndarray) -> None:
    for dual in duals:
        for i in range(len(dual)):
            dual[i] = v.slopes[len(v.columns) + i]


@compiled_for_sums
def _exchange(inverse: np.ndarray, size: int, row: int, mixture: np.ndarray) -> None:
    """Update B⁻¹ for a new row of B, whose product with it is `mixture`."""
    for s in range(size):
        entry = inverse[s, row] / mixture[row]
        for e in range(size):
            inverse[s, e] -= entry * mixture[e]
        inverse[s, row] = entry


@compiled
def _place_of(item: int, listed: np.ndarray) -> int:
    place = 0
    while listed[place] != item:
        place += 1
    return place


@compiled_for_sums
def _combine(
    matrix: np.ndarray, listed: np.ndarray, factors: np.ndarray, count: int, total: np.ndarray
) -> None:
    """Sum factors[k]·matrix[listed[k]] into `total`, four rows at a time to save its stores."""
    total[:] = 0.0
    for k in range(0, count - 3, 4):
        a, b, c, d = listed[k], listed[k + 1], listed[k + 2], listed[k + 3]
        p, q, r, s = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        for i in range(len(total)):
            total[i] += p * matrix[a, i] + q * matrix[b, i] + r * matrix[c, i] + s * matrix[d, i]
    for k in range(count - count % 4, count):
        _add_multiple(factors[k], matrix[listed[k]], total)


@compiled_for_sums
def _add_multiple(factor: float, vector: np.ndarray, total: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] += factor * vector[i]


@compiled_for_sums
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(right)):
        total += left[i] * right[i]
    return total
