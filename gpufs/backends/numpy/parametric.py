"""The parametric simplex method, which `gpufs.backends.parametric` derives."""

import numpy as np

from gpufs.backends.parametric import (
    LEAST_PIVOT,
    LEAST_WEIGHT,
    SAME_C,
    Outcome,
    PathProblems,
    PathSegment,
)


def walk(problems: PathProblems, segment: PathSegment) -> None:
    for at in np.ndindex(segment.C.shape):
        vertex = _Vertex(problems, at[0], segment.sides[at], segment.C[at])
        segment.entries[at] = [[np.inf], [0.0]]
        segment.outcome[at], segment.n_pivots[at] = _walk(vertex, segment, at)
        segment.duals[at][segment.n_pivots[at] + 1 :] = vertex.dual
        segment.C[at] = vertex.C
        segment.vertex[at] = vertex.values[1], vertex.slopes, vertex.rates


def _walk(vertex: "_Vertex", segment: PathSegment, at: tuple[int, ...]) -> tuple[Outcome, int]:
    is_factored = vertex.factor()
    segment.duals[at][:1] = vertex.dual
    if not is_factored:
        return Outcome.STALLED, 0
    stop, entries, most_pivots = segment.stop[at], segment.entries[at], segment.moves.shape[2]
    for n_pivots in range(most_pivots):
        rise, freed, side = vertex.first_slope_to_meet_a_limit()
        if rise > 0:
            sizes = np.abs(vertex.values[1, : vertex.width])
            is_new = (sizes > LEAST_WEIGHT) & (entries[0] == np.inf)
            entries[0, is_new] = vertex.C
            entries[1, is_new] = sizes[is_new]
        if rise == np.inf:
            return Outcome.ENDED, n_pivots
        if vertex.C + rise > stop:
            vertex.raise_C_to(stop)
            return Outcome.STOPPED, n_pivots
        vertex.raise_C_to(vertex.C + rise)
        segment.duals[at][n_pivots + 1 : n_pivots + 2] = vertex.dual

        held = vertex.pivot(freed, side)
        if held is None:
            return Outcome.STALLED, n_pivots
        segment.moves[at][n_pivots] = freed, side, held
        segment.trace[at][n_pivots] = vertex.C, vertex.norm()
    return Outcome.PAUSED, most_pivots


