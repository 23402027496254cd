"""From values to bit planes."""

import numpy as np

from gpufs.backends.interface import EXTRA_GLANCED, FoldRows, Summary


def summarize(values: np.ndarray, folds: FoldRows, n_distinct: int) -> Summary:
    n_folds = len(folds.sizes)
    n_columns = values.shape[1]
    distinct = np.empty((n_folds, n_distinct, n_columns))
    greatest, mean, deviation = np.empty((3, n_folds, n_columns))
    for fold, rows in enumerate(folds.on_host):
        x = values[rows].astype(np.float64, copy=False)
        present = ~np.isnan(x)
        count = np.maximum(present.sum(axis=0), 1)
        low = np.where(present, x, np.inf).min(axis=0)
        greatest[fold] = np.where(present, x, -np.inf).max(axis=0)
        half_range = greatest[fold] / 2 - low / 2
        position = (x / 2 - low / 2) / np.where(half_range > 0, half_range, 1.0)
        mean[fold] = np.nansum(position, axis=0) / count
        deviation[fold] = np.sqrt(np.nansum((position - mean[fold]) ** 2, axis=0) / count)

        distinct[fold] = _list_distinct(x[: n_distinct + EXTRA_GLANCED], low, n_distinct)
        if np.isinf(distinct[fold, -1]).any():
            distinct[fold] = _list_distinct(x, low, n_distinct)
    return Summary(distinct=distinct, greatest=greatest, mean=mean, deviation=deviation)


def _list_distinct(x: np.ndarray, low: np.ndarray, n_distinct: int) -> np.ndarray:
    """List `low` and then each column's next greater values, padded with +inf."""
    distinct = np.full((n_distinct, len(low)), np.inf)
    distinct[0] = low
    for rank in range(1, n_distinct):
        distinct[rank] = np.where(x > distinct[rank - 1], x, np.inf).min(axis=0)
        if np.isinf(distinct[rank]).all():
            break
    return distinct


def assign_levels(values: np.ndarray, folds: FoldRows, cuts: np.ndarray) -> np.ndarray:
    levels = np.zeros((*folds.rows.shape, values.shape[1]), np.uint8)
    for fold, size in enumerate(folds.sizes):
        x = values[folds.rows[fold, :size]]
        level = levels[fold, :size]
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
