"""Information from bit planes, by products of indicator matrices."""

from collections.abc import Iterator

import numpy as np

from gpufs.backends.interface import ROUNDING_UNITS, UNIT, Planes

_TILE = 256  # features on each side of a tile of pairs; its temporaries stay in cache
_WORDS_AT_ONCE = 64  # keeps indicator matrices small, and their float32 products exact


def information(left: Planes, right: Planes, dtype: type) -> np.ndarray:
    result: np.ndarray = np.empty((*left.entropy.shape, right.entropy.shape[1]), dtype)
    for fold, rows, columns, joint in _joint_entropy_tiles(left, right):
        units = left.entropy[fold, rows, None] + right.entropy[fold, columns] - joint
        result[fold, rows, columns] = np.where(units > ROUNDING_UNITS, units * UNIT, 0.0)
        if left is right:
            result[fold, columns, rows] = result[fold, rows, columns].T
    return result


def information_rows(planes: Planes, features: np.ndarray, dtype: type) -> np.ndarray:
    return information(planes.take(np, features), planes, dtype)


def joint_entropy_sum(planes: Planes) -> np.ndarray:
    totals = np.zeros(len(planes.bits))
    for fold, rows, columns, joint in _joint_entropy_tiles(planes, planes):
        totals[fold] += int(joint.sum()) * (1 if rows == columns else 2)
    return totals


def _joint_entropy_tiles(
    left: Planes, right: Planes
) -> Iterator[tuple[int, slice, slice, np.ndarray]]:
    """Yield the joint entropies tile by tile; of a symmetric matrix, only the upper tiles."""
    for fold in range(len(left.bits)):
        for top in range(0, left.entropy.shape[1], _TILE):
            rows = slice(top, top + _TILE)
            for start in range(top if left is right else 0, right.entropy.shape[1], _TILE):
                columns = slice(start, start + _TILE)
                yield fold, rows, columns, _joint_entropy(left, right, fold, rows, columns)


def _joint_entropy(
    left: Planes, right: Planes, fold: int, rows: slice, columns: slice
) -> np.ndarray:
    """Sum the table over the cells of each pair. The margins give each side's last level."""
    table = left.table[fold]
    left_counts = left.counts[fold, :, rows]
    right_counts = right.counts[fold, :, columns]
    right_bits = right.bits[fold, :-1, :, columns]
    joint = np.zeros((left_counts.shape[1], right_counts.shape[1]), np.int64)
    last_row = np.repeat(right_counts[:, None].astype(np.intp), len(joint), axis=1)
    for level, count in enumerate(left_counts[:-1]):
        cells = _overlaps(left.bits[fold, level, :, rows], right_bits)
        last_cell = count[:, None] - cells.sum(axis=0)
        for other, cell in enumerate([*cells, last_cell]):
            joint += table.take(cell)
            last_row[other] -= cell
    for cell in last_row:
        joint += table.take(cell)
    return joint


def _overlaps(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Count the bits that masks (words, r) share with masks (levels, words, c): (levels, r, c).

    A product of indicator matrices is several times faster than `np.bitwise_count`.
    """
    parts = (
        (_indicators(left[words]) @ _indicators(right[:, words]).mT).astype(np.intp)
        for words in (slice(w, w + _WORDS_AT_ONCE) for w in range(0, len(left), _WORDS_AT_ONCE))
    )
    return sum(parts, start=next(parts))


def _indicators(bits: np.ndarray) -> np.ndarray:
    as_bytes = np.ascontiguousarray(bits.mT).view(np.uint8)
    return np.unpackbits(as_bytes, axis=-1).astype(np.float32)
