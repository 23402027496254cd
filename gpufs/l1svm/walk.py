"""Walking the exact path of every group, by the parametric simplex method on working sets.

Pricing is the cost of a pivot, so a *segment* of some dozens of pivots sees only the features that
are nearest to entering. Its duals are then checked against the others. If one of those has passed
its limit, the segment is kept up to there, and the next one has that feature in it.

A feature can pass its limit and come back within a segment, so checking the end is not enough, and
a product for each pivot would cost more than the walk. So only a few of the duals, the *anchors*,
are multiplied with every feature. The others lie within a small radius of the chords between the
anchors, which by Cauchy and Schwarz clears all but a few *suspects*. Only those are multiplied with
every dual. The anchors' products only screen, so they may be in float32, whose error is added to
that radius.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gpufs._utils import counters, threads
from gpufs._utils.arrays import chunks
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.backends.interface import Array, Backend
from gpufs.backends.parametric import Outcome, PathProblems, PathSegment
from gpufs.l1svm.history import PivotHistory
from gpufs.l1svm.programs import Programs

# Given the history so far, it returns the C that each group must reach, in the solvers' units.
Goal: TypeAlias = Callable[[PivotHistory], np.ndarray]

_CACHED_VALUES = 150_000
_LEAST_ADDED = 320  # features in a working set, beyond those that have weight
_LEAST_PIVOTS = 80  # in a segment
_MOST_PIVOTS = 2048
_MOST_WORK = 1e9  # multiplications in one path's segment, so that Ctrl-C does not wait long
_PIVOTS_PER_COORDINATE = 1000  # far more than any path takes; it only guards against a cycle

_PERTURBATION = 1e-8  # of the targets, which are ±1
_LEAST_RATE = 1e-11  # of a slope, relative to the root of the summed squares of the row weights

# The fewest chords that stay close enough are used, or else one for every step. Each count gives a
# multiple of eight anchors, which is how BLAS takes them.
_CHORD_COUNTS = (7, 15, 31)
_CLOSE_ENOUGH = 0.3  # as a change of any ratio; beyond it, too many features would be suspects
_PAST_LIMIT = 1 + 1e-9
_TINY = np.finfo(float).tiny


def walk(
    programs: Programs,
    goal: Goal,
    budget: int,
    *,
    most_pivots: int | None = None,
    is_short: bool = False,
) -> PivotHistory:
    """Walk the paths of `programs` until each has reached its goal or its end.

    Returns their history, which `programs` keeps, so a later walk goes on from there. `is_short`
    says that the goal may be met long before the C that it names, so segments stay short.
    """
    if not programs.walked:
        programs.walked.append(_start(programs))
    (history,) = programs.walked
    n_samples, n_features = programs.design.data.n_samples, programs.design.data.n_features
    guard = _PIVOTS_PER_COORDINATE * (n_samples + min(n_samples, n_features))
    n_misses = np.zeros(len(history.C), np.int64)  # segments in a row that got no further
    with counters.counter("pivot") as counter:
        while True:
            threads.stop_if_cancelled()
            stops = goal(history)
            history.has_stalled |= history.n_pivots > guard
            pivots_left = (most_pivots or np.inf) - history.n_pivots
            is_done = (
                history.has_ended | history.has_stalled | (stops <= history.C) | (pivots_left <= 0)
            )
            (groups,) = np.nonzero(~is_done)
            if len(groups) == 0:
                return history

            n_free = int(np.count_nonzero(history.sides[groups, : 1 + n_features], axis=1).max())
            width, n_pivots = _size_of_segment(
                n_samples, n_features, n_free, n_misses[groups].max()
            )
            if is_short:
                n_pivots = min(n_pivots, _LEAST_PIVOTS + history.n_pivots[groups].min() // 2)
            n_pivots = int(min(n_pivots, pivots_left[groups].min()))
            per_group = 8 * (3 * width * n_samples + min(width, n_samples) ** 2 + 4 * n_features)
            if width < n_features:  # its duals are kept, and checked
                per_group += 40 * n_pivots * n_samples
            before = history.n_pivots.sum()
            for part in chunks(len(groups), per_group, budget):
                some = groups[part]
                missed = _walk_segment(programs, history, some, stops[some], width, n_pivots)
                n_misses[some] = np.where(missed, n_misses[some] + 1, 0)
            counter.update(history.n_pivots.sum() - before)


def _start(programs: Programs) -> PivotHistory:
    """Start from w = 0 and the best lone intercept, which is a weighted quantile of the targets."""
    backend = programs.design.backend
    signs, lower, upper = map(backend.to_host, (programs.signs, programs.lower, programs.upper))
    n_groups, n_samples = signs.shape
    sides = np.zeros((n_groups, 1 + programs.design.data.n_features + n_samples), np.int8)
    sample_sides = sides[:, -n_samples:]
    sample_sides[:] = signs
    dual_rates = np.where(signs > 0, upper, lower)
    if programs.has_intercept:
        sides[:, 0] = 1
        for group, weights in enumerate(upper - lower):
            (rows,) = np.nonzero(weights)
            rows = rows[np.argsort((signs[group] + _perturbation(n_samples))[rows])]
            passed = np.cumsum(weights[rows])
            place = min(np.searchsorted(passed, upper[group].sum()), len(rows) - 1)
            sample_sides[group, rows] = np.sign(np.arange(len(rows)) - place)
        # The features that enter first are those that tell the two sides' means apart.
        above, below = np.maximum(dual_rates, 0), np.maximum(-dual_rates, 0)
        dual_rates = above * below.sum(axis=1)[:, None] - below * above.sum(axis=1)[:, None]
    return PivotHistory(sides, priority=_ratios_of(programs, backend.to_device(dual_rates)))


def _size_of_segment(
    n_samples: int, n_features: int, n_free: int, n_misses: int
) -> tuple[int, int]:
    """Return how many features the next segment sees, and the most pivots that it may make."""
    width = n_free + (max(_LEAST_ADDED, 2 * n_free) << int(n_misses))
    # All of them need no check, which pays if they are not many more, or all fit in the cache.
    if 2 * width >= n_features or n_samples * n_features <= _CACHED_VALUES:
        width, n_pivots = n_features, _MOST_PIVOTS
    else:
        n_pivots = max(_LEAST_PIVOTS, n_free, n_samples // 8)
    work = (n_free + _LEAST_PIVOTS) * (n_samples + width)
    return width, max(1, min(n_pivots, int(_MOST_WORK / work)))


def _walk_segment(
    all_programs: Programs,
    history: PivotHistory,
    groups: np.ndarray,
    stops: np.ndarray,
    width: int,
    n_pivots: int,
) -> np.ndarray:
    """Walk one segment of each of `groups`, on `width` features, and add it to the history.

    Returns a mask of the groups that got no further.
    """
    backend, xp = all_programs.design.backend, all_programs.xp
    to_device = backend.to_device
    n_samples, n_features = all_programs.signs.shape[1], history.entry.shape[1]
    programs = all_programs.take(to_device(groups))
    is_free = to_device(history.sides[groups, 1:-n_samples] != 0)
    features = _working_sets(backend, is_free, history.priority[to_device(groups)], width)

    coordinates = np.zeros((len(groups), 1 + width + n_samples), np.intp)  # as in history
    coordinates[:, 1:-n_samples] = 1 + to_host(features)
    coordinates[:, -n_samples:] = 1 + n_features + np.arange(n_samples)
    sides = history.sides[groups[:, None], coordinates].astype(np.int32)
    n_free = np.count_nonzero(sides[:, :-n_samples], axis=1).max()
    segment = PathSegment.start(
        xp,
        sides=to_device(sides[:, None]),
        C=to_device(history.C[groups, None]),
        stop=to_device(stops[:, None]),
        width=1 + width,
        most_free=int(min(n_free + n_pivots, 1 + width, n_samples)),
        n_pivots=n_pivots,
        keep_duals=width < n_features,
    )
    problems = path_problems(programs, features)
    backend.walk(problems, segment)
    outcomes, counts = to_host(segment.outcome)[:, 0], to_host(segment.n_pivots)[:, 0]
    if width < n_features:
        history.priority[to_device(groups)] = _check_segment(
            programs, features, problems, segment, outcomes, counts
        )
    _record(history, groups, coordinates, segment, outcomes, counts)
    return (outcomes == Outcome.PAUSED) & (counts == 0)


def _working_sets(backend: Backend, is_free: Array, priority: Array, width: int) -> Array:
    """List each group's free features and those of greatest priority, ascending: (groups, width).

    Ties go by index, on every back end.
    """
    xp = backend.xp
    lateness = xp.where(is_free, -np.inf, xp.fmin(-priority, 0.0))[:, None]  # NaN comes last
    wanted = xp.ones(lateness.shape[:2], bool)
    marks = backend.working_sets(lateness, xp.zeros(lateness.shape), wanted, width)
    return backend.marked_first(marks[:, 0])


def path_problems(programs: Programs, features: Array) -> PathProblems:
    """Restrict each group to the intercept and its row of `features`."""
    xp = programs.xp
    working = programs.restrict(features)
    weights = programs.upper - programs.lower
    perturbed = programs.signs + programs.design.backend.to_device(_perturbation(weights.shape[1]))
    return PathProblems(
        columns=working.columns,
        rows=xp.ascontiguousarray(working.columns.mT),
        low=xp.concatenate([-working.cost, programs.lower], axis=1),
        high=xp.concatenate([working.cost, programs.upper], axis=1),
        targets=xp.stack([perturbed, programs.signs], axis=1),
        least_rate=_LEAST_RATE * xp.sqrt((weights * weights).sum(axis=1)),
    )


@lru_cache(maxsize=1)
def _perturbation(n_samples: int) -> np.ndarray:
    """Return the seeded noise that is added to the targets. Do not write to it."""
    return _PERTURBATION * np.random.default_rng(0).uniform(-1, 1, n_samples)


def _check_segment(
    programs: Programs,
    features: Array,
    problems: PathProblems,
    segment: PathSegment,
    outcomes: np.ndarray,
    counts: np.ndarray,
) -> Array:
    """Cut `outcomes` and `counts` back to the pivots that hold for all the features.

    Returns each feature's priority for the next working set: (groups, features).
    """
    backend, xp = programs.design.backend, programs.xp
    _, _, n_duals, n_samples = segment.duals.shape
    n_duals = min(n_duals, counts.max() + 2)  # the rest repeat the last
    pricing = price_segment(programs, features, segment.duals[:, 0, :n_duals])
    is_cut = pricing.n_feasible < n_duals
    counts[:] = np.clip(pricing.n_feasible - 1, 0, counts)
    outcomes[is_cut] = Outcome.PAUSED
    priority = xp.where(backend.to_device(is_cut)[:, None], pricing.peak, pricing.last)

    has_ended = outcomes == Outcome.ENDED
    if has_ended.any():  # but another feature may be on its way to its limit
        speeds = _ratios_of(programs, segment.vertex[:, 0, 2, -n_samples:])
        speeds[xp.arange(len(features))[:, None], features] = 0
        fastest = speeds.max(axis=1)
        goes_on = has_ended & backend.to_host(fastest > problems.least_rate)
        priority += speeds / xp.where(backend.to_device(goes_on), fastest, np.inf)[:, None]
        outcomes[goes_on] = Outcome.PAUSED
    return priority


def _record(
    history: PivotHistory,
    groups: np.ndarray,
    coordinates: np.ndarray,
    segment: PathSegment,
    outcomes: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add each group's first `counts` pivots of a segment to the history."""
    results = (segment.C, segment.moves, segment.trace, segment.entries)
    Cs, moves, traces, entries = (to_host(array)[:, 0] for array in results)
    features = coordinates[:, 1 : entries.shape[2]] - 1
    for k, group in enumerate(groups):
        its_moves = moves[k, : counts[k]].astype(np.intp)
        its_moves[:, ::2] = coordinates[k, its_moves[:, ::2]]
        history.add_pivots(group, its_moves, traces[k, : counts[k]].copy())
        if outcomes[k] == Outcome.STOPPED:
            history.C[group] = Cs[k]
        elif counts[k]:
            history.C[group] = traces[k, counts[k] - 1, 0]
        history.has_ended[group] = outcomes[k] == Outcome.ENDED
        history.has_stalled[group] = outcomes[k] == Outcome.STALLED
        history.add_entries(group, features[k], *entries[k, :, 1:])


