"""Primitives that are written once, for any array module `xp`. `interface.py` documents each.

A back end binds one of these to its `xp`, unless it has a tuned version: a compiled loop that makes
one pass, or a kernel that saves launches.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from gpufs._utils.arrays import chunks, side_by_side
from gpufs.backends.interface import (
    LEAST_REDUNDANCY,
    ON_THE_CUT,
    TIE,
    Array,
    GreedyRule,
    GreedySearch,
    Kinks,
    Planes,
    Summary,
)

# A back end's own `information_rows`.
_InformationRows: TypeAlias = Callable[[Planes, Array, type], Array]


def fit_cuts(
    xp: Any, summary: Summary, method: str, n_std: float, quantiles: Array | None
) -> Array:
    distinct = summary.distinct
    n_bins = summary.distinct.shape[1] - 1
    few_values = distinct[:, -1:] == np.inf
    low = xp.where(few_values, 0.0, distinct[:, :1])
    high = xp.where(few_values, 1.0, summary.greatest[:, None])
    mean = summary.mean[:, None]
    reach = n_std * summary.deviation[:, None]

    def point_at(fraction: Array) -> Array:
        # Work with half of the range, since the whole may overflow.
        inside = fraction < 1
        half = (high / 2 - low / 2) * xp.where(inside, xp.maximum(fraction, 0.0), 0.0)
        return xp.where(inside, low + half + half, np.inf)

    if quantiles is not None:
        cuts = quantiles
    elif method == "uniform":
        cuts = point_at(xp.arange(1, n_bins)[:, None] / n_bins + ON_THE_CUT)
    else:
        # x < mean − k·sd is the lowest level, so a value on this cut alone goes up.
        lower = xp.nextafter(point_at(mean - reach - ON_THE_CUT), -np.inf)
        cuts = xp.concatenate([lower, point_at(mean + reach + ON_THE_CUT)], axis=1)

    def padded(some: Array) -> Array:
        result = xp.full(summary.shape_of_cuts(method), np.inf)
        result[:, : some.shape[1]] = some
        return result

    splits_column = ((low <= cuts) & (cuts < high)).any(axis=1, keepdims=True)
    at_mean = xp.minimum(point_at(mean + ON_THE_CUT), xp.nextafter(high, low))
    between_values = xp.where(distinct[:, 1:-1] < np.inf, distinct[:, :-2], np.inf)
    cuts = xp.where(splits_column, padded(cuts), padded(at_mean))
    return xp.where(few_values, padded(between_values), cuts)


def shared_information(
    xp: Any, information_rows: _InformationRows, planes: Planes, of_classes: Planes, shares: Array
) -> Callable[[Array, Array | None], Array]:
    """Compute every entry, whatever its floor. That takes the fewest launches, and no wait."""
    rows_within = partial(rows_within_classes, xp, information_rows, of_classes, shares)
    return lambda features, floors: shared_rows(information_rows, planes, rows_within, features)


def rows_within_classes(
    xp: Any, information_rows: _InformationRows, of_classes: Planes, shares: Array, features: Array
) -> Array:
    """Return a feature's row of information in each fold, averaged over classes by `shares`."""
    n_folds, n_classes = shares.shape
    rows = information_rows(of_classes, xp.repeat(features, n_classes, axis=0), np.float64)
    return shares[:, None] @ rows.reshape(n_folds, n_classes, -1)


def shared_rows(
    information_rows: _InformationRows,
    planes: Planes,
    rows_within: Callable[[Array], Array],
    features: Array,
) -> Array:
    """Return a feature's row of information in each fold, less its row within classes."""
    rows = information_rows(planes, features.reshape(len(planes.bits), -1), np.float64)
    rows = rows.reshape(len(features), 1, -1)
    rows -= rows_within(features)
    return rows


