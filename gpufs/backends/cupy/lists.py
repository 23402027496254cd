"""Launching kernels/lists.cu."""

import cupy
import numpy as np

from gpufs._utils.arrays import chunks, take_columns
from gpufs.backends.cuda_sources import BLOCK
from gpufs.backends.cupy.launch import blocks_for, launch
from gpufs.backends.interface import Array
from gpufs.backends.sparse import LevelLists, SampleLists

_CELL_BYTES = 32 << 20  # that one launch counts into, so that its atomic sums stay in cache
_ENOUGH_BLOCKS = 1024  # to occupy a large GPU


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
        _information(left, features[:, part], right, table)
        for part in chunks(features.shape[1], bytes_per_feature, _CELL_BYTES)
    ]
    result = parts[0] if len(parts) == 1 else cupy.concatenate(parts, axis=1)
    return result.astype(dtype, copy=False)


def _information(left: LevelLists, features: Array, right: SampleLists, table: Array) -> Array:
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
