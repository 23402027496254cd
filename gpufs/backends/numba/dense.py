"""Scalings and products of dense columns, which are read in X's own type and never copied whole.

A task is one fold of one strip of columns. The folds of a strip follow each other, so that they
find it in cache. Loops take several rows at a time, since reading a column's scaling and its sums
costs more than reading one value. `gpufs.backends.columns` defines a scaling.
"""

import numpy as np

from gpufs._utils.threads import one_blas_thread
from gpufs.backends.columns import LEAST_RANGE, SCALING_LENGTH
from gpufs.backends.interface import FoldRows
from gpufs.backends.numba.runtime import (
    compiled,
    compiled_with_fusing,
    compiled_without_fusing,
    inlined,
    look_up,
    spread,
)

_STRIP = 256  # columns
_FEW_VECTORS = 16  # with more, BLAS repays the cost of packing its operands
_THIN_BAND = 8  # rows that are clipped at once for a few vectors
_BAND = 128  # and for BLAS
_GATHERING_NS = 5  # for a value of scattered columns, which costs a cache line


@inlined
def _position(x: float, half_low: float, factor: float, mean: float) -> float:
    position = (x * 0.5 - half_low) * factor - mean
    return position if x == x else 0.0


@inlined
def _clipped(position: float, bound: float) -> float:
    position = position if position < bound else bound
    return position if position > -bound else -bound


@inlined
def _four_rows(rows: np.ndarray, top: int) -> tuple[np.uint64, ...]:
    """Return the four rows from `top` on. The last of `rows` stands in for any beyond it.

    They are unsigned, as an index must be if its loop is to vectorise.
    """
    last = len(rows) - 1
    return (
        np.uint64(rows[top]),
        np.uint64(rows[min(top + 1, last)]),
        np.uint64(rows[min(top + 2, last)]),
        np.uint64(rows[min(top + 3, last)]),
    )


@inlined
def _four_entries(vector: np.ndarray, top: int) -> tuple[float, ...]:
    """Return the entries that go with `_four_rows`, with 0 for a row that only stands in."""
    return (
        vector[top],
        vector[top + 1] if top + 1 < len(vector) else 0.0,
        vector[top + 2] if top + 2 < len(vector) else 0.0,
        vector[top + 3] if top + 3 < len(vector) else 0.0,
    )


