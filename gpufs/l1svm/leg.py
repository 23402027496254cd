"""One leg of a walk: choose the working sets, pivot, check the other features, and record it."""

from functools import lru_cache

import numpy as np

from gpufs.backends.host import to_host
from gpufs.backends.interface import Array, Backend
from gpufs.backends.parametric import Outcome, PathProblems, PathSegment
from gpufs.l1svm.pricing import price_leg, ratios_of
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.trail import Trail

_PERTURBATION = 1e-8  # of the targets, which are ±1
_LEAST_RATE = 1e-11  # of a slope, relative to the root of the summed squares of the row weights


def walk_leg(
    all_programs: Programs,
    trail: Trail,
    groups: np.ndarray,
    stops: np.ndarray,
    width: int,
    n_pivots: int,
) -> np.ndarray:
    """Extend the trail of `groups`, with `width` features each. Marks those that got no further."""
    backend, xp = all_programs.design.backend, all_programs.xp
    to_device = backend.to_device
    n_samples, n_features = all_programs.signs.shape[1], trail.entry.shape[1]
    programs = all_programs.take(to_device(groups))
    is_free = to_device(trail.sides[groups, 1:-n_samples] != 0)
    features = _working_sets(backend, is_free, trail.priority[to_device(groups)], width)

    coordinates = np.zeros((len(groups), 1 + width + n_samples), np.intp)  # the trail's numbers
    coordinates[:, 1:-n_samples] = 1 + to_host(features)
    coordinates[:, -n_samples:] = 1 + n_features + np.arange(n_samples)
    sides = trail.sides[groups[:, None], coordinates].astype(np.int32)
    n_free = np.count_nonzero(sides[:, :-n_samples], axis=1).max()
    leg = PathSegment.start(
        xp,
        sides=to_device(sides[:, None]),
        C=to_device(trail.C[groups, None]),
        stop=to_device(stops[:, None]),
        width=1 + width,
        most_free=int(min(n_free + n_pivots, 1 + width, n_samples)),
        n_pivots=n_pivots,
        keep_duals=width < n_features,
    )
    problems = path_problems(programs, features)
    backend.walk(problems, leg)
    outcomes, counts = to_host(leg.outcome)[:, 0], to_host(leg.n_pivots)[:, 0]
    if width < n_features:
        trail.priority[to_device(groups)] = _check(
            programs, features, problems, leg, outcomes, counts
        )
    _record(trail, groups, coordinates, leg, outcomes, counts)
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
    perturbed = programs.signs + programs.design.backend.to_device(perturbation(weights.shape[1]))
    return PathProblems(
        columns=working.columns,
        rows=xp.ascontiguousarray(working.columns.mT),
        low=xp.concatenate([-working.cost, programs.lower], axis=1),
        high=xp.concatenate([working.cost, programs.upper], axis=1),
        targets=xp.stack([perturbed, programs.signs], axis=1),
        least_rate=_LEAST_RATE * xp.sqrt((weights * weights).sum(axis=1)),
    )


@lru_cache(maxsize=1)
def perturbation(n_samples: int) -> np.ndarray:
    """Return the seeded noise that is added to the targets. Do not write to it."""
    return _PERTURBATION * np.random.default_rng(0).uniform(-1, 1, n_samples)


def _check(
    programs: Programs,
    features: Array,
    problems: PathProblems,
    leg: PathSegment,
    outcomes: np.ndarray,
    counts: np.ndarray,
) -> Array:
    """Cut `outcomes` and `counts` back to what holds for all features, and return priorities."""
    backend, xp = programs.design.backend, programs.xp
    _, _, n_duals, n_samples = leg.duals.shape
    n_duals = min(n_duals, counts.max() + 2)  # the rest repeat the last
    pricing = price_leg(programs, features, leg.duals[:, 0, :n_duals])
    is_cut = pricing.n_feasible < n_duals
    counts[:] = np.clip(pricing.n_feasible - 1, 0, counts)
    outcomes[is_cut] = Outcome.PAUSED
    priority = xp.where(backend.to_device(is_cut)[:, None], pricing.peak, pricing.last)

    has_ended = outcomes == Outcome.ENDED
    if has_ended.any():  # but another feature may be on its way to its limit
        speeds = ratios_of(programs, leg.vertex[:, 0, 2, -n_samples:])
        speeds[xp.arange(len(features))[:, None], features] = 0
        fastest = speeds.max(axis=1)
        goes_on = has_ended & backend.to_host(fastest > problems.least_rate)
        priority += speeds / xp.where(backend.to_device(goes_on), fastest, np.inf)[:, None]
        outcomes[goes_on] = Outcome.PAUSED
    return priority


def _record(
    trail: Trail,
    groups: np.ndarray,
    coordinates: np.ndarray,
    leg: PathSegment,
    outcomes: np.ndarray,
    counts: np.ndarray,
) -> None:
    results = (leg.C, leg.moves, leg.trace, leg.entries)
    Cs, moves, traces, entries = (to_host(array)[:, 0] for array in results)
    features = coordinates[:, 1 : entries.shape[2]] - 1
    for k, group in enumerate(groups):
        its_moves = moves[k, : counts[k]].astype(np.intp)
        its_moves[:, ::2] = coordinates[k, its_moves[:, ::2]]
        trail.add_pivots(group, its_moves, traces[k, : counts[k]].copy())
        if outcomes[k] == Outcome.STOPPED:
            trail.C[group] = Cs[k]
        elif counts[k]:
            trail.C[group] = traces[k, counts[k] - 1, 0]
        trail.has_ended[group] = outcomes[k] == Outcome.ENDED
        trail.has_stalled[group] = outcomes[k] == Outcome.STALLED
        trail.add_entries(group, features[k], *entries[k, :, 1:])
