"""Scalings and products of dense columns, which are read in X's own type and never copied whole.

A task is one fold of one strip of columns. The folds of a strip follow each other, so that they
find it in cache. `gpufs.backends.dense` defines a scaling.
"""

import numpy as np

from gpufs._utils.threads import one_blas_thread
from gpufs.backends.dense import LEAST_RANGE, SCALING_LENGTH
from gpufs.backends.interface import FoldRows
from gpufs.backends.numba.runtime import compiled_with_fusing, inlined, look_up, spread

_STRIP = 512  # columns
_BAND = 64  # rows of a strip that are scaled at once, and are still in cache for their product


@inlined
def _position(x: float, half_low: float, factor: float, mean: float) -> float:
    position = (x * 0.5 - half_low) * factor - mean
    return position if x == x else 0.0


@inlined
def _clipped(position: float, bound: float) -> float:
    position = position if position < bound else bound
    return position if position > -bound else -bound


def _n_tasks(n_folds: int, n_columns: int) -> int:
    return n_folds * -(-n_columns // _STRIP)


def dense_scalings(values: np.ndarray, folds: FoldRows, clip: float) -> np.ndarray:
    n_folds, n_columns = len(folds.sizes), values.shape[1]
    scalings = np.zeros((n_folds, SCALING_LENGTH, n_columns))
    spread(
        _scalings,
        _n_tasks(n_folds, n_columns),
        folds.rows.size * n_columns,
        *(values, folds.rows, folds.sizes, float(clip), LEAST_RANGE, scalings),
    )
    return scalings


@compiled_with_fusing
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
        stop = min(start + _STRIP, values.shape[1])
        width = stop - start
        half_low, factor = scalings[fold, 0, start:stop], scalings[fold, 1, start:stop]
        mean, bound = scalings[fold, 2, start:stop], scalings[fold, 3, start:stop]

        # Every comparison with NaN is false, which leaves missing values out.
        low, high = np.full(width, np.inf), np.full(width, -np.inf)
        for row in rows:
            x = values[row, start:stop]
            for j in range(width):
                value, least, most = np.float64(x[j]), low[j], high[j]
                low[j] = value if value < least else least
                high[j] = value if value > most else most
        for j in range(width):
            half_range = high[j] / 2 - low[j] / 2
            if half_range > 0:
                half_low[j] = low[j] / 2
                factor[j] = 1 / max(half_range, least_range)

        sums, counts = np.zeros(width), np.zeros(width)
        for row in rows:
            x = values[row, start:stop]
            for j in range(width):
                sums[j] += _position(x[j], half_low[j], factor[j], 0.0)
                counts[j] += 1.0 if x[j] == x[j] else 0.0
        for j in range(width):
            mean[j] = sums[j] / max(counts[j], 1.0)

        squares = np.zeros(width)
        for row in rows:
            x = values[row, start:stop]
            for j in range(width):
                squares[j] += _position(x[j], half_low[j], factor[j], mean[j]) ** 2
        for j in range(width):
            bound[j] = clip * np.sqrt(squares[j] / len(rows)) if factor[j] > 0 else 0.0

        # Clipping moves the mean by less than a deviation, so these sums do not cancel.
        sums, squares = np.zeros(width), np.zeros(width)
        for row in rows:
            x = values[row, start:stop]
            for j in range(width):
                position = _clipped(_position(x[j], half_low[j], factor[j], mean[j]), bound[j])
                sums[j] += position
                squares[j] += position * position
        for j in range(width):
            if factor[j] > 0:
                scalings[fold, 4, start + j] = sums[j] / len(rows)
                scalings[fold, 5, start + j] = 1 / np.sqrt(squares[j] - sums[j] ** 2 / len(rows))


def dense_columns(
    values: np.ndarray, folds: FoldRows, scalings: np.ndarray, features: np.ndarray
) -> np.ndarray:
    columns = np.empty((*folds.rows.shape, features.shape[1]))
    spread(
        _columns,
        len(columns),
        columns.size,
        *(values, folds.rows, folds.sizes, scalings, features, columns),
    )
    return columns


@compiled_with_fusing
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
        size = sizes[fold]
        scaling = _take_scalings(scalings[fold], features[fold])
        _clip_rows(values, fold_rows[fold, :size], features[fold], scaling, columns[fold])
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


@compiled_with_fusing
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
    n_folds, n_samples, n_vectors = vectors.shape
    room_for_tile = np.empty(min(n_samples, _BAND) * _STRIP)
    room_for_part = np.empty(n_vectors * _STRIP)
    for task in range(first, last):
        strip, fold = divmod(task, n_folds)
        start = strip * _STRIP
        chosen = features[fold, start : start + _STRIP]
        width = len(chosen)
        scaling = _take_scalings(scalings[fold], chosen)
        inverse_length = scaling[5]
        part = room_for_part[: n_vectors * width].reshape(n_vectors, width)
        for top in range(0, sizes[fold], _BAND):
            bottom = min(top + _BAND, sizes[fold])
            tile = room_for_tile[: (bottom - top) * width].reshape(bottom - top, width)
            _clip_rows(values, fold_rows[fold, top:bottom], chosen, scaling, tile)
            band = vectors[fold, top:bottom]
            if n_vectors == 1:  # BLAS would repack the tile for a product of matrices
                np.dot(band.ravel(), tile, part[0])
            else:
                np.dot(band.T, tile, part)
            for k in range(n_vectors):
                total = products[fold, k, start : start + width]
                if top == 0:
                    total.fill(0.0)
                for j in range(width):
                    total[j] += part[k, j] * inverse_length[j]


@compiled_with_fusing
def _take_scalings(scalings: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    taken = np.empty((len(scalings), len(chosen)))
    for step in range(len(scalings)):
        source, target = scalings[step], taken[step]
        for j in range(len(chosen)):
            target[j] = look_up(source, chosen[j])
    return taken


@compiled_with_fusing
def _clip_rows(
    values: np.ndarray, rows: np.ndarray, chosen: np.ndarray, scaling: np.ndarray, tile: np.ndarray
) -> None:
    """Write the clipped positions of the `chosen` columns into the first rows of `tile`."""
    half_low, factor, mean, bound = scaling[0], scaling[1], scaling[2], scaling[3]
    width = len(chosen)
    are_adjacent = True
    for j in range(width):
        are_adjacent &= chosen[j] == chosen[0] + j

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
