"""Walking the exact path of every group, by the parametric simplex method on working sets.

Pricing is the cost of a pivot, so a *leg* of some dozens of pivots sees only the features that are
nearest to entering. Its duals are then checked against the others. If one of those has passed its
limit, the leg is kept up to there, and the next one has that feature in it.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from gpufs._utils import counters, threads
from gpufs._utils.arrays import chunks
from gpufs.l1svm.leg import perturbation, walk_leg
from gpufs.l1svm.pricing import ratios_of
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.trail import Trail

# Given the trail so far, it returns the C that each group must reach, in the solvers' units.
Goal: TypeAlias = Callable[[Trail], np.ndarray]

_CACHED_VALUES = 150_000
_LEAST_ADDED = 320  # features in a working set, beyond those that have weight
_LEAST_PIVOTS = 80  # in a leg
_MOST_PIVOTS = 2048
_MOST_WORK = 1e9  # multiplications in one path's leg, so that Ctrl-C does not wait long
_PIVOTS_PER_COORDINATE = 1000  # far more than any path takes; it only guards against a cycle


def walk(
    programs: Programs,
    goal: Goal,
    budget: int,
    *,
    most_pivots: int | None = None,
    is_short: bool = False,
) -> Trail:
    """Extend the trail of `programs` until each group has reached its goal or its end.

    `is_short` says that the goal may be met long before the C that it names, so legs stay short.
    """
    if not programs.walked:
        programs.walked.append(_start(programs))
    (trail,) = programs.walked
    n_samples, n_features = programs.design.data.n_samples, programs.design.data.n_features
    guard = _PIVOTS_PER_COORDINATE * (n_samples + min(n_samples, n_features))
    n_misses = np.zeros(len(trail.C), np.int64)  # in a row
    with counters.counter("pivot") as counter:
        while True:
            threads.stop_if_cancelled()
            stops = goal(trail)
            trail.has_stalled |= trail.n_pivots > guard
            pivots_left = (most_pivots or np.inf) - trail.n_pivots
            is_done = trail.has_ended | trail.has_stalled | (stops <= trail.C) | (pivots_left <= 0)
            (groups,) = np.nonzero(~is_done)
            if len(groups) == 0:
                return trail

            n_free = int(np.count_nonzero(trail.sides[groups, : 1 + n_features], axis=1).max())
            width, n_pivots = _size_of_leg(n_samples, n_features, n_free, n_misses[groups].max())
            if is_short:
                n_pivots = min(n_pivots, _LEAST_PIVOTS + trail.n_pivots[groups].min() // 2)
            n_pivots = int(min(n_pivots, pivots_left[groups].min()))
            per_group = 8 * (3 * width * n_samples + min(width, n_samples) ** 2 + 4 * n_features)
            if width < n_features:  # its duals are kept, and checked
                per_group += 40 * n_pivots * n_samples
            before = trail.n_pivots.sum()
            for part in chunks(len(groups), per_group, budget):
                some = groups[part]
                missed = walk_leg(programs, trail, some, stops[some], width, n_pivots)
                n_misses[some] = np.where(missed, n_misses[some] + 1, 0)
            counter.update(trail.n_pivots.sum() - before)


def _start(programs: Programs) -> Trail:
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
            rows = rows[np.argsort((signs[group] + perturbation(n_samples))[rows])]
            passed = np.cumsum(weights[rows])
            place = min(np.searchsorted(passed, upper[group].sum()), len(rows) - 1)
            sample_sides[group, rows] = np.sign(np.arange(len(rows)) - place)
        # The features that enter first are those that tell the two sides' means apart.
        above, below = np.maximum(dual_rates, 0), np.maximum(-dual_rates, 0)
        dual_rates = above * below.sum(axis=1)[:, None] - below * above.sum(axis=1)[:, None]
    return Trail(sides, priority=ratios_of(programs, backend.to_device(dual_rates)))


def _size_of_leg(n_samples: int, n_features: int, n_free: int, n_misses: int) -> tuple[int, int]:
    """Return the number of features in a leg, and the most pivots."""
    width = n_free + (max(_LEAST_ADDED, 2 * n_free) << int(n_misses))
    # All of them need no check, which pays if they are not many more, or all fit in the cache.
    if 2 * width >= n_features or n_samples * n_features <= _CACHED_VALUES:
        width, n_pivots = n_features, _MOST_PIVOTS
    else:
        n_pivots = max(_LEAST_PIVOTS, n_free, n_samples // 8)
    work = (n_free + _LEAST_PIVOTS) * (n_samples + width)
    return width, max(1, min(n_pivots, int(_MOST_WORK / work)))
