"""Small array routines that work on either device."""

from typing import Any

from gpufs.backends.interface import Array


def marked_first(xp: Any, marks: Array) -> Array:
    """List each row's marked columns in order, padded to one length with unmarked ones."""
    width = int(marks.sum(axis=-1).max())
    return xp.argsort(~marks, axis=-1, kind="stable")[..., :width]


def take_columns(xp: Any, array: Array, columns: Array) -> Array:
    """Take columns[f] from the last axis of array[f], for each fold f."""
    index = columns.reshape(len(columns), *(1,) * (array.ndim - 2), columns.shape[1])
    return xp.ascontiguousarray(xp.take_along_axis(array, index, axis=array.ndim - 1))


def put_columns(xp: Any, array: Array, columns: Array, values: Array) -> None:
    """Undo `take_columns` for an array (folds, problems, features)."""
    folds, problems = xp.arange(array.shape[0]), xp.arange(array.shape[1])
    array[folds[:, None, None], problems[:, None], columns[:, None]] = values