@dataclass(frozen=True)
class _Pricing:
    """What checking a segment found. A *ratio* is |aⱼᵀu| / costⱼ, at most 1 if u is feasible."""

    n_feasible: np.ndarray  # (groups,), on the host: how many of the leading duals are feasible
    last: Array  # (groups, features): the ratio at the last dual
    peak: Array  # the greatest ratio that was seen


def price_segment(programs: Programs, features: Array, duals: Array) -> _Pricing:
    """Check a segment's `duals` (groups, steps, samples) against the features that it left out.

    They are known to be feasible for its own `features` (groups, k).
    """
    xp, design = programs.xp, programs.design
    to_device = design.backend.to_device
    n_groups, n_steps, n_samples = duals.shape
    cost = design.cost[programs.folds]
    n_chords, reach = _fewest_chords(programs, duals)

    # Scaled to a length of at most one, duals cannot overflow in float32.
    lengths = xp.sqrt((duals * duals).sum(axis=2).max(axis=1, keepdims=True)) + _TINY

    last, peak = xp.empty(cost.shape), xp.empty(cost.shape)
    for count in np.unique(n_chords):
        some = to_device(np.flatnonzero(n_chords == count))
        anchors = duals[some[:, None], to_device(_anchors(n_steps, count))] / lengths[some, None]
        anchors = anchors.astype(design.data.screening_dtype)
        folds = programs.folds[some]
        for part, sizes in design.sizes_of_correlations(folds, anchors, programs.has_intercept):
            last[some, part] = sizes[:, -1]
            peak[some, part] = sizes.max(axis=1)
    to_ratio = design.stretch[programs.folds] / cost
    scale = lengths * to_ratio
    last *= scale
    peak *= scale

    groups = xp.arange(n_groups)[:, None]
    doubt = to_device(reach[:, None]) + lengths * design.screening_error(programs.folds)
    is_suspect = peak + doubt / cost > _PAST_LIMIT
    is_suspect[groups, features] = False
    suspects = design.backend.marked_first(is_suspect)
    worst = xp.zeros((n_groups, n_steps))
    per_suspect = 8 * n_groups * (n_samples + n_steps)
    for part in chunks(suspects.shape[1], per_suspect, design.backend.TILE_BYTES):
        at = groups, suspects[:, part]
        ratios = design.sizes_of_some(programs.folds, at[1], duals, programs.has_intercept)
        ratios *= (is_suspect[at] * to_ratio[at])[:, :, None]
        worst = xp.maximum(worst, ratios.max(axis=1))
        peak[at] = xp.maximum(peak[at], ratios.max(axis=2))
    is_feasible = design.backend.to_host(worst) <= _PAST_LIMIT
    return _Pricing(np.logical_and.accumulate(is_feasible, axis=1).sum(axis=1), last, peak)


