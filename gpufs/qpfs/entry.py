"""The exact path of a convex QPFS as θ falls from 1, and the order in which features enter it.

With β = a·(1−θ)/θ, it is the path of the non-negative lasso ½βᵀQβ − sᵀβ + λ·Σβ as λ falls from the
greatest s to 0. A feature's *slack* λ + (Qβ − s)ⱼ is 0 on the support, and never negative.

The path is walked in *segments*, each on a working set of the support and the features that are
likely to enter soon. A segment is right if no other feature's slack turns negative along it.

One pass over X gives every slack at the segment's end, and those at its start are known. In
between, let δ be how far β strays from the chord that joins the ends. Q is positive semidefinite
with at most ones on its diagonal, so no slack strays from its own chord by more than √(δᵀQδ). That
clears most features. The others are *suspects*, whose slacks are computed at every breakpoint.
Slacks are linear between breakpoints, so this proves the segment, or shows exactly where a suspect
should have entered. The next segment starts from there.
"""

from dataclasses import dataclass

import numpy as np

from gpufs._utils import memory
from gpufs._utils.arrays import descending, descending_by_two, put_columns, take_columns
from gpufs._utils.errors import Option
from gpufs._utils.threads import one_blas_thread
from gpufs.backends.interface import LAST_PENALTY, SAME_PENALTY, TIE, Array
from gpufs.backends.numpy import marked_first
from gpufs.similarity.interface import takes_part
from gpufs.similarity.signed import SignedCorrelation

BREAKPOINTS_PER_SEGMENT = 32

_FIRST_BREAKPOINTS = 12  # the first working set goes by relevance alone, and soon misses a feature
_LEAST_ADDED = 128  # a working set adds as many features as its support has, and at least this many
_MOST_SUSPECTS = 4  # of a lengthened segment, for each feature of its working set
_LEAST_RATE = 0.3  # a slack that has not been falling with λ may start to, about so fast
_CLEAR_PENALTY = 1e-5  # near-copies make breakpoints below this λ, whose gradients are rounding
_COPIES_OF_BLOCK = 3  # a working set's block of Q, and the walk's factors
_ROUNDING_OF_Q = 1e-12  # bounds the error of an entry


@dataclass(frozen=True)
class PathEnd:
    """Where each fold's path stopped."""

    thetas: np.ndarray  # (folds,)
    weights: Array  # (folds, features), summing to 1, or all 0 if no feature takes part
    objective: np.ndarray  # (folds,)
    violation: np.ndarray  # (folds,): the certificate, from a gradient that is computed from X
    order: np.ndarray  # (folds, depth)
    n_breakpoints: np.ndarray  # (folds,)


def follow_path(similarity: SignedCorrelation, n_wanted: int | None, depth: int | None) -> PathEnd:
    """Walk to the first breakpoint by which `n_wanted` features have had weight, or to the end.

    Those lead the order. The others follow by ascending gradient, then copies, then constants.
    Only the first `depth` are listed, unless that is None.
    """
    # The products here are small, and BLAS's waiting threads would hold up the back end's own.
    with one_blas_thread:
        path = _LassoPath(similarity, n_wanted)
        while path.is_walking.any():
            path.advance()
        return path.result(depth)


@dataclass(frozen=True)
class _PathPoints:
    """Successive points on each fold's path. A fold that has fewer repeats its last."""

    features: np.ndarray  # (folds, k): all that have weight, and any others that pad
    weights: np.ndarray  # (folds, points, k)
    penalties: np.ndarray  # (folds, points)

    def up_to(self, last: np.ndarray) -> "_PathPoints":
        """Keep the points up to last[f] in each fold f."""
        folds = np.arange(len(last))[:, None]
        points = np.minimum(np.arange(last.max() + 1), last[:, None])
        return _PathPoints(
            self.features, self.weights[folds, points], self.penalties[folds, points]
        )

    def cut_short(self, last: np.ndarray, shares: np.ndarray) -> "_PathPoints":
        """Keep the points up to last[f], but take only shares[f] of the step to that one."""
        kept = self.up_to(last)
        for fold in np.flatnonzero(shares < 1):
            point, share = last[fold], shares[fold]
            for values in (kept.weights[fold], kept.penalties[fold]):
                values[point:] = (1 - share) * values[point - 1] + share * values[point]
        return kept

    def without_unweighted(self) -> "_PathPoints":
        """Drop the features that have weight at no point."""
        places = marked_first(self.weights.max(axis=1) > 0)
        features = take_columns(np, self.features, places)
        return _PathPoints(features, take_columns(np, self.weights, places), self.penalties)

    def n_steps(self) -> np.ndarray:
        """Count each fold's points after its first, without the repeats."""
        return (self.penalties[:, 1:] < self.penalties[:, :-1]).sum(axis=1)


