"""Launching kernels/dense.cu."""

from functools import partial

import cupy
import numpy as np

from gpufs.backends.cupy.launch import blocks_for, launch
from gpufs.backends.dense import DENSE_TYPES, LEAST_RANGE, SCALING_LENGTH, products_by_tiles
from gpufs.backends.interface import Array, FoldRows

_SCALED_BYTES = 512 << 20  # of the columns that one matrix product reads


def _folds_of(values: Array, folds: FoldRows) -> tuple[Array, ...]:
    """Return the first arguments of each of these kernels."""
    stored = values.view(np.uint8), DENSE_TYPES.index(values.dtype.type)
    return *stored, folds.rows, folds.sizes, *folds.rows.shape, values.shape[1]


def dense_scalings(values: Array, folds: FoldRows, clip: float) -> Array:
    n_folds, n_columns = len(folds.sizes), values.shape[1]
    scalings = cupy.empty((n_folds, SCALING_LENGTH, n_columns))
    launch(
        "dense_scalings",
        blocks_for(n_folds * n_columns),
        *(*_folds_of(values, folds), clip, LEAST_RANGE, scalings),
    )
    return scalings


def dense_columns(values: Array, folds: FoldRows, scalings: Array, features: Array) -> Array:
    columns = cupy.empty((*folds.rows.shape, features.shape[1]))
    launch(
        "dense_columns",
        blocks_for(columns.size),
        *(*_folds_of(values, folds), scalings, features, features.shape[1], columns),
    )
    return columns


def dense_products(
    values: Array, folds: FoldRows, scalings: Array, features: Array, vectors: Array
) -> Array:
    scale = partial(dense_columns, values, folds, scalings)
    return products_by_tiles(cupy, scale, features, vectors, _SCALED_BYTES)
