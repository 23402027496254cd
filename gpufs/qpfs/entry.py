"""The exact path of a convex QPFS as θ falls from 1, and the order in which features enter it.

With β = a·(1−θ)/θ, it is the path of the non-negative lasso ½βᵀQβ − sᵀβ + λ·Σβ as λ falls from the
greatest s to 0, where the support's gradient Qβ − s, which equals −λ, has reached 0.

The path is walked in *legs*, each on a working set of the support and the features of least
gradient. One product then gives every feature's gradient at every breakpoint of the leg. Between
breakpoints gradients are linear, so that proves the leg, or shows exactly where a feature outside
the set should have entered. The next leg starts from there.
"""

from dataclasses import dataclass

import numpy as np

from gpufs._utils import memory
from gpufs._utils.arrays import descending, descending_by_two, put_columns, take_columns
from gpufs._utils.errors import Option
from gpufs.backends.interface import LAST_PENALTY, SAME_PENALTY, TIE, Array
from gpufs.qpfs.rows import RowCache
from gpufs.similarity.interface import takes_part

BREAKPOINTS_PER_LEG = 32

_LEAST_ADDED = 256  # a working set adds as many features as its support has, and at least this many
_CLEAR_PENALTY = 1e-5  # near-copies make breakpoints below this λ, whose gradients are rounding
_COPIES_OF_BLOCK = 3  # a working set's block of Q, and the walk's factors


@dataclass(frozen=True)
class Entered:
    """Where each fold's path stopped."""

    thetas: np.ndarray  # (folds,)
    weights: Array  # (folds, features), summing to 1, or all 0 if no feature takes part
    order: np.ndarray  # (folds, features)
    n_breakpoints: np.ndarray  # (folds,)


def follow_path(cache: RowCache, n_wanted: int | None) -> Entered:
    """Walk to the first breakpoint by which `n_wanted` features have had weight, or to the end.

    Those lead the order. The others follow by ascending gradient, then copies, then constants.
    """
    path = _Path(cache, n_wanted)
    while path.is_walking.any():
        path.advance()
    return path.result()


@dataclass(frozen=True)
class _Leg:
    """Points on each fold's path: where the leg starts, and then its breakpoints."""

    members: Array  # (folds, m): the working sets
    penalties: np.ndarray  # (folds, points)
    weights: Array  # (folds, points, m)
    slacks: Array  # (folds, points, features): λ + gradient, which is 0 on the support
    excused: Array  # (folds, features): +inf for members and features that take no part, else 0


