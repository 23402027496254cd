"""From values to bit planes. A task is one fold of one strip of columns."""

import numpy as np

from gpufs.backends.interface import FoldRows, Summary
from gpufs.backends.numba.runtime import compiled, inlined, spread

_WIDE, _NARROW = 256, 32  # narrow strips leave work for every thread when columns are few
_MISSING = 255


@inlined
def _strip(n_columns: int) -> int:
    return _WIDE if n_columns > _WIDE else _NARROW


def _n_tasks(n_folds: int, n_columns: int) -> int:
    return n_folds * -(-n_columns // _strip.py_func(n_columns))


@compiled
def _locate(task: int, n_columns: int) -> tuple[int, int, int]:
    """Return a task's fold, and the start and stop of its strip."""
    width = _strip(n_columns)
    n_strips = -(-n_columns // width)
    start = task % n_strips * width
    return task // n_strips, start, min(start + width, n_columns)


def summarize(values: np.ndarray, folds: FoldRows, n_distinct: int) -> Summary:
    n_folds, n_columns = len(folds.sizes), values.shape[1]
    smallest = np.full((n_folds, n_distinct, n_columns), np.inf)
    greatest = np.full((n_folds, n_columns), -np.inf)
    mean, deviation, *scratch = np.zeros((4, n_folds, n_columns))
    spread(
        _summarize,
        _n_tasks(n_folds, n_columns),
        3 * folds.rows.size * n_columns,
        *(values, folds.rows, folds.sizes, smallest, greatest, mean, deviation, *scratch),
    )
    return Summary(smallest, greatest, mean, deviation)


@compiled
def _summarize(
    first: int,
    last: int,
    values: np.ndarray,
    fold_rows: np.ndarray,
    sizes: np.ndarray,
    smallest: np.ndarray,
    greatest: np.ndarray,
    means: np.ndarray,
    deviations: np.ndarray,
    counts: np.ndarray,
    half_ranges: np.ndarray,
) -> None:
    for task in range(first, last):
        fold, start, stop = _locate(task, values.shape[1])
        rows, width = fold_rows[fold, : sizes[fold]], stop - start
        low, high = smallest[fold, 0, start:stop], greatest[fold, start:stop]
        mean, deviation = means[fold, start:stop], deviations[fold, start:stop]
        count, half_range = counts[fold, start:stop], half_ranges[fold, start:stop]

        # Every comparison with NaN is false, which leaves missing values out.
        for row in rows:
            x = values[row, start:stop]
            for j in range(width):
                value, least, most = x[j], low[j], high[j]
                low[j] = value if value < least else least
                high[j] = value if value > most else most
                count[j] += 1.0 if value == value else 0.0
        for j in range(width):
            half = high[j] / 2 - low[j] / 2
            half_range[j] = half if half > 0 else 1.0

        for row in rows:
            x = values[row, start:stop]
            for j in range(width):
                position = (x[j] / 2 - low[j] / 2) / half_range[j]
                mean[j] += position if position == position else 0.0
        for j in range(width):
            mean[j] /= max(count[j], 1.0)
        for row in rows:
            x = values[row, start:stop]
            for j in range(width):
                offset = (x[j] / 2 - low[j] / 2) / half_range[j] - mean[j]
                deviation[j] += offset * offset if offset == offset else 0.0
        for j in range(width):
            deviation[j] = np.sqrt(deviation[j] / max(count[j], 1.0))

        for rank in range(1, smallest.shape[1]):
            previous, found = smallest[fold, rank - 1, start:stop], smallest[fold, rank, start:stop]
            n_unfinished = 0
            for j in range(width):
                n_unfinished += previous[j] < high[j]
            if n_unfinished == 0:
                break
            for row in rows:
                x = values[row, start:stop]
                for j in range(width):
                    value, least = x[j], found[j]
                    found[j] = value if (value > previous[j]) & (value < least) else least


def assign_levels(values: np.ndarray, folds: FoldRows, cuts: np.ndarray) -> np.ndarray:
    levels = np.zeros((*folds.rows.shape, values.shape[1]), np.uint8)
    n_tasks, nanoseconds = _n_tasks(len(levels), values.shape[1]), levels.size * cuts.shape[1] / 2
    spread(_assign_levels, n_tasks, nanoseconds, values, folds.rows, folds.sizes, cuts, levels)
    if levels.max() == _MISSING:
        spread(_fill_missing, n_tasks, levels.size, levels, folds.sizes, cuts.shape[1] + 1)
    return levels


@compiled
def _assign_levels(
    first: int,
    last: int,
    values: np.ndarray,
    fold_rows: np.ndarray,
    sizes: np.ndarray,
    cuts: np.ndarray,
    levels: np.ndarray,
) -> None:
    n_cuts = cuts.shape[1]
    for task in range(first, last):
        fold, start, stop = _locate(task, values.shape[1])
        for sample in range(sizes[fold]):
            x, level = values[fold_rows[fold, sample], start:stop], levels[fold, sample, start:stop]
            for k in range(n_cuts):
                cut = cuts[fold, k, start:stop]
                for j in range(len(x)):
                    level[j] += x[j] > cut[j]
            for j in range(len(x)):
                level[j] |= (x[j] != x[j]) * _MISSING


@compiled
def _fill_missing(
    first: int, last: int, levels: np.ndarray, sizes: np.ndarray, n_levels: int
) -> None:
    for task in range(first, last):
        fold, start, stop = _locate(task, levels.shape[2])
        strip = levels[fold, : sizes[fold], start:stop]
        counts = np.zeros((stop - start, _MISSING + 1), np.int32)
        for row in strip:
            for j, level in enumerate(row):
                counts[j, level] += 1
        for j in range(stop - start):
            if counts[j, _MISSING] == 0:
                continue
            commonest = counts[j, :n_levels].argmax()
            for row in strip:
                if row[j] == _MISSING:
                    row[j] = commonest


def pack(levels: np.ndarray, sizes: np.ndarray, n_levels: int) -> tuple[np.ndarray, np.ndarray]:
    n_folds, n_samples, n_columns = levels.shape
    bits = np.zeros((n_folds, n_levels, -(-n_samples // 64), n_columns), np.uint64)
    spread(_pack, _n_tasks(n_folds, n_columns), levels.size, levels, sizes, bits)
    return bits, np.bitwise_count(bits).sum(axis=2, dtype=np.int32)


@compiled
def _pack(first: int, last: int, levels: np.ndarray, sizes: np.ndarray, bits: np.ndarray) -> None:
    for task in range(first, last):
        fold, start, stop = _locate(task, levels.shape[2])
        for sample in range(sizes[fold]):
            level, words = levels[fold, sample, start:stop], bits[fold, :, sample // 64, start:stop]
            bit = np.uint64(1) << np.uint64(sample % 64)
            for j in range(len(level)):
                words[level[j], j] |= bit
