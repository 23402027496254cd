"""The record of the exact paths of some groups, as far as they have been walked.

It keeps each pivot, not each vertex, so it stays small. Coordinates are numbered as in
`gpufs.backends.parametric`: the intercept, then every feature, then every sample. Values of C are
in the solvers' units.
"""

import numpy as np

from gpufs.backends.interface import Array

_SAME_NORM = 1e-9  # relative
_ROUNDING = 1e-12  # a C that has been through the user's units may fall just short of its pivot


class PivotHistory:
    """How far each group's path has been walked, and the pivots that led there.

    Attributes are on the host, with the group as their first axis, but for `priority`.

    Attributes
    ----------
    C, sides : how far each path has come, and its vertex there
    has_ended : whether that vertex is optimal for every larger C
    has_stalled : whether rounding stopped it
    n_pivots
    entry, entry_size : for each feature, the least C from which it has had weight, and |v| there
    priority : (groups, features), on the device: the larger, the sooner a feature may enter
    """

    def __init__(self, first_sides: np.ndarray, priority: Array) -> None:
        n_groups = len(first_sides)
        self.C = np.zeros(n_groups)
        self.sides = first_sides.copy()
        self.has_ended = np.zeros(n_groups, bool)
        self.has_stalled = np.zeros(n_groups, bool)
        self.n_pivots = np.zeros(n_groups, np.int64)
        self.entry = np.full(priority.shape, np.inf)
        self.entry_size = np.zeros(priority.shape)
        self.priority = priority
        self._first_sides = first_sides
        self._moves = [[np.empty((0, 3), np.intp)] for _ in range(n_groups)]
        self._traces = [[np.empty((0, 2))] for _ in range(n_groups)]

    def add_pivots(self, group: int, moves: np.ndarray, trace: np.ndarray) -> None:
        """Append a segment's pivots: their `moves`, and in `trace` the C and the norm at each."""
        self._moves[group].append(moves)
        self._traces[group].append(trace)
        self.n_pivots[group] += len(moves)
        _apply(self.sides[group], moves)

    def add_entries(
        self, group: int, features: np.ndarray, Cs: np.ndarray, sizes: np.ndarray
    ) -> None:
        """Record the `Cs` at which `features` first had weight in a segment.

        Entries beyond the part of the segment that was kept are ignored.
        """
        end = np.inf if self.has_ended[group] else self.C[group]
        is_new = Cs < np.minimum(self.entry[group, features], end)
        self.entry[group, features[is_new]] = Cs[is_new]
        self.entry_size[group, features[is_new]] = sizes[is_new]

    def breakpoints(self, group: int) -> np.ndarray:
        """Return the values of C at which w changes. Its norm grows at each, and nowhere else."""
        Cs, norms = np.concatenate(self._traces[group]).T
        is_last_at_its_C = np.diff(Cs, append=np.inf) > 0
        Cs, norms = Cs[is_last_at_its_C], norms[is_last_at_its_C]
        has_grown = np.diff(norms, prepend=0) > _SAME_NORM * norms
        return Cs[has_grown & (Cs >= self.entry[group].min())]

    def pivots_up_to(self, group: int, Cs: np.ndarray) -> np.ndarray:
        """Return how many pivots lead to the vertex that is optimal just after each of `Cs`."""
        at_pivots = np.concatenate(self._traces[group])[:, 0]
        return np.searchsorted(at_pivots, Cs * (1 + _ROUNDING), "right")

    def sides_after(self, group: int, n_pivots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Replay the path to each number of pivots.

        Returns the features that any of those vertices frees, and the sides of the intercept, of
        those features and of the samples, in a row for each vertex.
        """
        moves = np.concatenate(self._moves[group])[: n_pivots.max()]
        n_weights = 1 + self.entry.shape[1]
        samples = np.arange(n_weights, self.sides.shape[1])
        touched = np.union1d(moves[moves[:, 0] < n_weights, 0], 0)
        coordinates = np.concatenate([touched, samples])

        moves[:, ::2] = np.searchsorted(coordinates, moves[:, ::2])
        current = self._first_sides[group, coordinates]
        sides = np.empty((len(n_pivots), len(coordinates)), current.dtype)
        n_applied = 0
        for vertex in np.argsort(n_pivots):
            _apply(current, moves[n_applied : n_pivots[vertex]])
            sides[vertex] = current
            n_applied = n_pivots[vertex]

        is_kept = sides.any(axis=0) | (coordinates == 0) | (coordinates >= n_weights)
        return touched[is_kept[: len(touched)]][1:] - 1, sides[:, is_kept]


def _apply(sides: np.ndarray, moves: np.ndarray) -> None:
    """Update `sides` by some pivots, each of which frees a coordinate and then holds one.

    If a coordinate changes more than once, its last change counts.
    """
    new_sides = np.zeros((len(moves), 2), sides.dtype)
    new_sides[:, 0] = moves[:, 1]
    sides[moves[:, ::2].ravel()] = new_sides.ravel()