def _fewest_chords(programs: Programs, duals: Array) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's number of chords, and how far any aⱼᵀu can stray from them."""
    backend = programs.design.backend
    n_groups, n_steps, _ = duals.shape
    n_chords, reach = np.full(n_groups, n_steps), np.zeros(n_groups)
    for count in _CHORD_COUNTS:
        (groups,) = np.nonzero(n_chords == n_steps)
        if len(groups) == 0 or count >= n_steps - 1:
            break
        anchors = _anchors(n_steps, count)
        chord = np.maximum(np.searchsorted(anchors, np.arange(n_steps)), 1)
        some = backend.to_device(groups)
        points = duals[some]
        starts, ends = (points[:, backend.to_device(anchors[k])] for k in (chord - 1, chord))
        radius = _greatest_distance(programs.xp, points, starts, ends)
        its_reach = backend.to_host(radius * programs.design.length[programs.folds[some]])
        is_close = its_reach <= _CLOSE_ENOUGH
        n_chords[groups[is_close]] = count
        reach[groups[is_close]] = its_reach[is_close]
    return n_chords, reach


def _anchors(n_steps: int, n_chords: int) -> np.ndarray:
    """Return the evenly spaced steps at which the chords end, from the first to the last."""
    n_chords = min(n_chords, n_steps - 1)
    return np.arange(n_chords + 1) * (n_steps - 1) // n_chords


