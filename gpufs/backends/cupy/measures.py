"""Launching the kernels that read X: binning, information, and products of scaled columns."""

from functools import partial

import cupy
import numpy as np

from gpufs._utils.arrays import chunks, take_columns
from gpufs.backends.columns import (
    DENSE_TYPES,
    LEAST_RANGE,
    SCALING_LENGTH,
    VALUE_TYPES,
    LevelLists,
    SampleLists,
    SparseFolds,
)
from gpufs.backends.cuda_sources import BLOCK
from gpufs.backends.cupy.launch import blocks_for, c_type, launch
from gpufs.backends.generic import products_by_tiles
from gpufs.backends.interface import EXTRA_GLANCED, ON_THE_CUT, Array, FoldRows, Planes, Summary

_CUT_RULES = {"std": 0, "uniform": 1, "quantile": 2}  # as binning.cu numbers them
_PAIR_TILE = 64  # TILE in information.cu
_FEW_ROWS = 16  # of information; fewer leave most of a tile's threads idle
_FEW_MASKS = 24  # for each feature; with more, a tile's shared loads repay gathering its rows
_SCALED_BYTES = 512 << 20  # of the columns that one matrix product reads
_WARP = 32
_CELL_BYTES = 32 << 20  # that one launch counts into, so that its atomic sums stay in cache
_ENOUGH_BLOCKS = 1024  # to occupy a large GPU


# From dense values to bit planes: binning.cu.


def summarize(values: Array, folds: FoldRows, n_distinct: int) -> Summary:
    values = values.astype(np.float64, copy=False)
    n_folds = len(folds.sizes)
    n_columns = values.shape[1]
    distinct = cupy.empty((n_folds, n_distinct, n_columns))
    greatest, mean, deviation = (cupy.empty((n_folds, n_columns)) for _ in range(3))
    launch(
        "summarize",
        blocks_for(n_folds * n_columns),
        *(values, folds.rows, folds.sizes, *folds.rows.shape, n_columns, n_distinct),
        *(n_distinct + EXTRA_GLANCED, distinct, greatest, mean, deviation),
    )
    return Summary(distinct=distinct, greatest=greatest, mean=mean, deviation=deviation)


def fit_cuts(summary: Summary, method: str, n_std: float, quantiles: Array | None) -> Array:
    n_folds, n_cuts, n_columns = summary.shape_of_cuts(method)
    cuts = cupy.empty((n_folds, n_cuts, n_columns)) if quantiles is None else quantiles
    launch(
        "fit_cuts",
        blocks_for(n_folds * n_columns),
        *(summary.distinct, summary.greatest, summary.mean, summary.deviation),
        *(n_folds, n_columns, summary.distinct.shape[1] - 1, n_cuts),
        *(_CUT_RULES[method], n_std, ON_THE_CUT, cuts),
    )
    return cuts


def assign_levels(values: Array, folds: FoldRows, cuts: Array) -> Array:
    values = values.astype(np.float64, copy=False)
    levels = cupy.empty((*folds.rows.shape, values.shape[1]), np.uint8)
    launch(
        "assign_levels",
        blocks_for(len(levels) * values.shape[1]),
        *(values, folds.rows, folds.sizes, cuts, *levels.shape, cuts.shape[1], levels),
    )
    return levels


