"""Launching kernels/sparse.cu and kernels/sparse_binning.cu."""

import cupy
import numpy as np

from gpufs.backends.cupy.launch import blocks_for, launch
from gpufs.backends.interface import Array, Summary
from gpufs.backends.sparse import VALUE_TYPES, LevelLists, SparseFolds

_WARP = 32


def _columns(X: SparseFolds) -> tuple[Array, Array, Array, int]:
    """Return the first arguments of each of these kernels."""
    return X.starts, X.rows, X.values.view(np.uint8), VALUE_TYPES.index(X.values.dtype.type)


def summarize_sparse(X: SparseFolds, n_distinct: int) -> Summary:
    n_folds = len(X.sizes)
    distinct = cupy.full((n_folds, n_distinct, X.n_features), np.inf)
    greatest, mean, deviation = (cupy.empty((n_folds, X.n_features)) for _ in range(3))
    launch(
        "summarize_sparse",
        blocks_for(mean.size * _WARP),
        *(*_columns(X), X.repeats, X.sizes, *X.repeats.shape, X.n_features, n_distinct),
        *(distinct, greatest, mean, deviation),
    )
    return Summary(distinct=distinct, greatest=greatest, mean=mean, deviation=deviation)


def list_levels(X: SparseFolds, cuts: Array) -> LevelLists:
    n_folds, n_cuts, n_features = cuts.shape
    data = *_columns(X), X.repeats, cuts, *X.repeats.shape, n_features, n_cuts
    counts = cupy.empty((n_folds, n_cuts + 1, n_features), np.int32)
    lengths = cupy.zeros(cuts.size + 1, np.int64)
    commonest = cupy.empty((n_folds, n_features), np.int32)
    n_blocks = blocks_for(commonest.size * _WARP)
    launch("count_levels", n_blocks, *data, X.sizes, counts, lengths, commonest)
    starts = cupy.cumsum(lengths)
    listed = cupy.empty(int(starts[-1]), np.int32)
    launch("fill_lists", n_blocks, *data, commonest, starts, listed)
    return LevelLists(starts, listed, counts, X.repeats)


def sparse_moments(X: SparseFolds, scalings: Array) -> tuple[Array, Array]:
    means, lengths = (cupy.empty((len(X.sizes), X.n_features)) for _ in range(2))
    launch(
        "sparse_moments",
        blocks_for(means.size * _WARP),
        *(*_columns(X), X.repeats, X.sizes, scalings, *X.repeats.shape, X.n_features),
        *(means, lengths),
    )
    return means, lengths


def sparse_columns(
    X: SparseFolds, scalings: Array, features: Array, means: Array, factors: Array
) -> Array:
    n_folds, m = features.shape
    columns = cupy.empty((*X.repeats.shape, m))
    columns[...] = (-means * factors)[:, None]
    launch(
        "sparse_columns",
        n_folds * m,
        *(*_columns(X), scalings, features, means, factors),
        *(X.n_features, m, columns.shape[1], columns),
    )
    return columns


def sparse_products(X: SparseFolds, scalings: Array, features: Array, vectors: Array) -> Array:
    n_folds, n_samples, n_vectors = vectors.shape
    m = features.shape[1]
    products = cupy.empty((n_folds, n_vectors, m))
    if products.size == 0:
        return products
    strip = min(_WARP, 1 << (n_vectors - 1).bit_length())
    n_strips = -(-n_vectors // strip)
    launch(
        "sparse_products",
        blocks_for(n_folds * n_strips * m * _WARP),
        *(*_columns(X), scalings, features, vectors),
        *(n_folds, X.n_features, m, n_samples, n_vectors, strip, products),
    )
    return products
