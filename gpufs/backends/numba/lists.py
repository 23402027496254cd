"""From sparse values to lists of levels, and the information between those.

In making the lists, a task is one column of one fold. The information of a pair then costs only
the samples that both features list.
"""

import numpy as np

from gpufs._utils.arrays import take_columns
from gpufs.backends.columns import LevelLists, SampleLists, SparseFolds
from gpufs.backends.interface import ROUNDING_UNITS, UNIT, Summary
from gpufs.backends.numba import many_rows
from gpufs.backends.numba.runtime import (
    compiled,
    compiled_for_sums,
    inlined,
    look_up,
    small_to_float,
    spread,
)


def _tasks_and_cost(X: SparseFolds) -> tuple[int, float]:
    n_folds = len(X.sizes)
    return n_folds * X.n_features, n_folds * (4 * len(X.rows) + 30 * X.n_features)


def summarize_sparse(X: SparseFolds, n_distinct: int) -> Summary:
    distinct = np.full((len(X.sizes), n_distinct, X.n_features), np.inf)
    greatest, mean, deviation = np.empty((3, len(X.sizes), X.n_features))
    spread(
        _summarize,
        *_tasks_and_cost(X),
        *(X.starts, X.rows, X.values, X.repeats, X.sizes, distinct, greatest, mean, deviation),
    )
    return Summary(distinct=distinct, greatest=greatest, mean=mean, deviation=deviation)


@compiled
def _summarize(
    first: int,
    last: int,
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    all_repeats: np.ndarray,
    sizes: np.ndarray,
    distinct: np.ndarray,
    greatest: np.ndarray,
    means: np.ndarray,
    deviations: np.ndarray,
) -> None:
    x = np.empty(all_repeats.shape[1] + 1)
    repeats = np.empty_like(x)
    found = np.empty(distinct.shape[1])
    for task in range(first, last):
        fold, feature = divmod(task, means.shape[1])
        of_fold = all_repeats[fold]

        # Gather the values that are present. The zeros are one more, with many repeats.
        n = 0
        n_zeros = sizes[fold]
        low, high = np.inf, -np.inf
        for e in range(starts[feature], starts[feature + 1]):
            value, count = np.float64(look_up(values, e)), look_up(of_fold, look_up(rows, e))
            x[n], repeats[n] = value, count
            n += (count > 0) & (value == value)
            n_zeros -= count
        x[n], repeats[n] = 0.0, n_zeros
        n += n_zeros > 0
        for value in x[:n]:
            low = value if value < low else low
            high = value if value > high else high

        greatest[fold, feature] = high
        for rank in range(_list_distinct(x[:n], low, found)):
            distinct[fold, rank, feature] = found[rank]
        half = high / 2 - low / 2
        half_range = half if half > 0 else 1.0
        for e in range(n):
            x[e] = (x[e] / 2 - low / 2) / half_range
        means[fold, feature], deviations[fold, feature] = _mean_and_deviation(x[:n], repeats)


@compiled_for_sums
def _mean_and_deviation(x: np.ndarray, repeats: np.ndarray) -> tuple[float, float]:
    count = total = squares = 0.0
    for e in range(len(x)):
        count += repeats[e]
        total += repeats[e] * x[e]
    mean = total / max(count, 1.0)
    for e in range(len(x)):
        squares += repeats[e] * (x[e] - mean) ** 2
    return mean, np.sqrt(squares / max(count, 1.0))


@compiled
def _list_distinct(x: np.ndarray, low: float, found: np.ndarray) -> int:
    """Put `low` and other distinct values in `found`, ascending, and return their number."""
    found[0] = low
    n_found = 1
    for value in x:
        if n_found == len(found):
            break
        place = n_found
        while found[place - 1] > value:
            place -= 1
        if found[place - 1] < value:
            for rank in range(n_found, place, -1):
                found[rank] = found[rank - 1]
            found[place] = value
            n_found += 1
    return n_found


def list_levels(X: SparseFolds, cuts: np.ndarray) -> LevelLists:
    n_folds, n_cuts, n_features = cuts.shape
    data = X.starts, X.rows, X.values, X.repeats, cuts
    counts = np.empty((n_folds, n_cuts + 1, n_features), np.int32)
    starts = np.zeros(n_folds * n_features * n_cuts + 1, np.int64)
    commonest = np.empty(n_folds * n_features, np.int32)
    spread(_count_levels, *_tasks_and_cost(X), *data, X.sizes, counts, starts[1:], commonest)
    np.cumsum(starts, out=starts)
    listed = np.empty(starts[-1], np.int32)
    spread(_fill_lists, *_tasks_and_cost(X), *data, commonest, starts, listed)
    return LevelLists(starts, listed, counts, X.repeats)


@inlined
def _level(value: float, cuts: np.ndarray) -> int:
    level = 0
    for k in range(len(cuts)):
        level += np.float64(value) > cuts[k]
    return level


@compiled
def _count_levels(
    first: int,
    last: int,
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    all_repeats: np.ndarray,
    all_cuts: np.ndarray,
    sizes: np.ndarray,
    counts: np.ndarray,
    lengths: np.ndarray,
    commonest: np.ndarray,
) -> None:
    _, n_cuts, n_features = all_cuts.shape
    missing = n_cuts + 1  # the level of NaN, until it joins the commonest
    cuts = np.empty(n_cuts)
    n_rows = np.empty(missing + 1, np.int64)
    n_entries = np.empty_like(n_rows)
    for task in range(first, last):
        fold, feature = divmod(task, n_features)
        of_fold = all_repeats[fold]
        for k in range(n_cuts):
            cuts[k] = all_cuts[fold, k, feature]
        n_rows.fill(0)
        n_entries.fill(0)
        for e in range(starts[feature], starts[feature + 1]):
            value, count = look_up(values, e), look_up(of_fold, look_up(rows, e))
            level = _level(value, cuts) if value == value else missing
            n_rows[level] += count
            n_entries[level] += count > 0

        of_zero = _level(0.0, cuts)
        n_rows[of_zero] += sizes[fold] - n_rows.sum()
        joined = commonest[task] = n_rows[:missing].argmax()
        n_rows[joined] += n_rows[missing]
        n_entries[joined] += n_entries[missing]
        counts[fold, 0, feature] = n_rows[of_zero]
        for k in range(n_cuts):
            counts[fold, k + 1, feature] = n_rows[k + (k >= of_zero)]
            lengths[task * n_cuts + k] = n_entries[k + (k >= of_zero)]


@compiled
def _fill_lists(
    first: int,
    last: int,
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    all_repeats: np.ndarray,
    all_cuts: np.ndarray,
    commonest: np.ndarray,
    list_starts: np.ndarray,
    listed: np.ndarray,
) -> None:
    _, n_cuts, n_features = all_cuts.shape
    cuts = np.empty(n_cuts)
    ends = np.empty(n_cuts, np.int64)
    for task in range(first, last):
        fold, feature = divmod(task, n_features)
        of_fold = all_repeats[fold]
        for k in range(n_cuts):
            cuts[k] = all_cuts[fold, k, feature]
            ends[k] = list_starts[task * n_cuts + k]
        of_zero = _level(0.0, cuts)
        for e in range(starts[feature], starts[feature + 1]):
            value, row = look_up(values, e), look_up(rows, e)
            level = _level(value, cuts) if value == value else commonest[task]
            if level != of_zero and look_up(of_fold, row) > 0:
                k = level - (level > of_zero)
                listed[ends[k]] = row
                ends[k] += 1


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
        # Sharing the array of counts tells `listed_information` that these are all the lists.
        return SampleLists(starts, cells, lists.counts)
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
