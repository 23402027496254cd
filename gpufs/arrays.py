"""Small array routines. Those that take `xp` work on either device."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gpufs.backends.interface import Array


def marked_first(xp: Any, marks: Array) -> Array:
    """List each row's marked columns in order, padded to one length with unmarked ones."""
    width = int(marks.sum(axis=-1).max())
    return xp.argsort(~marks, axis=-1, kind="stable")[..., :width]


def take_columns(xp: Any, array: Array, columns: Array) -> Array:
    """Take columns[f] from the last axis of array[f], for each fold f."""
    if len(columns) == 1:
        return array.take(columns[0], axis=-1)
    starts = xp.arange(math.prod(array.shape[:-1])) * array.shape[-1]
    index = starts.reshape(len(columns), -1, 1) + columns[:, None]
    return xp.take(array, index.reshape(*array.shape[:-1], columns.shape[1]))


def put_columns(xp: Any, array: Array, columns: Array, values: Array) -> None:
    """Undo `take_columns` for an array (folds, problems, features)."""
    folds, problems = xp.arange(array.shape[0]), xp.arange(array.shape[1])
    array[folds[:, None, None], problems[:, None], columns[:, None]] = values


def join_sparse(arrays: Sequence[sparse.coo_array], axis: int) -> sparse.coo_array:
    starts = np.cumsum([0, *(array.shape[axis] for array in arrays)])
    coords = np.concatenate([array.coords for array in arrays], axis=1, dtype=np.int64)
    coords[axis] += np.repeat(starts[:-1], [array.nnz for array in arrays])
    shape = (*arrays[0].shape[:axis], int(starts[-1]), *arrays[0].shape[axis + 1 :])
    return sparse.coo_array((np.concatenate([a.data for a in arrays]), tuple(coords)), shape=shape)