class _Path:
    """The paths of a run of folds, each at the last of its breakpoints that is proved."""

    def __init__(self, cache: RowCache, n_wanted: int | None) -> None:
        similarity = cache.similarity
        backend = similarity.backend
        n_folds, n_features = similarity.varies.shape
        self._cache = cache
        self._similarity = similarity
        self._backend = backend
        self._n_wanted = n_features + 1 if n_wanted is None else n_wanted
        self._least_added = _LEAST_ADDED
        self._barrier = backend.to_device(np.where(takes_part(similarity), 0.0, np.inf))

        greatest = backend.xp.maximum((similarity.relevance - self._barrier).max(axis=1), 0.0)
        self._penalties = backend.to_host(greatest)
        self._weights = backend.xp.zeros((n_folds, n_features))
        self._slacks = greatest[:, None] - similarity.relevance
        self._clear_slacks = self._slacks  # at the last earlier breakpoint whose λ is clear of 0
        self._n_breakpoints = np.zeros(n_folds, np.int64)
        self._entry = np.full((n_folds, n_features), np.inf)  # the first breakpoint with weight
        self.is_walking = self._penalties > 0

    def advance(self) -> None:
        """Move to the end of one more leg, or to where it missed a feature or had enough."""
        leg = self._walk_leg()
        members = self._backend.to_host(leg.members)
        has_weight = self._backend.to_host(leg.weights > TIE)  # (folds, points, m)
        last = self._last_point(leg, members, has_weight)

        start = self._penalties
        self._remember_clear_point(leg, last)
        # A fold that missed a feature stops short of its point `last`, where the weights differ.
        has_weight[np.arange(len(last)), last] = self._backend.to_host(self._move(leg, last) > TIE)
        self._record_entries(members, has_weight, last)
        self._stop_finished_folds(start)

    def _last_point(self, leg: _Leg, members: np.ndarray, has_weight: np.ndarray) -> np.ndarray:
        """Return the point of the leg toward which each fold moves; 0 if it has stopped."""
        # A leg that ends early repeats its last breakpoint.
        final = np.count_nonzero(np.diff(leg.penalties) < 0, axis=1)

        # A negative slack outside the working set shows a feature that should have entered.
        least_slack = self._backend.to_host((leg.slacks + leg.excused[:, None]).min(axis=2))
        is_proved = np.logical_and.accumulate(least_slack[:, 1:] >= -TIE, axis=1)
        first_missed = 1 + is_proved.sum(axis=1)

        is_new = np.isinf(take_columns(np, self._entry, members))
        n_new = (np.logical_or.accumulate(has_weight, axis=1) & is_new[:, None]).sum(axis=2)
        first_with_enough = (n_new < self._n_missing()[:, None]).sum(axis=1)
        return np.minimum.reduce([final, first_missed, first_with_enough]) * self.is_walking

    def _remember_clear_point(self, leg: _Leg, last: np.ndarray) -> None:
        """Keep the slacks of each fold's last point before `last` whose λ is clearly above 0."""
        backend = self._backend
        n_folds, n_points = leg.penalties.shape
        n_clear = np.minimum((leg.penalties > _CLEAR_PENALTY).sum(axis=1), last)
        points = n_points * np.arange(n_folds) + np.maximum(n_clear - 1, 0)
        slacks = leg.slacks.reshape(n_folds * n_points, -1).take(backend.to_device(points), axis=0)
        has_one = backend.to_device(n_clear[:, None] > 0)
        self._clear_slacks = backend.xp.where(has_one, slacks, self._clear_slacks)

    def _record_entries(
        self, members: np.ndarray, has_weight: np.ndarray, last: np.ndarray
    ) -> None:
        """Note the first breakpoint, up to `last`, at which each member has weight."""
        is_reached = np.arange(has_weight.shape[1]) <= last[:, None]
        has_weight = has_weight & is_reached[:, :, None]
        first = np.where(has_weight.any(axis=1), has_weight.argmax(axis=1), np.inf)
        folds = np.arange(len(members))[:, None]
        np.minimum.at(self._entry, (folds, members), first + self._n_breakpoints[:, None])
        self._n_breakpoints += last

    def _stop_finished_folds(self, start: np.ndarray) -> None:
        """Stop the folds that have enough, are at the end, or cannot move from the λ `start`."""
        self.is_walking &= (self._penalties >= LAST_PENALTY) & (self._n_missing() > 0)
        is_stalled = self.is_walking & (self._penalties > start - SAME_PENALTY)
        if is_stalled.any() and self._least_added < self._entry.shape[1]:
            self._least_added *= 2  # more features tie than the working set holds
        else:
            self.is_walking &= ~is_stalled

    def _n_missing(self) -> np.ndarray:
        return self._n_wanted - np.isfinite(self._entry).sum(axis=1)

    def _walk_leg(self) -> _Leg:
        backend = self._backend
        xp = backend.xp
        relevance = self._similarity.relevance
        members = self._working_sets()
        start = take_columns(xp, self._weights, members)
        walked = backend.walk_lasso(
            self._similarity.block(members),
            take_columns(xp, relevance - self._barrier, members),
            start,
            backend.to_device(self._penalties * self.is_walking),
            min(BREAKPOINTS_PER_LEG, 2 * int(self._n_missing()[self.is_walking].max())),
        )
        penalties = np.column_stack([self._penalties, backend.to_host(walked.penalties)])
        weights = xp.concatenate([start[:, None], walked.weights], axis=1)

        slacks = self._cache.times_sparse(members, weights)
        slacks -= relevance[:, None]
        slacks += backend.to_device(penalties)[:, :, None]
        excused = self._barrier.copy()
        put_columns(xp, excused[:, None], members, np.inf)
        return _Leg(members, penalties, weights, slacks, excused)

    def _working_sets(self) -> Array:
        backend = self._backend
        marks = backend.working_sets(
            (self._slacks + self._barrier)[:, None],
            self._weights[:, None],
            backend.to_device(self.is_walking[:, None]),
            self._least_added,
        )
        members = backend.marked_first(marks[:, 0] | (self._weights > 0))
        n_bytes = 8 * _COPIES_OF_BLOCK * members.size * members.shape[1]
        if n_bytes > backend.BATCH_BYTES:
            memory.require(
                n_bytes,
                backend.free_bytes(),
                f"A working set of {members.shape[1]:,} features",
                "A smaller ",
                Option("n_features_to_select"),
                " stops the path sooner.",
            )
        return members

    def _move(self, leg: _Leg, last: np.ndarray) -> Array:
        """Go toward each fold's point `last`, as far as no slack turns negative.

        Returns the members' weights there.
        """
        backend = self._backend
        xp = backend.xp
        n_folds, n_points = leg.penalties.shape
        after = n_points * np.arange(n_folds) + last
        ends = backend.to_device(np.stack([after - (last > 0), after]))

        def at_both_ends(values: Array) -> Array:
            return values.reshape(n_folds * n_points, -1).take(ends, axis=0)

        slacks = at_both_ends(leg.slacks)
        is_missed = slacks[1] + leg.excused < -TIE
        room = xp.where(is_missed, xp.maximum(slacks[0], 0.0), 1.0)
        share = (room / (room - is_missed * slacks[1])).min(axis=1, keepdims=True)

        def part_way(both: Array) -> Array:
            return (1 - share) * both[0] + share * both[1]

        weights = part_way(at_both_ends(leg.weights))
        put_columns(xp, self._weights[:, None], leg.members, weights[:, None])
        penalties = part_way(at_both_ends(backend.to_device(leg.penalties)))
        self._penalties = backend.to_host(penalties)[:, 0]
        self._slacks = part_way(slacks)
        return weights

    def _by_gradient(self) -> np.ndarray:
        """Return all the features by ascending gradient: (folds, features).

        At the end of a path that fits y, every gradient is 0 but for rounding. Ties keep the order
        that they had at the last clear breakpoint, and then go by relevance.
        """
        backend = self._backend
        xp = backend.xp
        is_at_end = backend.to_device(self._penalties[:, None] <= _CLEAR_PENALTY)
        slacks = xp.where(is_at_end & (self._slacks < _CLEAR_PENALTY), 0.0, self._slacks)
        earlier = descending_by_two(xp, -self._clear_slacks, self._similarity.relevance, TIE)
        places = descending(xp, -take_columns(xp, slacks, earlier), TIE)
        return backend.to_host(take_columns(xp, earlier, places))

    def result(self) -> Entered:
        backend = self._backend
        similarity = self._similarity
        n_features = self._entry.shape[1]
        by_gradient = self._by_gradient()
        turn = self._entry * n_features + np.arange(n_features)
        last_turn = (self._n_breakpoints.max() + 1) * n_features
        tier = np.where(takes_part(similarity), 0, np.where(similarity.varies, 1, 2))
        turn = np.minimum(turn, last_turn + tier)
        by_turn = np.argsort(take_columns(np, turn, by_gradient), axis=1, kind="stable")

        total = self._weights.sum(axis=1, keepdims=True)
        return Entered(
            thetas=1 / (1 + backend.to_host(total)[:, 0]),
            weights=self._weights / backend.xp.where(total > 0, total, 1.0),
            order=take_columns(np, by_gradient, by_turn).astype(np.int32),
            n_breakpoints=self._n_breakpoints,
        )
