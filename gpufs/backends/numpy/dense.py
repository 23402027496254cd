"""Scalings and products of dense columns. `gpufs.backends.columns` defines a scaling."""

from functools import partial

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.columns import LEAST_RANGE, SCALING_LENGTH
from gpufs.backends.generic import products_by_tiles
from gpufs.backends.host import TILE_BYTES
from gpufs.backends.interface import FoldRows

_BYTES_PER_VALUE = 32  # in temporaries


def dense_scalings(values: np.ndarray, folds: FoldRows, clip: float) -> np.ndarray:
    n_columns = values.shape[1]
    scalings = np.empty((len(folds.sizes), SCALING_LENGTH, n_columns))
    for fold, rows in enumerate(folds.on_host):
        for part in chunks(n_columns, _BYTES_PER_VALUE * len(rows), TILE_BYTES):
            scalings[fold, :, part] = _fit_scalings(values[rows, part].astype(np.float64), clip)
    return scalings


def _fit_scalings(x: np.ndarray, clip: float) -> tuple[np.ndarray, ...]:
    half_low = np.fmin.reduce(x) / 2
    half_range = np.fmax.reduce(x) / 2 - half_low
    varies = half_range > 0
    half_low = np.where(varies, half_low, 0.0)
    factor = np.where(varies, 1 / np.maximum(half_range, LEAST_RANGE), 0.0)

    is_present = ~np.isnan(x)
    position = np.where(is_present, (x / 2 - half_low) * factor, 0.0)
    mean = position.sum(axis=0) / np.maximum(is_present.sum(axis=0), 1)
    position = np.where(is_present, position - mean, 0.0)
    variance = np.where(varies, (position * position).sum(axis=0) / len(x), 1.0)
    bound = clip * np.sqrt(variance)

    # Clipping moves the mean by less than a deviation, so these sums do not cancel.
    position = np.clip(position, -bound, bound)
    sums, squares = position.sum(axis=0), (position * position).sum(axis=0)
    inverse_length = 1 / np.sqrt(np.where(varies, squares - sums * sums / len(x), np.inf))
    return half_low, factor, mean, bound, sums / len(x), inverse_length


def dense_columns(
    values: np.ndarray, folds: FoldRows, scalings: np.ndarray, features: np.ndarray
) -> np.ndarray:
    columns = np.zeros((*folds.rows.shape, features.shape[1]))
    for fold, rows in enumerate(folds.on_host):
        chosen = features[fold]
        half_low, factor, mean, bound, clipped_mean, inverse_length = scalings[fold][:, chosen]
        z = columns[fold, : len(rows)]
        z[...] = values[np.ix_(rows, chosen)]
        z /= 2
        z -= half_low
        z *= factor
        z -= mean
        z[np.isnan(z)] = 0.0
        np.clip(z, -bound, bound, out=z)
        z -= clipped_mean
        z *= inverse_length
    return columns


def dense_products(
    values: np.ndarray,
    folds: FoldRows,
    scalings: np.ndarray,
    features: np.ndarray,
    vectors: np.ndarray,
) -> np.ndarray:
    scale = partial(dense_columns, values, folds, scalings)
    return products_by_tiles(np, scale, features, vectors, TILE_BYTES)
