"""Information from bit planes, by AND and popcount. A task is one tile of one fold's pairs.

`many_samples`, `few_samples` and `small_classes` are quicker on some shapes of data, and the
`suits` of each tells which. The loops here take any shape.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpufs.backends.generic import rows_within_classes
from gpufs.backends.interface import ROUNDING_UNITS, UNIT, Planes
from gpufs.backends.numba import few_samples, many_samples, small_classes
from gpufs.backends.numba.runtime import compiled, look_up, popcount, small_to_float, spread

_TILE = 256
_SCRATCH_ROWS = 2
_LOW_HALF = 2**32 - 1


def information(left: Planes, right: Planes, dtype: type) -> np.ndarray:
    result: np.ndarray = np.empty((*left.entropy.shape, right.entropy.shape[1]), dtype)
    if many_samples.suits(left, right):
        many_samples.information(left, right, result)
    elif few_samples.suits(left, right):
        few_samples.information(left, right, result)
    else:
        spread(
            _information,
            *_tiles_and_cost(left, right),
            *(left.bits, left.counts, left.entropy, right.bits, right.counts, right.entropy),
            *(left.table, UNIT, ROUNDING_UNITS, left is right, result),
        )
    return result


def information_rows(planes: Planes, features: np.ndarray, dtype: type) -> np.ndarray:
    return information(planes.take(np, features), planes, dtype)


def information_within(planes: Planes, shares: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that gives a feature's row within classes, averaged by `shares`."""
    if small_classes.suits(planes):
        return small_classes.SmallClasses(planes, shares).rows
    return partial(rows_within_classes, np, information_rows, planes, shares)


def joint_entropy_sum(planes: Planes) -> np.ndarray:
    if few_samples.suits(planes, planes):
        return few_samples.joint_entropy_sum(planes)
    n_tasks, nanoseconds = _tiles_and_cost(planes, planes)
    totals = np.zeros(n_tasks, np.int64)
    spread(_tile_sums, n_tasks, nanoseconds, planes.bits, planes.counts, planes.table, totals)
    return totals.reshape(len(planes.bits), -1).sum(axis=1, dtype=np.float64)


