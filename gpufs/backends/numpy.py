"""The back end that runs anywhere. `gpufs.backends.interface` documents each primitive."""

from collections.abc import Iterator

import numpy as np

from gpufs.backends.host import BATCH_BYTES, LP_SOLVER, TILE_BYTES, free_bytes, to_device, to_host
from gpufs.backends.interface import (
    MIN_CURVATURE,
    ROUNDING_UNITS,
    UNIT,
    FoldRows,
    Kinks,
    Planes,
    Summary,
)

__all__ = ["BATCH_BYTES", "LP_SOLVER", "TILE_BYTES", "free_bytes", "to_device", "to_host"]

xp = np

_TILE = 256  # features on each side of a tile of pairs; its temporaries stay in cache
_WORDS_AT_ONCE = 64  # keeps indicator matrices small, and their float32 products exact


def probe() -> None:
    """NumPy runs wherever it imports."""


def describe() -> str:
    return f"CPU, NumPy {np.__version__}"


def summarize(values: np.ndarray, folds: FoldRows, n_distinct: int) -> Summary:
    n_folds, n_columns = len(folds.sizes), values.shape[1]
    smallest = np.full((n_folds, n_distinct, n_columns), np.inf)
    greatest, mean, deviation = np.empty((3, n_folds, n_columns))
    for fold, size in enumerate(folds.sizes):
        x = values[folds.rows[fold, :size]]
        previous = np.full(n_columns, -np.inf)
        for rank in range(n_distinct):
            previous = smallest[fold, rank] = np.where(x > previous, x, np.inf).min(axis=0)
            if np.isinf(previous).all():
                break
        present = ~np.isnan(x)
        count = np.maximum(present.sum(axis=0), 1)
        low, greatest[fold] = smallest[fold, 0], np.where(present, x, -np.inf).max(axis=0)
        half_range = greatest[fold] / 2 - low / 2
        position = (x / 2 - low / 2) / np.where(half_range > 0, half_range, 1.0)
        mean[fold] = np.nansum(position, axis=0) / count
        deviation[fold] = np.sqrt(np.nansum((position - mean[fold]) ** 2, axis=0) / count)
    return Summary(smallest, greatest, mean, deviation)


def assign_levels(values: np.ndarray, folds: FoldRows, cuts: np.ndarray) -> np.ndarray:
    levels = np.zeros((*folds.rows.shape, values.shape[1]), np.uint8)
    for fold, size in enumerate(folds.sizes):
        x, level = values[folds.rows[fold, :size]], levels[fold, :size]
        for cut in cuts[fold]:
            level += x > cut
        missing = np.isnan(x)
        if missing.any():
            counts = [((level == k) & ~missing).sum(axis=0) for k in range(cuts.shape[1] + 1)]
            np.copyto(level, np.argmax(counts, axis=0).astype(np.uint8), where=missing)
    return levels


def pack(levels: np.ndarray, sizes: np.ndarray, n_levels: int) -> tuple[np.ndarray, np.ndarray]:
    n_folds, n_samples, n_columns = levels.shape
    n_words = -(-n_samples // 64)
    in_fold = np.arange(n_samples) < sizes[:, None, None]
    by_column = np.ascontiguousarray(levels.transpose(0, 2, 1))
    mask = np.zeros((n_folds, n_columns, 64 * n_words), bool)
    bits = np.empty((n_folds, n_levels, n_words, n_columns), np.uint64)
    for level in range(n_levels):
        mask[..., :n_samples] = (by_column == level) & in_fold
        bits[:, level] = np.packbits(mask, axis=2, bitorder="little").view("<u8").transpose(0, 2, 1)
    return bits, np.bitwise_count(bits).sum(axis=2, dtype=np.int32)


def information(left: Planes, right: Planes, dtype: type) -> np.ndarray:
    result: np.ndarray = np.empty((*left.entropy.shape, right.entropy.shape[1]), dtype)
    for fold, rows, columns, joint in _joint_entropy_tiles(left, right):
        units = left.entropy[fold, rows, None] + right.entropy[fold, columns] - joint
        result[fold, rows, columns] = np.where(units > ROUNDING_UNITS, units * UNIT, 0.0)
        if left is right:
            result[fold, columns, rows] = result[fold, rows, columns].T
    return result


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
    left_counts, right_counts = left.counts[fold, :, rows], right.counts[fold, :, columns]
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


def add_weighted_rows(total: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> None:
    for fold, problem in np.argwhere(weights.any(axis=2)):
        used = np.flatnonzero(weights[fold, problem])
        # einsum, unlike BLAS, treats every column alike, so equal columns stay exactly tied.
        total[fold, problem] += np.einsum("k,kj", weights[fold, problem, used], rows[fold, used])


def smo(
    Q: np.ndarray,
    scale: np.ndarray,
    gradient: np.ndarray,
    weights: np.ndarray,
    tol: np.ndarray,
    max_steps: np.ndarray,
) -> np.ndarray:
    steps = np.zeros(scale.shape, np.int64)
    for at, factor in np.ndenumerate(scale):
        steps[at] = _smo(
            Q[at[0]], factor, gradient[at], weights[at], tol.item(at), max_steps.item(at)
        )
    return steps


def _smo(
    Q: np.ndarray,
    scale: float,
    gradient: np.ndarray,
    weights: np.ndarray,
    tol: float,
    max_steps: int,
) -> int:
    """Move weight to the variable of least gradient, from the one whose move gains most.

    This is the second-order pair choice of Fan, Chen and Lin (2005).
    """
    diagonal = Q.diagonal().copy()
    for n_steps in range(max_steps):
        taker = gradient.argmin()
        gap = np.where(weights > 0, gradient - gradient[taker], 0.0)
        if gap.max() <= tol:
            return n_steps
        curvature = np.maximum(scale * (diagonal[taker] + diagonal - 2 * Q[taker]), MIN_CURVATURE)
        reach = gap / curvature
        giver = (gap * reach).argmax()
        step = min(reach[giver], weights[giver])
        weights[taker] += step
        weights[giver] -= step
        gradient += (step * scale) * (Q[taker] - Q[giver])
    return max_steps


def admm_step(
    kinks: Kinks,
    step: np.ndarray,
    age: np.ndarray,
    done: int,
    sign: float,
    anchor: np.ndarray,
    projected: np.ndarray,
    reflected: np.ndarray,
    state: np.ndarray,
) -> None:
    image = sign * (2 * projected - reflected)
    state[:] = image + 1 / (age[:, :, None] + done + 2) * (anchor - image)
    reflected[:] = state - 2 * np.clip(state - kinks.place[:, None], *kinks.limits(np, step))
