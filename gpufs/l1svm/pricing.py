"""Checking every dual of a leg against the features that it did not see.

A feature can pass its limit and come back within a leg, so checking the end is not enough, and a
product for each pivot would cost more than the walk. So only a few *anchors* meet every feature.
The other duals lie within a small radius of the chords between them, which by Cauchy and Schwarz
clears all but a few suspects. Only those meet every dual.

The anchors' products only screen, so they may be in float32, whose error is added to that radius.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.interface import Array
from gpufs.l1svm.programs import Programs

# The least that is close enough is taken, or else every step. BLAS takes anchors eight at a time.
_CHORD_COUNTS = (7, 15, 31)
_CLOSE_ENOUGH = 0.3  # as a change of any ratio; beyond it, too many features would be suspects
_PAST_LIMIT = 1 + 1e-9
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Pricing:
    """A *ratio* is |aⱼᵀu| / costⱼ, which is at most 1 where u is feasible."""

    n_feasible: np.ndarray  # (groups,), on the host: how many of the leading duals are feasible
    last: Array  # (groups, features): the ratio at the last dual
    peak: Array  # the greatest ratio that was seen


def price_leg(programs: Programs, features: Array, duals: Array) -> Pricing:
    """Check `duals` (groups, steps, samples), which are feasible for `features` (groups, k)."""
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
    return Pricing(np.logical_and.accumulate(is_feasible, axis=1).sum(axis=1), last, peak)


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
    n_chords = min(n_chords, n_steps - 1)
    return np.arange(n_chords + 1) * (n_steps - 1) // n_chords


def ratios_of(programs: Programs, dual: Array) -> Array:
    """Return each feature's ratio for one dual of each group: (groups, features)."""
    xp, design = programs.xp, programs.design
    blocks = design.correlations(programs.folds, dual[:, None])
    products = xp.concatenate([products[:, 0] for _, products in blocks], axis=1)
    return xp.abs(products) / design.cost[programs.folds]


def _greatest_distance(xp: Any, points: Array, starts: Array, ends: Array) -> Array:
    """Return how far any of a group's points is from its segment: (groups,)."""
    along, offsets = ends - starts, points - starts
    squared_lengths = xp.maximum((along * along).sum(axis=2), _TINY)
    shares = xp.clip((offsets * along).sum(axis=2), 0, squared_lengths) / squared_lengths
    offsets -= shares[:, :, None] * along
    return xp.sqrt((offsets * offsets).sum(axis=2).max(axis=1))
