"""Information between features of thousands of samples, where counting is all the work.

The planes are turned so that a mask's words are adjacent. A cell is then one vectorised sum, held
in registers, and two levels of each feature share their loads.
"""

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.host import TILE_BYTES
from gpufs.backends.interface import ROUNDING_UNITS, UNIT, Planes
from gpufs.backends.numba.runtime import compiled, popcount, spread

_LEAST_WORDS = 128  # to repay what a pair costs beside its counting
_LEAST_FEATURES = 128  # on each side, to repay the turning
_TILE = 8


def suits(left: Planes, right: Planes) -> bool:
    narrower = min(left.entropy.shape[1], right.entropy.shape[1])
    return left.bits.shape[2] >= _LEAST_WORDS and narrower >= _LEAST_FEATURES


def information(left: Planes, right: Planes, result: np.ndarray) -> None:
    """Turn the right side a tile at a time, since it may be all the features."""
    n_folds, n_rows, n_columns = result.shape
    turned = _turned(left.bits)
    for columns in chunks(n_columns, right.bits[..., 0].nbytes, TILE_BYTES):
        other = _turned(right.bits[..., columns])
        spread(
            _information,
            n_folds * -(-n_rows // _TILE),
            left.bits.size * other[0, :, :, 0].size / 10,
            *(turned, left.counts, left.entropy, other, right.counts, right.entropy),
            *(columns.start, left.table, UNIT, ROUNDING_UNITS, left is right, result),
        )


def _turned(bits: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(bits, 3, 1))


@compiled
def _information(
    first: int,
    last: int,
    left_masks: np.ndarray,
    left_counts: np.ndarray,
    left_entropy: np.ndarray,
    right_masks: np.ndarray,
    right_counts: np.ndarray,
    right_entropy: np.ndarray,
    start: int,
    table: np.ndarray,
    unit: float,
    rounding_units: int,
    symmetric: bool,
    result: np.ndarray,
) -> None:
    """A task is a few rows, which stay in cache while every column passes them.

    `right_masks` are those of the columns from `start` on.
    """
    n_rows = result.shape[1]
    n_tiles = -(-result.shape[1] // _TILE)
    cells = np.empty((left_masks.shape[2], right_masks.shape[2]), np.int64)
    for task in range(first, last):
        fold = task // n_tiles
        top = task % n_tiles * _TILE
        for j in range(max(top, start) if symmetric else start, start + right_masks.shape[1]):
            for i in range(top, min(top + _TILE, n_rows)):
                counts = left_counts[fold, :, i], right_counts[fold, :, j]
                _count(left_masks[fold, i], right_masks[fold, j - start], *counts, cells)
                units = left_entropy[fold, i] + right_entropy[fold, j]
                for cell in cells.flat:
                    units -= table[fold, cell]
                result[fold, i, j] = units * unit if units > rounding_units else 0.0
                if symmetric:
                    result[fold, j, i] = result[fold, i, j]


@compiled
def _count(
    left: np.ndarray,
    right: np.ndarray,
    left_counts: np.ndarray,
    right_counts: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Fill a pair's table, 2 × 2 cells at a time. The margins give an odd last row or column."""
    height, width = cells.shape
    for a in range(0, height - 1, 2):
        for b in range(0, width - 1, 2):
            a0, a1, b0, b1 = left[a], left[a + 1], right[b], right[b + 1]
            n00 = n01 = n10 = n11 = 0
            for word in range(len(a0)):
                n00 += popcount(a0[word] & b0[word])
                n01 += popcount(a0[word] & b1[word])
                n10 += popcount(a1[word] & b0[word])
                n11 += popcount(a1[word] & b1[word])
            cells[a, b], cells[a, b + 1], cells[a + 1, b], cells[a + 1, b + 1] = n00, n01, n10, n11
    if width % 2:
        for a in range(height - height % 2):
            cells[a, -1] = left_counts[a] - cells[a, :-1].sum()
    if height % 2:
        for b in range(width):
            cells[-1, b] = right_counts[b] - cells[:-1, b].sum()
