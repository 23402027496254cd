"""Small routines for dense and sparse arrays, whose last axis is the feature.

Those that take `xp` work on either device.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

Array: TypeAlias = Any  # a NumPy or a CuPy array, according to the back end


def chunks(n_items: int, bytes_each: int, budget: int) -> Iterator[slice]:
    """Cut items into nearly equal runs within `budget`. A run has at least one item."""
    n_chunks = -(-n_items // max(1, budget // bytes_each))
    for k in range(n_chunks):
        yield slice(n_items * k // n_chunks, n_items * (k + 1) // n_chunks)


def take_columns(xp: Any, array: Array, columns: Array) -> Array:
    """Take columns[f] from the last axis of array[f], for each fold f."""
    if len(columns) == 1:
        return array.take(columns[0], axis=-1)
    starts = xp.arange(math.prod(array.shape[:-1])) * array.shape[-1]
    index = starts.reshape(len(columns), -1, 1) + columns[:, None]
    return xp.take(array, index.reshape(*array.shape[:-1], columns.shape[1]))


def put_columns(xp: Any, array: Array, columns: Array, values: Array) -> None:
    """Write `values` where `take_columns` would read, in an array (folds, problems, features)."""
    if len(columns) == 1:
        array[:, :, columns[0]] = values
        return
    folds = xp.arange(array.shape[0])
    problems = xp.arange(array.shape[1])
    array[folds[:, None, None], problems[:, None], columns[:, None]] = values


def side_by_side(xp: Any, parts: Sequence[Array]) -> Array:
    """Join arrays along their last axis. A single one is not copied."""
    return parts[0] if len(parts) == 1 else xp.concatenate(parts, axis=-1)


def descending(xp: Any, values: Array, tie: float) -> Array:
    """Return each row's columns by descending value. Values within `tie` keep their order."""
    n_columns = values.shape[1]
    order = xp.argsort(-values, axis=1)
    ordered = take_columns(xp, values, order)
    tier = xp.zeros(order.shape, np.int64)
    tier[:, 1:] = xp.cumsum(ordered[:, 1:] < ordered[:, :-1] - tie, axis=1)
    return xp.sort(tier * n_columns + order, axis=1) % n_columns


def descending_by_two(xp: Any, first: Array, second: Array, tie: float) -> Array:
    """Return each row's columns by descending `first`. Ties go by `second`, and then by index."""
    by_second = descending(xp, second, tie)
    return take_columns(xp, by_second, descending(xp, take_columns(xp, first, by_second), tie))


def join_sparse(arrays: Sequence[sparse.coo_array], axis: int) -> sparse.coo_array:
    """Concatenate sparse arrays of any number of axes."""
    starts = np.cumsum([0, *(array.shape[axis] for array in arrays)])
    coords = np.concatenate([array.coords for array in arrays], axis=1, dtype=np.int64)
    coords[axis] += np.repeat(starts[:-1], [array.nnz for array in arrays])
    shape = (*arrays[0].shape[:axis], int(starts[-1]), *arrays[0].shape[axis + 1 :])
    return sparse.coo_array((np.concatenate([a.data for a in arrays]), tuple(coords)), shape=shape)


def active_columns(array: sparse.coo_array, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of `array[index]` that have any entry, and their values as dense."""
    first, *others = array.coords
    wanted = first == index
    *leading, column = (coordinates[wanted] for coordinates in others)
    columns, place = np.unique(column, return_inverse=True)
    values = np.zeros((*array.shape[1:-1], len(columns)))
    values[(*leading, place)] = array.data[wanted]
    return columns.astype(np.intp), values


def scale_columns(array: sparse.coo_array, factors: np.ndarray) -> sparse.coo_array:
    """Multiply each column by its factor, which SciPy does only for two axes."""
    scaled = array.data * factors[array.coords[-1]]
    return sparse.coo_array((scaled, array.coords), shape=array.shape)