def _ratios_of(programs: Programs, dual: Array) -> Array:
    """Return each feature's ratio for one dual of each group: (groups, features)."""
    xp, design = programs.xp, programs.design
    blocks = design.correlations(programs.folds, dual[:, None])
    products = xp.concatenate([products[:, 0] for _, products in blocks], axis=1)
    return xp.abs(products) / design.cost[programs.folds]


def _greatest_distance(xp: Any, points: Array, starts: Array, ends: Array) -> Array:
    """Return the greatest distance of any of a group's points from its chord: (groups,)."""
    along, offsets = ends - starts, points - starts
    squared_lengths = xp.maximum((along * along).sum(axis=2), _TINY)
    shares = xp.clip((offsets * along).sum(axis=2), 0, squared_lengths) / squared_lengths
    offsets -= shares[:, :, None] * along
    return xp.sqrt((offsets * offsets).sum(axis=2).max(axis=1))


def warn_if_stalled(history: PivotHistory) -> None:
    """Warn if rounding stopped any path before its goal."""
    if history.has_stalled.any():
        warn(
            f"Rounding stopped {history.has_stalled.sum()} of {len(history.C)} exact L1 paths "
            "early, so C_max and the later order of entry are not known. Columns of X may be "
            "nearly dependent, or on very different scales.",
            ConvergenceWarning,
        )
