"""Summarising one-byte values, such as genotypes, from a count of each value in each column."""

import numpy as np

from gpufs.backends.interface import FoldRows, Summary
from gpufs.backends.numba.runtime import compiled, spread

_N_VALUES = 256
_STRIP = 64  # columns whose counts stay in cache


def summarize(values: np.ndarray, folds: FoldRows, n_distinct: int) -> Summary:
    n_folds = len(folds.sizes)
    n_columns = values.shape[1]
    distinct = np.full((n_folds, n_distinct, n_columns), np.inf)
    greatest, mean, deviation = np.empty((3, n_folds, n_columns))
    spread(
        _summarize,
        n_folds * -(-n_columns // _STRIP),
        (folds.rows.size + n_folds * _N_VALUES) * n_columns,
        *(values, folds.rows, folds.sizes, distinct, greatest, mean, deviation),
    )
    return Summary(distinct=distinct, greatest=greatest, mean=mean, deviation=deviation)


@compiled
def _summarize(
    first: int,
    last: int,
    values: np.ndarray,
    fold_rows: np.ndarray,
    sizes: np.ndarray,
    distinct: np.ndarray,
    greatest: np.ndarray,
    means: np.ndarray,
    deviations: np.ndarray,
) -> None:
    n_strips = -(-values.shape[1] // _STRIP)
    all_counts = np.zeros((_N_VALUES, _STRIP), np.int32)  # a value has the row of its own bits
    for task in range(first, last):
        fold, start = task // n_strips, task % n_strips * _STRIP
        size = sizes[fold]
        least, most = np.int64(_N_VALUES), np.int64(-_N_VALUES)
        for row in fold_rows[fold, :size]:
            x = values[row, start : start + _STRIP]
            for j in range(len(x)):
                all_counts[np.uint8(x[j]), j] += 1
                least, most = min(least, np.int64(x[j])), max(most, np.int64(x[j]))

        for j in range(min(_STRIP, values.shape[1] - start)):
            counts = all_counts[:, j]
            n_found = total = low = high = 0
            for value in range(least, most + 1):
                if counts[np.uint8(value)] == 0:
                    continue
                if n_found == 0:
                    low = value
                if n_found < distinct.shape[1]:
                    distinct[fold, n_found, start + j] = value
                n_found += 1
                high = value
                total += counts[np.uint8(value)] * (value - low)
            mean = total / size
            squares = 0.0
            for value in range(low, high + 1):
                squares += counts[np.uint8(value)] * (value - low - mean) ** 2
                counts[np.uint8(value)] = 0
            greatest[fold, start + j] = high
            means[fold, start + j] = mean / max(high - low, 1)
            deviations[fold, start + j] = np.sqrt(squares / size) / max(high - low, 1)
