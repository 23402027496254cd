"""Launching kernels/information.cu."""

from collections.abc import Callable
from functools import partial

import cupy
import numpy as np

from gpufs.backends.cupy.launch import blocks_for, c_type, launch
from gpufs.backends.interface import Array, Planes
from gpufs.backends.within import averaged_rows

_PAIR_TILE = 64  # TILE in the kernels
_FEW_ROWS = 16  # fewer leave most of a tile's threads idle
_FEW_MASKS = 24  # for each feature; with more, a tile's shared loads repay gathering its rows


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


def information_within(planes: Planes, shares: Array) -> Callable[[Array], Array]:
    return partial(averaged_rows, cupy, information_rows, planes, shares)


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
    return "true" if left.bits.shape[1] == right.bits.shape[1] == 3 else "false"
