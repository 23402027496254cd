"""From sparse values to lists of levels. A task is one column of one fold."""

import numpy as np

from gpufs.backends.interface import Summary
from gpufs.backends.numba.runtime import compiled, compiled_for_sums, inlined, look_up, spread
from gpufs.backends.sparse import LevelLists, SparseFolds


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
