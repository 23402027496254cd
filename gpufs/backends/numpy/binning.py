"""From values to bit planes."""

import numpy as np

from gpufs.backends.interface import EXTRA_GLANCED, ON_THE_CUT, FoldRows, Summary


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


def fit_cuts(
    summary: Summary, method: str, n_std: float, quantiles: np.ndarray | None
) -> np.ndarray:
    distinct = summary.distinct
    n_bins = summary.distinct.shape[1] - 1
    few_values = distinct[:, -1:] == np.inf
    low = np.where(few_values, 0.0, distinct[:, :1])
    high = np.where(few_values, 1.0, summary.greatest[:, None])
    mean = summary.mean[:, None]
    reach = n_std * summary.deviation[:, None]

    def point_at(fraction: np.ndarray) -> np.ndarray:
        # Work with half of the range, since the whole may overflow.
        inside = fraction < 1
        half = (high / 2 - low / 2) * np.where(inside, np.maximum(fraction, 0.0), 0.0)
        return np.where(inside, low + half + half, np.inf)

    if quantiles is not None:
        cuts = quantiles
    elif method == "uniform":
        cuts = point_at(np.arange(1, n_bins)[:, None] / n_bins + ON_THE_CUT)
    else:
        # x < mean − k·sd is the lowest level, so a value on this cut alone goes up.
        lower = np.nextafter(point_at(mean - reach - ON_THE_CUT), -np.inf)
        cuts = np.concatenate([lower, point_at(mean + reach + ON_THE_CUT)], axis=1)

    def padded(some: np.ndarray) -> np.ndarray:
        result = np.full(summary.shape_of_cuts(method), np.inf)
        result[:, : some.shape[1]] = some
        return result

    splits_column = ((low <= cuts) & (cuts < high)).any(axis=1, keepdims=True)
    at_mean = np.minimum(point_at(mean + ON_THE_CUT), np.nextafter(high, low))
    between_values = np.where(distinct[:, 1:-1] < np.inf, distinct[:, :-2], np.inf)
    cuts = np.where(splits_column, padded(cuts), padded(at_mean))
    return np.where(few_values, padded(between_values), cuts)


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