class _LassoPath:
    """The paths of a run of folds, each at the last of its breakpoints that is proved."""

    def __init__(self, similarity: SignedCorrelation, n_wanted: int | None) -> None:
        backend = similarity.backend
        n_folds, n_features = similarity.varies.shape
        self._similarity = similarity
        self._backend = backend
        self._least_added = _LEAST_ADDED
        self._longest_segment = _FIRST_BREAKPOINTS
        self._takes_part = backend.to_device(takes_part(similarity))
        self._barrier = backend.to_device(np.where(takes_part(similarity), 0.0, np.inf))
        self._relevance = similarity.relevance - self._barrier

        greatest = backend.xp.maximum(self._relevance.max(axis=1), 0.0)
        self._penalties = backend.to_host(greatest)
        self._weights = backend.xp.zeros((n_folds, n_features))
        self._total_weights = np.zeros(n_folds)
        self._slacks = greatest[:, None] - similarity.relevance
        self._rates: Array | float = 1.0  # at which the slacks are expected to fall with λ
        self._clear_weights = np.zeros((n_folds, n_features))  # see `_remember_clear_point`

        self._entry = np.full((n_folds, n_features), np.inf)  # the first breakpoint with weight
        self._n_missing = np.full(n_folds, n_features + 1 if n_wanted is None else n_wanted)
        self._n_breakpoints = np.zeros(n_folds, np.int64)
        self.is_walking = self._penalties > 0

    def advance(self) -> None:
        """Move to the end of one more segment, or to where it missed a feature or had enough.

        A lengthened segment with too many suspects is dropped, and nothing moves.
        """
        members = self._working_sets()
        Q = self._similarity.block(members)
        segment = self._walk(members, Q)
        margins = self._margins(segment, Q)
        segment = segment.without_unweighted()
        slacks = self._slacks_at_end(segment, self.is_walking, otherwise=self._slacks)
        is_suspect = self._suspects(members, margins, slacks)
        suspects = self._backend.marked_first(is_suspect)
        last = segment.n_steps()
        if last.max() > BREAKPOINTS_PER_SEGMENT and suspects.shape[1] > _MOST_SUSPECTS * Q.shape[1]:
            self._longest_segment = (
                BREAKPOINTS_PER_SEGMENT  # walking again costs less than checking them
            )
            return

        self._expect_rates(segment, slacks)
        n_proved, shares = self._check_suspects(segment, is_suspect, suspects)
        has_missed = n_proved < last
        if has_missed.any():
            last = np.minimum(last, n_proved + 1)
            segment = segment.cut_short(last, shares)
            slacks = self._slacks_at_end(segment, has_missed, otherwise=slacks)

        self._remember_clear_point(segment, last)
        self._record_entries(segment, last)
        self._move_to_end(segment, slacks)
        self._stop_finished_folds(start=segment.penalties[:, 0])
        self._plan_next_segment(segment, had_suspects=suspects.shape[1] > 0)

    def _plan_next_segment(self, segment: _PathPoints, had_suspects: bool) -> None:
        """Set the most breakpoints of the next segment.

        A longer one saves passes over X but has more suspects, so it only follows one that had
        none. It may then take in half of the features that the next working set adds.
        """
        self._longest_segment = BREAKPOINTS_PER_SEGMENT
        if not had_suspects:
            n_added = max(segment.features.shape[1], self._least_added)
            self._longest_segment = max(n_added // 2, BREAKPOINTS_PER_SEGMENT)

    def _working_sets(self) -> Array:
        """Choose the support, and the features whose slacks are expected to reach 0 first."""
        backend = self._backend
        marks = backend.working_sets(
            (self._slacks / self._rates + self._barrier)[:, None],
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

    def _walk(self, members: Array, Q: Array) -> _PathPoints:
        """Return a segment's start and breakpoints, up to the first that has enough features."""
        backend = self._backend
        start = take_columns(backend.xp, self._weights, members)
        walked = backend.walk_lasso(
            Q,
            take_columns(backend.xp, self._relevance, members),
            start,
            backend.to_device(self._penalties * self.is_walking),
            min(self._longest_segment, 2 * int(self._n_missing[self.is_walking].max())),
        )
        segment = _PathPoints(
            features=backend.to_host(members),
            weights=backend.to_host(backend.xp.concatenate([start[:, None], walked.weights], 1)),
            penalties=np.column_stack([self._penalties, backend.to_host(walked.penalties)]),
        )
        is_new = np.isinf(take_columns(np, self._entry, segment.features))
        has_entered = np.logical_or.accumulate(segment.weights > TIE, axis=1) & is_new[:, None]
        first_with_enough = (has_entered.sum(axis=2) < self._n_missing[:, None]).sum(axis=1)
        return segment.up_to(np.minimum(segment.n_steps(), first_with_enough) * self.is_walking)

    def _margins(self, segment: _PathPoints, Q: Array) -> np.ndarray:
        """Return the slacks at a segment's start and end (folds, 2) that clear a feature.

        They are ρ·λ, where no slack strays from its chord by more than ρ·λ at any breakpoint. A
        chord that is above ρ·λ at both ends is so throughout.
        """
        backend = self._backend
        fall = segment.penalties[:, :1] - segment.penalties
        along = fall / np.where(fall[:, -1:] > 0, fall[:, -1:], 1.0)
        chord = np.stack([1 - along, along], axis=2) @ segment.weights[:, [0, -1]]
        strays = segment.weights - chord
        on_device = backend.to_device(strays)
        images = backend.matmul(on_device, Q)
        squares = backend.to_host(backend.xp.einsum("ftm,ftm->ft", images, on_device))
        squares += _ROUNDING_OF_Q * Q.shape[1] * np.vecdot(strays, strays)  # so none is too small
        # λ is 0 only at the end of a chord, where nothing strays.
        ratios = np.sqrt(np.abs(squares)) / np.maximum(segment.penalties, LAST_PENALTY)
        return ratios.max(axis=1, keepdims=True) * segment.penalties[:, [0, -1]]

    def _slacks_at_end(
        self, segment: _PathPoints, is_wanted: np.ndarray, otherwise: Array
    ) -> Array:
        """Compute every slack at a segment's end, in the folds that want it: (folds, features)."""
        backend = self._backend
        weights = segment.weights[:, -1:] * is_wanted[:, None, None]  # zeros are cheaper
        slacks = self._times_Q(segment.features, weights)[:, 0]
        slacks -= self._similarity.relevance
        slacks += backend.to_device(segment.penalties[:, -1:])
        if is_wanted.all():
            return slacks
        return backend.xp.where(backend.to_device(is_wanted[:, None]), slacks, otherwise)

    def _times_Q(
        self, features: np.ndarray, weights: np.ndarray, columns: Array | None = None
    ) -> Array:
        """Call `SignedCorrelation.times` with features and weights that are on the host."""
        backend = self._backend
        if features.shape[1] == 0:  # no fold has left the start of its path
            n_columns = (self._slacks if columns is None else columns).shape[1]
            return backend.xp.zeros((*weights.shape[:2], n_columns))
        return self._similarity.times(
            backend.to_device(features), backend.to_device(weights), columns
        )

    def _expect_rates(self, segment: _PathPoints, end_slacks: Array) -> None:
        """Predict how fast each slack falls with λ, from how it fell along a segment."""
        backend = self._backend
        fall = np.maximum(segment.penalties[:, :1] - segment.penalties[:, -1:], LAST_PENALTY)
        rates = (self._slacks - end_slacks) / backend.to_device(fall)
        self._rates = backend.xp.maximum(rates, 0.0) + _LEAST_RATE

    def _suspects(self, members: Array, margins: np.ndarray, end_slacks: Array) -> Array:
        """Mark the features outside the working sets whose slacks are below the `margins`."""
        backend = self._backend
        least = backend.to_device(margins - TIE)
        is_suspect = (self._slacks < least[:, :1]) | (end_slacks < least[:, 1:])
        is_suspect &= self._takes_part
        put_columns(backend.xp, is_suspect[:, None], members, False)
        return is_suspect

    def _check_suspects(
        self, segment: _PathPoints, is_suspect: Array, suspects: Array
    ) -> tuple[np.ndarray, np.ndarray]:
        """Count each fold's steps before one in which a suspect's slack turns negative.

        Also returns the share of that step which is taken by then, or 1 if there is none.
        `suspects` (folds, k) lists those that `is_suspect` marks, and any others that pad.
        """
        backend = self._backend
        xp = backend.xp
        n_folds, n_points = segment.penalties.shape
        if suspects.shape[1] == 0:
            return np.full(n_folds, n_points - 1), np.ones(n_folds)
        relevance = take_columns(xp, xp.where(is_suspect, self._relevance, -np.inf), suspects)
        suspects = xp.where(relevance > -np.inf, suspects, 0)  # repeats cost a back end less
        gradients = self._times_Q(segment.features, segment.weights, suspects)
        gradients -= relevance[:, None]
        least_slacks = backend.to_host(gradients.min(axis=2)) + segment.penalties
        n_proved = np.logical_and.accumulate(least_slacks[:, 1:] >= -TIE, axis=1).sum(axis=1)
        shares = np.ones(n_folds)
        failed = np.flatnonzero(n_proved < n_points - 1)
        if len(failed) == 0:
            return n_proved, shares

        steps = (n_points * failed + n_proved[failed])[:, None] + np.arange(2)
        ends = gradients.reshape(n_folds * n_points, -1).take(backend.to_device(steps), axis=0)
        slacks = backend.to_host(ends) + segment.penalties.ravel()[steps][:, :, None]
        for fold, (before, after) in zip(failed, slacks, strict=True):
            is_missed = after < -TIE
            room = np.maximum(before[is_missed], 0.0)
            shares[fold] = np.min(room / (room - after[is_missed]))
        return n_proved, shares

    def _remember_clear_point(self, segment: _PathPoints, last: np.ndarray) -> None:
        """Keep the weights of each fold's last point before `last` whose λ is clearly above 0."""
        n_clear = np.minimum((segment.penalties > _CLEAR_PENALTY).sum(axis=1), last)
        for fold in np.flatnonzero(n_clear):
            point = n_clear[fold] - 1
            self._clear_weights[fold] = 0.0
            self._clear_weights[fold, segment.features[fold]] = segment.weights[fold, point]

    def _record_entries(self, segment: _PathPoints, last: np.ndarray) -> None:
        """Note the first breakpoint at which each feature of a proved segment has weight."""
        has_weight = segment.weights > TIE
        is_new = has_weight.any(axis=1) & np.isinf(take_columns(np, self._entry, segment.features))
        folds, places = np.nonzero(is_new)
        first = has_weight.argmax(axis=1) + self._n_breakpoints[:, None]
        self._entry[folds, segment.features[folds, places]] = first[folds, places]
        self._n_missing -= is_new.sum(axis=1)
        self._n_breakpoints += last

    def _move_to_end(self, segment: _PathPoints, slacks: Array) -> None:
        backend = self._backend
        features, end = (
            backend.to_device(segment.features),
            backend.to_device(segment.weights[:, -1:]),
        )
        self._weights.fill(0.0)
        put_columns(backend.xp, self._weights[:, None], features, end)
        self._total_weights = segment.weights[:, -1].sum(axis=1)
        self._penalties = segment.penalties[:, -1]
        self._slacks = slacks

    def _stop_finished_folds(self, start: np.ndarray) -> None:
        """Stop the folds that have enough, are at the end, or cannot move from the λ `start`."""
        self.is_walking &= (self._penalties >= LAST_PENALTY) & (self._n_missing > 0)
        is_stalled = self.is_walking & (self._penalties > start - SAME_PENALTY)
        if is_stalled.any() and self._least_added < self._entry.shape[1]:
            self._least_added *= 2  # more features tie than the working set holds
        else:
            self.is_walking &= ~is_stalled

    def _by_gradient(self, folds: np.ndarray) -> np.ndarray:
        """Return all the features of some `folds` by ascending gradient: (folds, features).

        At the end of a path that fits y, every gradient is 0 but for rounding. Ties keep the order
        that they had at the last clear breakpoint, and then go by relevance.
        """
        backend = self._backend
        xp = backend.xp
        support = marked_first(self._clear_weights > 0)
        weights = take_columns(np, self._clear_weights, support)
        clear_products = self._times_Q(support, weights[:, None])[:, 0]
        relevance, clear_products, slacks = (
            of_all.take(backend.to_device(folds), axis=0)
            for of_all in (self._similarity.relevance, clear_products, self._slacks)
        )
        is_at_end = backend.to_device(self._penalties[folds, None] <= _CLEAR_PENALTY)
        slacks = xp.where(is_at_end & (slacks < _CLEAR_PENALTY), 0.0, slacks)
        earlier = descending_by_two(xp, relevance - clear_products, relevance, TIE)
        places = descending(xp, -take_columns(xp, slacks, earlier), TIE)
        return backend.to_host(take_columns(xp, earlier, places))

    def _whole_orders(self, folds: np.ndarray) -> np.ndarray:
        """Return the features of some `folds` by entry, and then by gradient within each tier."""
        similarity = self._similarity
        n_features = self._entry.shape[1]
        by_gradient = self._by_gradient(folds)
        turn = self._entry[folds] * n_features + np.arange(n_features)
        last_turn = (self._n_breakpoints.max() + 1) * n_features
        tier = np.where(takes_part(similarity), 0, np.where(similarity.varies, 1, 2))
        turn = np.minimum(turn, last_turn + tier[folds])
        by_turn = np.argsort(take_columns(np, turn, by_gradient), axis=1, kind="stable")
        return take_columns(np, by_gradient, by_turn)

    def _order(self, depth: int | None) -> np.ndarray:
        """Return the first `depth` features of each fold's order.

        Gradients are computed only for the folds in which too few entered, or some entered
        together.
        """
        n_folds, n_listed = self._entry[:, :depth].shape
        orders = np.empty((n_folds, n_listed), np.int32)
        unordered = []
        for fold, entry in enumerate(self._entry):
            entered = np.flatnonzero(np.isfinite(entry))
            if len(entered) < n_listed or len(np.unique(entry[entered])) < len(entered):
                unordered.append(fold)
            else:
                orders[fold] = entered[np.argsort(entry[entered])[:depth]]
        if unordered:
            orders[unordered] = self._whole_orders(np.array(unordered))[:, :depth]
        return orders

    def result(self, depth: int | None) -> PathEnd:
        """Return where the paths stopped, with β turned into θ and certified weights."""
        backend = self._backend
        relevance = self._similarity.relevance
        total = self._total_weights[:, None]
        thetas = 1 / (1 + total)
        divisor = backend.to_device(np.where(total > 0, total, 1.0))
        weights = self._weights / divisor
        Qa = (self._slacks + relevance - backend.to_device(self._penalties[:, None])) / divisor
        certified = backend.certify(
            Qa[:, None], weights[:, None], relevance, self._barrier, backend.to_device(thetas)
        )
        objective, violation = backend.to_host(backend.xp.stack(certified))[:, :, 0]
        return PathEnd(
            thetas=thetas[:, 0],
            weights=weights,
            objective=objective,
            violation=violation,
            order=self._order(depth),
            n_breakpoints=self._n_breakpoints,
        )