def _tiles_and_cost(left: Planes, right: Planes) -> tuple[int, float]:
    """Return the number of tiles and their rough cost in nanoseconds."""
    n_folds, n_rows = left.entropy.shape
    n_tiles = -(-n_rows // _TILE) * -(-right.entropy.shape[1] // _TILE)
    return n_folds * n_tiles, left.bits.size * right.counts[0].size / 4


@compiled
def _locate(task: int, n_rows: int, n_columns: int) -> tuple[int, int, int, int, int]:
    """Return a task's fold, and its tile's top, bottom, start and stop."""
    n_down = -(-n_rows // _TILE)
    n_across = -(-n_columns // _TILE)
    top = task // n_across % n_down * _TILE
    start = task % n_across * _TILE
    fold = task // (n_down * n_across)
    return fold, top, min(top + _TILE, n_rows), start, min(start + _TILE, n_columns)


@compiled
def _information(
    first: int,
    last: int,
    left_bits: np.ndarray,
    left_counts: np.ndarray,
    left_entropy: np.ndarray,
    right_bits: np.ndarray,
    right_counts: np.ndarray,
    right_entropy: np.ndarray,
    table: np.ndarray,
    unit: float,
    rounding_units: int,
    symmetric: bool,
    result: np.ndarray,
) -> None:
    joint = np.empty(_TILE, np.int64)
    scratch = np.empty((_SCRATCH_ROWS, _TILE), np.int64)
    for task in range(first, last):
        fold, top, bottom, start, stop = _locate(task, result.shape[1], result.shape[2])
        if symmetric and start < top:
            continue
        left = left_bits[fold], left_counts[fold]
        right = right_bits[fold], right_counts[fold]
        entropy = right_entropy[fold, start:stop]
        for row in range(top, bottom):
            _joint_entropy(left, right, table[fold], row, start, stop, scratch, joint)
            out = result[fold, row, start:stop]
            for j in range(len(out)):
                units = left_entropy[fold, row] + entropy[j] - joint[j]
                out[j] = small_to_float(units) * unit if units > rounding_units else 0.0
        if symmetric and start > top:
            for column in range(start, stop):
                for row in range(top, bottom):
                    result[fold, column, row] = result[fold, row, column]


@compiled
def _tile_sums(
    first: int,
    last: int,
    bits: np.ndarray,
    counts: np.ndarray,
    table: np.ndarray,
    totals: np.ndarray,
) -> None:
    joint = np.empty(_TILE, np.int64)
    scratch = np.empty((_SCRATCH_ROWS, _TILE), np.int64)
    for task in range(first, last):
        fold, top, bottom, start, stop = _locate(task, bits.shape[3], bits.shape[3])
        if start < top:
            continue
        planes = bits[fold], counts[fold]
        total = 0
        for row in range(top, bottom):
            _joint_entropy(planes, planes, table[fold], row, start, stop, scratch, joint)
            for j in range(stop - start):
                total += joint[j]
        totals[task] = total if start == top else 2 * total


@compiled
def _joint_entropy(
    left: tuple[np.ndarray, np.ndarray],
    right: tuple[np.ndarray, np.ndarray],
    table: np.ndarray,
    row: int,
    start: int,
    stop: int,
    scratch: np.ndarray,
    joint: np.ndarray,
) -> None:
    """Fill `joint` for left feature `row` and right features `start` to `stop`.

    Each side is its (bits, counts).
    """
    left_bits, left_counts = left
    right_bits, right_counts = right
    n_words = left_bits.shape[1]
    width = stop - start

    if len(left_bits) == 3 and len(right_bits) == 3:
        # Four cells and the margins give the whole 3 × 3 table. A word holds two 32-bit counts.
        upper, lower = scratch[0], scratch[1]
        for j in range(width):
            upper[j] = lower[j] = 0
        for word in range(n_words):
            a0, a1 = left_bits[0, word, row], left_bits[1, word, row]
            b0, b1 = right_bits[0, word, start:stop], right_bits[1, word, start:stop]
            for j in range(width):
                upper[j] += popcount(a0 & b0[j]) << 32 | popcount(a0 & b1[j])
                lower[j] += popcount(a1 & b0[j]) << 32 | popcount(a1 & b1[j])
        row0, row1, row2 = left_counts[0, row], left_counts[1, row], left_counts[2, row]
        column0, column1 = right_counts[0, start:stop], right_counts[1, start:stop]
        for j in range(width):
            n00, n01, n10, n11 = (
                upper[j] >> 32,
                upper[j] & _LOW_HALF,
                lower[j] >> 32,
                lower[j] & _LOW_HALF,
            )
            n20, n21 = column0[j] - n00 - n10, column1[j] - n01 - n11
            joint[j] = (
                look_up(table, n00)
                + look_up(table, n01)
                + look_up(table, row0 - n00 - n01)
                + look_up(table, n10)
                + look_up(table, n11)
                + look_up(table, row1 - n10 - n11)
                + look_up(table, n20)
                + look_up(table, n21)
                + look_up(table, row2 - n20 - n21)
            )
        return

    cell = scratch[0]
    for j in range(width):
        joint[j] = 0
    for other in range(len(right_bits)):
        n_members = 0
        for count in right_counts[other, start:stop]:
            n_members += count
        for level in range(len(left_bits)):
            if n_members == 0 or left_counts[level, row] == 0:
                continue
            for j in range(width):
                cell[j] = 0
            for word in range(n_words):
                a, b = left_bits[level, word, row], right_bits[other, word, start:stop]
                for j in range(width):
                    cell[j] += popcount(a & b[j])
            for j in range(width):
                joint[j] += look_up(table, cell[j])