def _n_tasks(n_folds: int, n_columns: int) -> int:
    return n_folds * -(-n_columns // _STRIP)


def dense_scalings(values: np.ndarray, folds: FoldRows, clip: float) -> np.ndarray:
    n_folds, n_columns = len(folds.sizes), values.shape[1]
    scalings = np.empty((n_folds, SCALING_LENGTH, n_columns))
    spread(
        _scalings,
        _n_tasks(n_folds, n_columns),
        folds.rows.size * n_columns,
        *(values, folds.rows, folds.sizes, float(clip), LEAST_RANGE, scalings),
    )
    return scalings


@compiled
def _scalings(
    first: int,
    last: int,
    values: np.ndarray,
    fold_rows: np.ndarray,
    sizes: np.ndarray,
    clip: float,
    least_range: float,
    scalings: np.ndarray,
) -> None:
    for task in range(first, last):
        strip, fold = divmod(task, len(sizes))
        rows = fold_rows[fold, : sizes[fold]]
        start = strip * _STRIP
        width = min(_STRIP, values.shape[1] - start)
        scaling = np.zeros((scalings.shape[1], width))
        half_low, factor, mean, bound = scaling[0], scaling[1], scaling[2], scaling[3]

        low, high, counts = _ranges(values, rows, start, width)
        for j in range(width):
            half_range = high[j] / 2 - low[j] / 2
            if half_range > 0:
                half_low[j], factor[j] = low[j] / 2, 1 / max(half_range, least_range)
                bound[j] = np.inf
        sums, _ = _moments(values, rows, start, scaling)
        for j in range(width):
            mean[j] = sums[j] / max(counts[j], 1.0)
        sums, squares = _moments(values, rows, start, scaling)
        if clip < np.inf:
            for j in range(width):
                bound[j] = clip * np.sqrt(squares[j] / len(rows))
            sums, squares = _moments(values, rows, start, scaling)

        for j in range(width):
            if factor[j] > 0:
                # Clipping moves the mean by less than a deviation, so these do not cancel.
                scaling[4, j] = sums[j] / len(rows)
                scaling[5, j] = 1 / np.sqrt(squares[j] - sums[j] * sums[j] / len(rows))
            for step in range(len(scaling)):
                scalings[fold, step, start + j] = scaling[step, j]


@compiled
def _ranges(values: np.ndarray, rows: np.ndarray, start: int, width: int) -> tuple[np.ndarray, ...]:
    """Return each column's least and greatest value, and the number that are not NaN."""
    lows, highs, counts = np.full(width, np.inf), np.full(width, -np.inf), np.zeros(width)
    ones = np.ones(len(rows))
    for top in range(0, len(rows), 4):
        four, weights = _four_rows(rows, top), _four_entries(ones, top)
        for j in range(width):
            low, high, count = lows[j], highs[j], counts[j]
            for i in range(4):
                x = np.float64(values[four[i], np.uint64(start + j)])
                low = x if x < low else low  # every comparison with NaN is false
                high = x if x > high else high
                count += weights[i] if x == x else 0.0
            lows[j], highs[j], counts[j] = low, high, count
    return lows, highs, counts


@compiled
def _moments(
    values: np.ndarray, rows: np.ndarray, start: int, scaling: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sum each column's clipped positions, and their squares."""
    half_low, factor, mean, bound = scaling[0], scaling[1], scaling[2], scaling[3]
    sums, squares = np.zeros(len(mean)), np.zeros(len(mean))
    ones = np.ones(len(rows))
    for top in range(0, len(rows), 4):
        four, weights = _four_rows(rows, top), _four_entries(ones, top)
        for j in range(len(sums)):
            total, square = sums[j], squares[j]
            for i in range(4):
                x = values[four[i], np.uint64(start + j)]
                position = _clipped(_position(x, half_low[j], factor[j], mean[j]), bound[j])
                total += weights[i] * position
                square += weights[i] * position * position
            sums[j], squares[j] = total, square
    return sums, squares


def dense_columns(
    values: np.ndarray, folds: FoldRows, scalings: np.ndarray, features: np.ndarray
) -> np.ndarray:
    columns = np.empty((*folds.rows.shape, features.shape[1]))
    spread(
        _columns,
        len(columns),
        _GATHERING_NS * columns.size,
        *(values, folds.rows, folds.sizes, scalings, features, columns),
    )
    return columns


@compiled
def _columns(
    first: int,
    last: int,
    values: np.ndarray,
    fold_rows: np.ndarray,
    sizes: np.ndarray,
    scalings: np.ndarray,
    features: np.ndarray,
    columns: np.ndarray,
) -> None:
    for fold in range(first, last):
        size, chosen = sizes[fold], features[fold]
        scaling = _take_scalings(scalings[fold], chosen)
        _clip_rows(
            values, fold_rows[fold, :size], chosen, _are_adjacent(chosen), scaling, columns[fold]
        )
        clipped_mean, inverse_length = scaling[4], scaling[5]
        for sample in range(size):
            z = columns[fold, sample]
            for j in range(len(z)):
                z[j] = (z[j] - clipped_mean[j]) * inverse_length[j]
        columns[fold, size:].fill(0.0)


def dense_products(
    values: np.ndarray,
    folds: FoldRows,
    scalings: np.ndarray,
    features: np.ndarray,
    vectors: np.ndarray,
) -> np.ndarray:
    n_folds, _, n_vectors = vectors.shape
    m = features.shape[1]
    products = np.empty((n_folds, n_vectors, m))
    with one_blas_thread:
        spread(
            _products,
            _n_tasks(n_folds, m),
            folds.rows.size * m * (0.6 + n_vectors / 16),
            *(values, folds.rows, folds.sizes, scalings, features, vectors, products),
        )
    return products


@compiled
def _products(
    first: int,
    last: int,
    values: np.ndarray,
    fold_rows: np.ndarray,
    sizes: np.ndarray,
    scalings: np.ndarray,
    features: np.ndarray,
    vectors: np.ndarray,
    products: np.ndarray,
) -> None:
    """The vectors are centred, so the columns' clipped means drop out of the products."""
    n_folds, _, n_vectors = vectors.shape
    for task in range(first, last):
        strip, fold = divmod(task, n_folds)
        start = strip * _STRIP
        chosen = features[fold, start : start + _STRIP]
        rows, own = fold_rows[fold, : sizes[fold]], vectors[fold, : sizes[fold]]
        if not own.any():  # a fold that only waits for the others
            products[fold, :, start : start + _STRIP] = 0.0
            continue

        width = n_needed = len(chosen)
        while n_needed > 1 and chosen[n_needed - 1] == chosen[n_needed - 2]:
            n_needed -= 1
        chosen = chosen[:n_needed]
        scaling = _take_scalings(scalings[fold], chosen)
        if n_vectors == 1 and _are_adjacent(chosen):
            sums = _sums_with_one(values, rows, chosen[0], scaling, own.ravel())
        elif n_vectors <= _FEW_VECTORS:
            sums = _sums_with_few(values, rows, chosen, scaling, own)
        else:
            sums = _sums_with_many(values, rows, chosen, scaling, own)
        inverse_length = scaling[5]
        for k in range(n_vectors):
            source, target = sums[k], products[fold, k, start:]
            for j in range(n_needed):
                target[j] = source[j] * inverse_length[j]
            target[n_needed:width].fill(target[n_needed - 1])


# Each `_sums_with_…` multiplies k vectors (rows, k) with a strip's clipped positions, and returns
# (k, width).


@compiled_with_fusing
def _sums_with_one(
    values: np.ndarray, rows: np.ndarray, start: int, scaling: np.ndarray, vector: np.ndarray
) -> np.ndarray:
    half_low, factor, mean, bound = scaling[0], scaling[1], scaling[2], scaling[3]
    sums = np.zeros((1, len(mean)))
    for top in range(0, len(rows), 4):
        four, weights = _four_rows(rows, top), _four_entries(vector, top)
        for j in range(len(mean)):
            total = sums[0, j]
            for i in range(4):
                x = values[four[i], np.uint64(start + j)]
                position = _clipped(_position(x, half_low[j], factor[j], mean[j]), bound[j])
                total += weights[i] * position
            sums[0, j] = total
    return sums


@compiled_with_fusing
def _sums_with_few(
    values: np.ndarray,
    rows: np.ndarray,
    chosen: np.ndarray,
    scaling: np.ndarray,
    vectors: np.ndarray,
) -> np.ndarray:
    n_vectors, width = vectors.shape[1], len(chosen)
    are_adjacent = _are_adjacent(chosen)
    sums, tile = np.zeros((n_vectors, width)), np.zeros((_THIN_BAND, width))
    weights = np.zeros(_THIN_BAND)
    for top in range(0, len(rows), _THIN_BAND):
        _clip_rows(values, rows[top : top + _THIN_BAND], chosen, are_adjacent, scaling, tile)
        for k in range(n_vectors):
            for i in range(_THIN_BAND):
                weights[i] = vectors[top + i, k] if top + i < len(rows) else 0.0
            for j in range(width):
                total = sums[k, j]
                for i in range(_THIN_BAND):
                    total += weights[i] * tile[i, j]
                sums[k, j] = total
    return sums


@compiled_with_fusing
def _sums_with_many(
    values: np.ndarray,
    rows: np.ndarray,
    chosen: np.ndarray,
    scaling: np.ndarray,
    vectors: np.ndarray,
) -> np.ndarray:
    are_adjacent = _are_adjacent(chosen)
    tile = np.empty((min(len(rows), _BAND), len(chosen)))
    _clip_rows(values, rows[:_BAND], chosen, are_adjacent, scaling, tile)
    sums = np.dot(vectors[:_BAND].T, tile)
    for top in range(_BAND, len(rows), _BAND):
        band = vectors[top : top + _BAND]
        _clip_rows(values, rows[top : top + _BAND], chosen, are_adjacent, scaling, tile)
        part = np.dot(band.T, tile[: len(band)])
        for k in range(len(sums)):
            for j in range(len(chosen)):
                sums[k, j] += part[k, j]
    return sums


@compiled
def _are_adjacent(chosen: np.ndarray) -> bool:
    n_gaps = 0
    for j in range(len(chosen)):
        n_gaps += chosen[j] != chosen[0] + j
    return n_gaps == 0


@compiled
def _take_scalings(scalings: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    taken = np.empty((len(scalings), len(chosen)))
    for step in range(len(scalings)):
        source, target = scalings[step], taken[step]
        for j in range(len(chosen)):
            target[j] = look_up(source, chosen[j])
    return taken


@compiled_without_fusing
def _clip_rows(
    values: np.ndarray,
    rows: np.ndarray,
    chosen: np.ndarray,
    are_adjacent: bool,
    scaling: np.ndarray,
    tile: np.ndarray,
) -> None:
    """Write the clipped positions of the `chosen` columns into the first rows of `tile`."""
    half_low, factor, mean, bound = scaling[0], scaling[1], scaling[2], scaling[3]
    width = len(chosen)
    if are_adjacent:
        start = chosen[0]
        for sample in range(len(rows)):
            x, z = values[rows[sample], start:], tile[sample]
            for j in range(width):
                z[j] = _clipped(_position(x[j], half_low[j], factor[j], mean[j]), bound[j])
        return
    for sample in range(len(rows)):
        x, z = values[rows[sample]], tile[sample]
        for j in range(width):
            z[j] = look_up(x, chosen[j])
        for j in range(width):
            z[j] = _clipped(_position(z[j], half_low[j], factor[j], mean[j]), bound[j])
