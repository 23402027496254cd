"""Information from lists of levels, at the cost of the samples that both features list."""

import numpy as np

from gpufs._utils.arrays import take_columns
from gpufs.backends.interface import ROUNDING_UNITS, UNIT
from gpufs.backends.numba import many_rows
from gpufs.backends.numba.runtime import compiled, look_up, small_to_float, spread
from gpufs.backends.sparse import LevelLists, SampleLists


def list_by_sample(lists: LevelLists, features: np.ndarray) -> SampleLists:
    n_folds = len(features)
    numbers = lists.numbers(np, features)
    nanoseconds = len(lists.rows) * features.shape[1] / lists.counts.shape[2]
    starts = np.zeros(lists.repeats.size + 1, np.int64)
    lengths = starts[1:].reshape(lists.repeats.shape)
    spread(_count_by_sample, n_folds, nanoseconds, lists.starts, lists.rows, numbers, lengths)
    np.cumsum(starts, out=starts)
    ends = starts[:-1].reshape(lists.repeats.shape).copy()
    cells = np.empty(starts[-1], np.int32)
    spread(_fill_by_sample, n_folds, nanoseconds, lists.starts, lists.rows, numbers, ends, cells)
    if np.array_equal(numbers.ravel(), np.arange(len(lists.starts) - 1)):
        return SampleLists(starts, cells, lists.counts)  # which tells that they are the same lists
    return SampleLists(starts, cells, take_columns(np, lists.counts, features))


@compiled
def _count_by_sample(
    first: int,
    last: int,
    starts: np.ndarray,
    rows: np.ndarray,
    numbers: np.ndarray,
    lengths: np.ndarray,
) -> None:
    for fold in range(first, last):
        for number in numbers[fold].flat:
            for row in rows[starts[number] : starts[number + 1]]:
                lengths[fold, row] += 1


@compiled
def _fill_by_sample(
    first: int,
    last: int,
    starts: np.ndarray,
    rows: np.ndarray,
    numbers: np.ndarray,
    ends: np.ndarray,
    cells: np.ndarray,
) -> None:
    _, m, n_listed = numbers.shape
    for fold in range(first, last):
        for k in range(n_listed):
            for j in range(m):
                number = numbers[fold, j, k]
                for row in rows[starts[number] : starts[number + 1]]:
                    cells[ends[fold, row]] = k * m + j
                    ends[fold, row] += 1


def listed_information(
    left: LevelLists, features: np.ndarray, right: SampleLists, table: np.ndarray, dtype: type
) -> np.ndarray:
    result: np.ndarray = np.empty((*features.shape, right.counts.shape[2]), dtype)
    rows_per_feature = len(left.rows) / left.counts[:, 0].size
    cells_per_row = len(right.cells) / left.repeats.size
    nanoseconds = features.size * rows_per_feature * (5 + cells_per_row) + 6 * result.size
    if right.counts is left.counts and many_rows.suits(left, features, nanoseconds):
        many_rows.information_rows(left, features, table, result)
        return result
    spread(
        _information,
        features.size,
        nanoseconds,
        *(left.starts, left.rows, left.counts, left.repeats, features),
        *(right.starts, right.cells, right.counts, table, UNIT, ROUNDING_UNITS, result),
    )
    return result


@compiled
def _information(
    first: int,
    last: int,
    starts: np.ndarray,
    rows: np.ndarray,
    left_counts: np.ndarray,
    repeats: np.ndarray,
    features: np.ndarray,
    sample_starts: np.ndarray,
    sample_cells: np.ndarray,
    right_counts: np.ndarray,
    tables: np.ndarray,
    unit: float,
    rounding_units: int,
    result: np.ndarray,
) -> None:
    """A task is one left feature. For each of its levels, it fills a row of each pair's table."""
    _, n_left_levels, n_features = left_counts.shape
    _, n_levels, m = right_counts.shape
    n_samples = repeats.shape[1]
    unlisted_row = np.empty((n_levels, m), np.int32)
    cells = np.empty((n_levels, m), np.int32)
    listed_cells = cells.reshape(-1)[m:]
    joint = np.empty(m, np.int64)
    right_entropy = np.empty(m, np.int64)
    for task in range(first, last):
        fold, place = divmod(task, features.shape[1])
        feature = features[fold, place]
        if task == first or place == 0:
            right_entropy.fill(0)
            _add_entropies(right_counts[fold], tables[fold], right_entropy)
        joint.fill(0)
        for b in range(n_levels):
            for j in range(m):
                unlisted_row[b, j] = right_counts[fold, b, j]

        for a in range(1, n_left_levels):
            count = left_counts[fold, a, feature]
            if count == 0:
                continue
            listed_cells.fill(0)
            number = (fold * n_features + feature) * (n_left_levels - 1) + a - 1
            for row in rows[starts[number] : starts[number + 1]]:
                sample = fold * n_samples + row
                n_repeats = repeats[fold, row]
                for e in range(sample_starts[sample], sample_starts[sample + 1]):
                    listed_cells[np.uint32(look_up(sample_cells, e))] += n_repeats

            cells[0].fill(count)
            for b in range(1, n_levels):
                for j in range(m):
                    cells[0, j] -= cells[b, j]
            for b in range(n_levels):
                for j in range(m):
                    unlisted_row[b, j] -= cells[b, j]
            _add_entropies(cells, tables[fold], joint)
        _add_entropies(unlisted_row, tables[fold], joint)

        left_entropy = 0
        for a in range(n_left_levels):
            left_entropy += tables[fold, left_counts[fold, a, feature]]
        for j in range(m):
            units = left_entropy + right_entropy[j] - joint[j]
            result[fold, place, j] = small_to_float(units) * unit if units > rounding_units else 0.0


@compiled
def _add_entropies(cells: np.ndarray, table: np.ndarray, joint: np.ndarray) -> None:
    for b in range(len(cells)):
        for j in range(len(joint)):
            joint[j] += look_up(table, cells[b, j])
