"""Sparse arrays of many axes, whose last axis is the feature."""

import numpy as np
from scipy import sparse


def active_columns(array: sparse.coo_array, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of `array[index]` that hold anything, and their dense values."""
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