def products_by_tiles(
    xp: Any, scale: Callable[[Array], Array], features: Array, vectors: Array, tile_bytes: int
) -> Array:
    """Return `dense_products`, a tile at a time. `scale` returns the columns of some features."""
    n_folds, n_samples, _ = vectors.shape
    by_rows = xp.ascontiguousarray(vectors.mT)
    runs = chunks(features.shape[1], 8 * n_folds * n_samples, tile_bytes)
    parts = [by_rows @ scale(xp.ascontiguousarray(features[:, run])) for run in runs]
    return side_by_side(xp, parts)


def marked_first(xp: Any, marks: Array) -> Array:
    if marks.size == marks.shape[-1]:  # one row needs no padding
        return xp.flatnonzero(marks).reshape(*marks.shape[:-1], -1)
    rows = marks.reshape(-1, marks.shape[-1])
    marked = [xp.flatnonzero(row) for row in rows]
    width = max(map(len, marked))
    columns = xp.empty((len(rows), width), np.intp)
    for row, own, listed in zip(rows, marked, columns, strict=True):
        listed[: len(own)] = own
        listed[len(own) :] = xp.flatnonzero(~row[:width])[: width - len(own)]
    return columns.reshape(*marks.shape[:-1], width)


def certify(
    xp: Any,
    gradient: Array,
    weights: Array,
    relevance: Array,
    barrier: Array,
    thetas: Array,
) -> tuple[Array, Array]:
    reward = thetas[:, :, None] * relevance[:, None]
    gradient *= 1 - thetas[:, :, None]
    gradient -= reward
    objective = (weights * (gradient - reward)).sum(axis=2) / 2
    greatest = xp.where(weights > 0, gradient, -np.inf).max(axis=2)
    gradient += barrier[:, None]
    return objective, greatest - gradient.min(axis=2)


def greedy_step(
    xp: Any, search: GreedySearch, rows: Array, n_picked: int, rule: GreedyRule, forced: int
) -> None:
    if rule == GreedyRule.MINUS_GREATEST:
        redundancy = xp.maximum(search.redundancy, rows[:, 0], out=search.redundancy)
    else:
        search.redundancy[:] += rows[:, 0]
        redundancy = search.redundancy * (1 / max(n_picked, 1))
    if rule == GreedyRule.OVER_MEAN:
        xp.divide(search.relevance, xp.maximum(redundancy, LEAST_REDUNDANCY), out=search.scores)
    else:
        xp.subtract(search.relevance, redundancy, out=search.scores)

    folds = xp.arange(len(rows))
    picks = _best_features(xp, search) if forced < 0 else forced
    search.picks[n_picked, :, 0] = picks
    search.scores_of_picks[n_picked] = search.scores[folds, picks]
    search.relevance[folds, picks] = -np.inf


def _best_features(xp: Any, search: GreedySearch) -> Array:
    """Return each fold's feature of best score. Ties go by relevance, and then by index."""
    is_best = _ties_for_greatest(search.scores)
    if xp.count_nonzero(is_best) > len(is_best):
        is_best &= _ties_for_greatest(xp.where(is_best, search.relevance, -np.inf))
    return is_best.argmax(axis=1)


def _ties_for_greatest(values: Array) -> Array:
    return values >= values.max(axis=1, keepdims=True) - TIE


def solve_shifted(xp: Any, matrices: Array, shifts: Array, sides: Array) -> Array:
    """Solve for all the shifts by one eigendecomposition of each matrix."""
    values, vectors = xp.linalg.eigh(matrices)
    return vectors @ (vectors.mT @ sides / (values + shifts[:, :, None])[:, :, :, None])


def admm_step(
    xp: Any,
    kinks: Kinks,
    step: Array,
    age: Array,
    done: int,
    sign: float,
    anchor: Array,
    projected: Array,
    reflected: Array,
    state: Array,
) -> None:
    image = sign * (2 * projected - reflected)
    state[:] = image + 1 / (age[:, :, None] + done + 2) * (anchor - image)
    reflected[:] = state - 2 * xp.clip(state - kinks.place[:, None], *kinks.limits(xp, step))