def pack(levels: Array, sizes: Array, n_levels: int) -> tuple[Array, Array]:
    n_folds, n_samples, n_columns = levels.shape
    bits = cupy.empty((n_folds, n_levels, -(-n_samples // 64), n_columns), np.uint64)
    counts = cupy.empty((n_folds, n_levels, n_columns), np.int32)
    launch("pack", blocks_for(counts.size), levels, sizes, *levels.shape, n_levels, bits, counts)
    return bits, counts


# Information from bit planes: information.cu.


def information(left: Planes, right: Planes, dtype: type) -> Array:
    n_folds, left_levels, n_words, n_rows = left.bits.shape
    _, right_levels, _, n_columns = right.bits.shape
    result = cupy.empty((n_folds, n_rows, n_columns), dtype)
    launch(
        f"information<{c_type(result)}, {_three_levels(left, right)}>",
        n_folds * _n_tiles(n_rows) * _n_tiles(n_columns),
        *(left.bits, left.counts, left.entropy, right.bits, right.counts, right.entropy),
        *(left.table, left_levels, right_levels, n_words, n_rows, n_columns, left.table.shape[1]),
        *(left is right, result),
    )
    return result


def information_rows(planes: Planes, features: Array, dtype: type) -> Array:
    n_folds, n_levels, n_words, n_features = planes.bits.shape
    n_rows = features.shape[1]
    if n_rows >= _FEW_ROWS and n_levels * n_words > _FEW_MASKS:
        return information(planes.take(cupy, features), planes, dtype)
    result = cupy.empty((n_folds, n_rows, n_features), dtype)
    launch(
        f"information_rows<{c_type(result)}, {_three_levels(planes, planes)}>",
        n_folds * n_rows * blocks_for(n_features),
        *(planes.bits, planes.counts, planes.entropy, planes.table, features),
        *(n_levels, n_words, n_rows, n_features, planes.table.shape[1], result),
    )
    return result


def joint_entropy_sum(planes: Planes) -> Array:
    n_folds, n_features = planes.entropy.shape
    totals = cupy.zeros((n_folds, _n_tiles(n_features) ** 2), np.int64)
    launch(
        f"joint_entropy_sum<{_three_levels(planes, planes)}>",
        totals.size,
        *(planes.bits, planes.counts, planes.table),
        *(*planes.bits.shape[1:], planes.table.shape[1], totals),
    )
    return totals.sum(axis=1, dtype=np.float64)


def _n_tiles(n_features: int) -> int:
    return -(-n_features // _PAIR_TILE)


def _three_levels(left: Planes, right: Planes) -> str:
    """Return the template argument that says whether both sides have three levels."""
    return "true" if left.bits.shape[1] == right.bits.shape[1] == 3 else "false"


# Scaled dense columns: dense.cu.


def _dense_arguments(values: Array, folds: FoldRows) -> tuple[Array, ...]:
    """Return the first arguments of each kernel of dense.cu."""
    stored = values.view(np.uint8), DENSE_TYPES.index(values.dtype.type)
    return *stored, folds.rows, folds.sizes, *folds.rows.shape, values.shape[1]


def dense_scalings(values: Array, folds: FoldRows, clip: float) -> Array:
    n_folds, n_columns = len(folds.sizes), values.shape[1]
    scalings = cupy.empty((n_folds, SCALING_LENGTH, n_columns))
    launch(
        "dense_scalings",
        blocks_for(n_folds * n_columns),
        *(*_dense_arguments(values, folds), clip, LEAST_RANGE, scalings),
    )
    return scalings


def dense_columns(values: Array, folds: FoldRows, scalings: Array, features: Array) -> Array:
    columns = cupy.empty((*folds.rows.shape, features.shape[1]))
    launch(
        "dense_columns",
        blocks_for(columns.size),
        *(*_dense_arguments(values, folds), scalings, features, features.shape[1], columns),
    )
    return columns


def dense_products(
    values: Array, folds: FoldRows, scalings: Array, features: Array, vectors: Array
) -> Array:
    scale = partial(dense_columns, values, folds, scalings)
    return products_by_tiles(cupy, scale, features, vectors, _SCALED_BYTES)


# From sparse values to lists of levels, and scaled sparse columns: sparse_binning.cu and sparse.cu.


def _sparse_arguments(X: SparseFolds) -> tuple[Array, Array, Array, int]:
    """Return the first arguments of each kernel that reads a sparse X."""
    return X.starts, X.rows, X.values.view(np.uint8), VALUE_TYPES.index(X.values.dtype.type)


def summarize_sparse(X: SparseFolds, n_distinct: int) -> Summary:
    n_folds = len(X.sizes)
    distinct = cupy.full((n_folds, n_distinct, X.n_features), np.inf)
    greatest, mean, deviation = (cupy.empty((n_folds, X.n_features)) for _ in range(3))
    launch(
        "summarize_sparse",
        blocks_for(mean.size * _WARP),
        *(*_sparse_arguments(X), X.repeats, X.sizes, *X.repeats.shape, X.n_features, n_distinct),
        *(distinct, greatest, mean, deviation),
    )
    return Summary(distinct=distinct, greatest=greatest, mean=mean, deviation=deviation)


def list_levels(X: SparseFolds, cuts: Array) -> LevelLists:
    n_folds, n_cuts, n_features = cuts.shape
    data = *_sparse_arguments(X), X.repeats, cuts, *X.repeats.shape, n_features, n_cuts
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
        *(*_sparse_arguments(X), X.repeats, X.sizes, scalings, *X.repeats.shape, X.n_features),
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
        *(*_sparse_arguments(X), scalings, features, means, factors),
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
        *(*_sparse_arguments(X), scalings, features, vectors),
        *(n_folds, X.n_features, m, n_samples, n_vectors, strip, products),
    )
    return products


# Information from lists of levels: lists.cu.


def list_by_sample(lists: LevelLists, features: Array) -> SampleLists:
    numbers = cupy.ascontiguousarray(lists.numbers(cupy, features))
    lengths = cupy.zeros(lists.repeats.size, np.int32)
    data = lists.starts, lists.rows, numbers, *numbers.shape[1:], lists.repeats.shape[1], lengths
    launch("count_by_sample", numbers.size, *data)
    starts = cupy.zeros(len(lengths) + 1, np.int64)
    starts[1:] = cupy.cumsum(lengths)
    cells = cupy.empty(int(starts[-1]), np.int32)
    launch("fill_by_sample", numbers.size, *data, starts, cells)
    return SampleLists(starts, cells, take_columns(cupy, lists.counts, features))


def listed_information(
    left: LevelLists, features: Array, right: SampleLists, table: Array, dtype: type
) -> Array:
    n_folds, n_levels, m = right.counts.shape
    bytes_per_feature = 4 * n_folds * left.n_listed_levels * (n_levels - 1) * m
    parts = [
        _information_of_run(left, features[:, part], right, table)
        for part in chunks(features.shape[1], bytes_per_feature, _CELL_BYTES)
    ]
    result = parts[0] if len(parts) == 1 else cupy.concatenate(parts, axis=1)
    return result.astype(dtype, copy=False)


def _information_of_run(
    left: LevelLists, features: Array, right: SampleLists, table: Array
) -> Array:
    n_folds, n_levels, m = right.counts.shape
    n_samples = left.repeats.shape[1]
    lines = cupy.ascontiguousarray(left.numbers(cupy, features)).reshape(n_folds, -1)
    cells = cupy.zeros((*lines.shape, (n_levels - 1) * m), np.int32)
    n_shares = max(1, min(_ENOUGH_BLOCKS // lines.size, n_samples // BLOCK))
    launch(
        "count_cells",
        lines.size * n_shares,
        *(left.starts, left.rows, lines, left.repeats, right.starts, right.cells),
        *(lines.shape[1], n_shares, n_samples, cells.shape[2], cells),
    )
    result = cupy.empty((*features.shape, m))
    launch(
        "sum_cells",
        blocks_for(result.size),
        *(cells, take_columns(cupy, left.counts, features), right.counts, table, *result.shape),
        *(left.counts.shape[1], n_levels, table.shape[1], result),
    )
    return result