class _Vertex:
    """One path's problem, and the basis, values and slopes at its current vertex."""

    def __init__(self, problems: PathProblems, group: int, sides: np.ndarray, C: float) -> None:
        self.columns = problems.columns[group]
        self.rows = problems.rows[group]
        self.low = problems.low[group]
        self.high = problems.high[group]
        self.targets = problems.targets[group]
        self.least_rate = problems.least_rate[group]
        self.width = len(self.columns)
        self.is_sample = np.arange(len(sides)) >= self.width

        self.sides = sides
        self.C = C
        self.free = np.flatnonzero(sides[: self.width])  # S
        self.held = np.flatnonzero(sides[self.width :] == 0)  # E
        self.values = np.zeros((2, len(sides)))  # perturbed, and exact
        self.slopes = np.zeros(len(sides))
        self.dual = self.slopes[self.width :]
        self.rates = np.zeros(len(sides))

    def factor(self) -> bool:
        """Compute B⁻¹, the values and the slopes afresh. Returns False if B is singular."""
        basis = self.rows[np.ix_(self.held, self.free)]
        try:
            self.inverse = np.linalg.inv(basis)
        except np.linalg.LinAlgError:
            return False
        weights, residuals = self.values[:, : self.width], self.values[:, self.width :]
        dual = self.dual
        limits = self._limits_of_free()
        residuals[:] = self.targets
        dual[:] = self.C * limits[self.width :]
        for _ in range(2):  # the second solve removes the first one's rounding
            weights[:, self.free] += residuals[:, self.held] @ self.inverse.T
            residuals[:] = self.targets - weights @ self.columns
            dual[self.held] += (limits[self.free] - self.columns[self.free] @ dual) @ self.inverse
        self.slopes[: self.width] = self.columns @ dual
        return True

    def first_slope_to_meet_a_limit(self) -> tuple[float, int, int]:
        """Return how far C can rise, the coordinate that stops it, and the side of its limit."""
        dual_rates = self._limits_of_free()[self.width :]
        dual_rates[self.held] = -(self.columns[self.free] @ dual_rates) @ self.inverse
        self.rates = np.concatenate([self.columns @ dual_rates, dual_rates])

        scale = np.where(self.is_sample, self.C, 1.0)
        upward = self.rates - np.where(self.is_sample, self.high, 0.0)
        downward = np.where(self.is_sample, self.low, 0.0) - self.rates
        is_up = upward > downward
        room = np.where(is_up, scale * self.high - self.slopes, self.slopes - scale * self.low)
        speed = np.maximum(upward, downward)
        rise, freed = _first_to_arrive(room, speed, (self.sides == 0) & (speed > self.least_rate))
        return rise if rise > SAME_C * self.C else 0.0, freed, 1 if is_up[freed] else -1

    def raise_C_to(self, C: float) -> None:
        self.slopes += (C - self.C) * self.rates
        self.C = C

    def pivot(self, freed: int, side: int) -> int | None:
        """Free a coordinate, and return the one that is held in its place."""
        if freed < self.width:
            row = self._add_weight(freed)
            weight_moves = side * self.inverse[:, row]
        else:
            row = int(np.argmax(self.held == freed - self.width))
            weight_moves = -side * self.inverse[:, row]
        moves = np.zeros(len(self.sides))
        moves[self.free] = weight_moves
        moves[self.width :] = -weight_moves @ self.columns[self.free]

        speed = -self.sides * moves
        can_arrive = (self.high > self.low) & (speed > LEAST_PIVOT * np.abs(weight_moves).max())
        distance, held = _first_to_arrive(self.sides * self.values[0], speed, can_arrive)
        if distance == np.inf:
            return None
        self.values -= np.outer(self.values[:, held] / moves[held], moves)
        self.values[:, held] = 0
        self.sides[freed] = side
        self.sides[held] = 0

        if held < self.width:
            self._exchange(row, 1.0 * (self.free == held))
            self.inverse = np.delete(self.inverse[self.free != held], row, axis=1)
            self.free = self.free[self.free != held]
            self.held = np.delete(self.held, row)
        else:
            self._exchange(row, self.rows[held - self.width, self.free])
            self.held[row] = held - self.width
        return held

    def norm(self) -> float:
        return self.high[self.free] @ np.abs(self.values[1, self.free])

    def _limits_of_free(self) -> np.ndarray:
        return np.where(self.sides > 0, self.high, np.where(self.sides < 0, self.low, 0.0))

    def _add_weight(self, weight: int) -> int:
        """Give B the weight's column and a row that holds it at zero, and return that row."""
        size = len(self.free)
        grown = np.eye(size + 1)
        grown[:size, :size] = self.inverse
        grown[:size, size] = -self.inverse @ self.columns[weight, self.held]
        self.inverse = grown
        self.free = np.append(self.free, weight)
        self.held = np.append(self.held, -1)
        return size

    def _exchange(self, row: int, new_row: np.ndarray) -> None:
        """Update B⁻¹ for a new row of B."""
        mixture = new_row @ self.inverse
        column = self.inverse[:, row] / mixture[row]
        self.inverse -= np.outer(column, mixture)
        self.inverse[:, row] = column


def _first_to_arrive(room: np.ndarray, speed: np.ndarray, moving: np.ndarray) -> tuple[float, int]:
    """Return the least room / speed of the `moving` coordinates, or inf, and its coordinate."""
    times = np.divide(np.maximum(room, 0), speed, out=np.full(len(room), np.inf), where=moving)
    first = int(times.argmin())
    return times[first], first
