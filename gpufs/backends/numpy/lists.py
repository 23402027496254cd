"""From sparse values to lists of levels, and the information between those."""

import numpy as np
from scipy import sparse

from gpufs._utils.arrays import take_columns
from gpufs.backends.columns import LevelLists, SampleLists, SparseFolds, entries_of
from gpufs.backends.interface import ROUNDING_UNITS, UNIT, Summary
from gpufs.backends.numpy.sparse import parts_of


def _in_fold(X: SparseFolds, fold: int, part: slice) -> tuple[np.ndarray, ...]:
    """Return the column, row, value and repeats of each entry of some columns in a fold."""
    entries, owners = entries_of(np, X.starts, np.arange(part.start, part.stop))
    is_in_fold = X.repeats[fold, X.rows[entries]] > 0
    entries = entries[is_in_fold]
    rows = X.rows[entries]
    return owners[is_in_fold], rows, X.values[entries].astype(np.float64), X.repeats[fold, rows]


def summarize_sparse(X: SparseFolds, n_distinct: int) -> Summary:
    distinct = np.full((len(X.sizes), n_distinct, X.n_features), np.inf)
    greatest, mean, deviation = np.full((3, len(X.sizes), X.n_features), -np.inf)
    for fold, size in enumerate(X.sizes):
        for part in parts_of(X, X.n_features):
            width = part.stop - part.start
            columns, _, x, repeats = _in_fold(X, fold, part)
            # Each column's zeros are one more value, with many repeats.
            repeats = np.append(repeats, size - np.bincount(columns, repeats, width))
            columns, x = np.append(columns, np.arange(width)), np.append(x, np.zeros(width))
            is_present = (repeats > 0) & ~np.isnan(x)
            columns, x, repeats = columns[is_present], x[is_present], repeats[is_present]

            previous = np.full(width, -np.inf)
            for found in distinct[fold, :, part]:
                np.minimum.at(found, columns, np.where(x > previous[columns], x, np.inf))
                if np.isinf(previous := found).all():
                    break
            np.maximum.at(greatest[fold, part], columns, x)

            low = distinct[fold, 0, part]
            half_range = greatest[fold, part] / 2 - low / 2
            half_range = np.where(half_range > 0, half_range, 1.0)
            position = (x / 2 - low[columns] / 2) / half_range[columns]
            count = np.maximum(np.bincount(columns, repeats, width), 1)
            mean[fold, part] = np.bincount(columns, repeats * position, width) / count
            squares = repeats * (position - mean[fold, part][columns]) ** 2
            deviation[fold, part] = np.sqrt(np.bincount(columns, squares, width) / count)
    return Summary(distinct=distinct, greatest=greatest, mean=mean, deviation=deviation)


def list_levels(X: SparseFolds, cuts: np.ndarray) -> LevelLists:
    n_folds, n_cuts, n_features = cuts.shape
    n_levels = n_cuts + 1
    counts = np.empty((n_folds, n_levels, n_features), np.int32)
    lengths, listed = [], []
    for fold, size in enumerate(X.sizes):
        for part in parts_of(X, n_features):
            width = part.stop - part.start
            columns, rows, x, repeats = _in_fold(X, fold, part)
            levels = (x > cuts[fold, :, part][:, columns]).sum(axis=0)
            of_zero = (cuts[fold, :, part] < 0).sum(axis=0)

            is_missing = np.isnan(x)
            present = _count(columns, levels, repeats * ~is_missing, width, n_levels)
            present[np.arange(width), of_zero] += size - np.bincount(columns, repeats, width)
            levels = np.where(is_missing, present.argmax(axis=1)[columns], levels)

            levels = np.where(levels == of_zero[columns], 0, levels + (levels < of_zero[columns]))
            counts[fold, :, part] = _count(columns, levels, repeats, width, n_levels).T
            lists = (columns * n_cuts + levels - 1)[levels > 0]
            lengths.append(np.bincount(lists, minlength=width * n_cuts))
            listed.append(rows[levels > 0][np.argsort(lists, kind="stable")])
    counts[:, 0] = X.sizes[:, None] - counts[:, 1:].sum(axis=1)
    starts = np.cumsum(np.concatenate([[0], *lengths]))
    return LevelLists(starts, np.concatenate(listed), counts, X.repeats)


def _count(
    columns: np.ndarray, levels: np.ndarray, repeats: np.ndarray, width: int, n_levels: int
) -> np.ndarray:
    counts = np.bincount(columns * n_levels + levels, repeats, width * n_levels)
    return counts.astype(np.float64).reshape(width, n_levels)


def list_by_sample(lists: LevelLists, features: np.ndarray) -> SampleLists:
    n_folds, n_samples = lists.repeats.shape
    m = features.shape[1]
    entries, owners = entries_of(np, lists.starts, lists.numbers(np, features).ravel())
    columns = owners // lists.n_listed_levels
    samples = columns // m * n_samples + lists.rows[entries]
    cells = (owners % lists.n_listed_levels * m + columns % m).astype(np.int32)
    order = np.argsort(samples)
    return SampleLists(
        starts=np.searchsorted(samples[order], np.arange(n_folds * n_samples + 1)),
        cells=cells[order],
        counts=take_columns(np, lists.counts, features),
    )


def listed_information(
    left: LevelLists, features: np.ndarray, right: SampleLists, table: np.ndarray, dtype: type
) -> np.ndarray:
    """Count the cells of listed levels by a product of indicators. The margins give the rest."""
    n_folds, n_levels, m = right.counts.shape
    n_samples = left.repeats.shape[1]
    k = features.shape[1]
    units = np.empty((n_folds, k, m), np.int64)
    for fold, its_lists in enumerate(left.numbers(np, features)):
        starts = right.starts[fold * n_samples : (fold + 1) * n_samples + 1]
        listed = right.cells[starts[0] : starts[-1]]
        compressed = np.ones(len(listed), np.int32), listed, (starts - starts[0])
        by_sample = sparse.csr_array(compressed, (n_samples, (n_levels - 1) * m))
        left_entropy = table[fold].take(left.counts[fold][:, features[fold]]).sum(axis=0)
        units[fold] = left_entropy[:, None] + table[fold].take(right.counts[fold]).sum(axis=0)
        unlisted_row = np.repeat(right.counts[fold][None], k, axis=0)
        for level in range(1, left.n_listed_levels + 1):
            entries, owners = entries_of(np, left.starts, its_lists[:, level - 1])
            rows = left.rows[entries]
            members = sparse.csr_array((left.repeats[fold, rows], (owners, rows)), (k, n_samples))
            cells = (members @ by_sample).toarray().reshape(k, n_levels - 1, m)
            with_unlisted = left.counts[fold, level, features[fold]][:, None] - cells.sum(axis=1)
            cells = np.concatenate([with_unlisted[:, None], cells], axis=1)
            units[fold] -= table[fold].take(cells).sum(axis=1)
            unlisted_row -= cells
        units[fold] -= table[fold].take(unlisted_row).sum(axis=1)
    return np.where(units > ROUNDING_UNITS, units * UNIT, 0.0).astype(dtype)
