"""From values to bit planes. A task is one fold of one strip of columns."""

import numpy as np

from gpufs.backends.interface import EXTRA_GLANCED, ON_THE_CUT, FoldRows, Summary
from gpufs.backends.numba.runtime import compiled, inlined, spread

_WIDE = 256  # columns in a strip
_NARROW = 32  # narrow strips leave work for every thread when columns are few
_FEW_LEVELS = 4  # a vectorised pass for each is then quicker than one that scatters
_MISSING = 255  # the level of NaN, until it joins the commonest
_N_BYTE_VALUES = 256
_BYTE_STRIP = 64  # columns whose counts of each byte stay in cache


@inlined
def _strip_width(n_columns: int) -> int:
    return _WIDE if n_columns > _WIDE else _NARROW


def _n_tasks(n_folds: int, n_columns: int) -> int:
    return n_folds * -(-n_columns // _strip_width.py_func(n_columns))


@compiled
def _locate(task: int, n_columns: int) -> tuple[int, int, int]:
    """Return a task's fold, and the start and stop of its strip."""
    width = _strip_width(n_columns)
    n_strips = -(-n_columns // width)
    start = task % n_strips * width
    return task // n_strips, start, min(start + width, n_columns)


def summarize(values: np.ndarray, folds: FoldRows, n_distinct: int) -> Summary:
    if values.itemsize == 1:
        return _summarize_bytes(values, folds, n_distinct)
    n_folds = len(folds.sizes)
    n_columns = values.shape[1]
    distinct = np.full((n_folds, n_distinct, n_columns), np.inf)
    greatest = np.full((n_folds, n_columns), -np.inf)
    mean, deviation, *scratch = np.zeros((4, n_folds, n_columns))
    spread(
        _summarize,
        _n_tasks(n_folds, n_columns),
        3 * folds.rows.size * n_columns,
        *(values, folds.rows, folds.sizes, n_distinct + EXTRA_GLANCED),
        *(distinct, greatest, mean, deviation, *scratch),
    )
    return Summary(distinct=distinct, greatest=greatest, mean=mean, deviation=deviation)


@compiled
def _summarize(
    first: int,
    last: int,
    values: np.ndarray,
    fold_rows: np.ndarray,
    sizes: np.ndarray,
    n_glanced: int,
    distinct: np.ndarray,
    greatest: np.ndarray,
    means: np.ndarray,
    deviations: np.ndarray,
    counts: np.ndarray,
    half_ranges: np.ndarray,
) -> None:
    for task in range(first, last):
        fold, start, stop = _locate(task, values.shape[1])
        rows = fold_rows[fold, : sizes[fold]]
        width = stop - start
        low = distinct[fold, 0, start:stop]
        high = greatest[fold, start:stop]
        mean = means[fold, start:stop]
        deviation = deviations[fold, start:stop]
        count = counts[fold, start:stop]
        half_range = half_ranges[fold, start:stop]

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

        if not _list_distinct(values, rows[:n_glanced], start, high, distinct[fold]):
            _list_distinct(values, rows, start, high, distinct[fold])


@compiled
def _list_distinct(
    values: np.ndarray, rows: np.ndarray, start: int, high: np.ndarray, distinct: np.ndarray
) -> bool:
    """List a strip's next values after its least ones, and tell whether every list is full."""
    width = len(high)
    stop = start + len(high)
    for rank in range(1, len(distinct)):
        previous = distinct[rank - 1, start:stop]
        found = distinct[rank, start:stop]
        n_unfinished = 0
        for j in range(width):
            found[j] = np.inf
            n_unfinished += previous[j] < high[j]
        if n_unfinished == 0:
            continue
        for row in rows:
            x = values[row, start:stop]
            for j in range(width):
                value, least = x[j], found[j]
                found[j] = value if (value > previous[j]) & (value < least) else least
    n_full = 0
    for last in distinct[-1, start:stop]:
        n_full += last < np.inf
    return n_full == width


def _summarize_bytes(values: np.ndarray, folds: FoldRows, n_distinct: int) -> Summary:
    """Summarise one-byte values, such as genotypes, from a count of each value in each column."""
    n_folds = len(folds.sizes)
    n_columns = values.shape[1]
    distinct = np.full((n_folds, n_distinct, n_columns), np.inf)
    greatest, mean, deviation = np.empty((3, n_folds, n_columns))
    spread(
        _count_bytes,
        n_folds * -(-n_columns // _BYTE_STRIP),
        (folds.rows.size + n_folds * _N_BYTE_VALUES) * n_columns,
        *(values, folds.rows, folds.sizes, distinct, greatest, mean, deviation),
    )
    return Summary(distinct=distinct, greatest=greatest, mean=mean, deviation=deviation)


@compiled
def _count_bytes(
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
    n_strips = -(-values.shape[1] // _BYTE_STRIP)
    # A value's row is its bits, read as unsigned.
    all_counts = np.zeros((_N_BYTE_VALUES, _BYTE_STRIP), np.int32)
    for task in range(first, last):
        fold, start = task // n_strips, task % n_strips * _BYTE_STRIP
        size = sizes[fold]
        least, most = np.int64(_N_BYTE_VALUES), np.int64(-_N_BYTE_VALUES)
        for row in fold_rows[fold, :size]:
            x = values[row, start : start + _BYTE_STRIP]
            for j in range(len(x)):
                all_counts[np.uint8(x[j]), j] += 1
                least, most = min(least, np.int64(x[j])), max(most, np.int64(x[j]))

        for j in range(min(_BYTE_STRIP, values.shape[1] - start)):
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


def fit_cuts(
    summary: Summary, method: str, n_std: float, quantiles: np.ndarray | None
) -> np.ndarray:
    cuts = np.full(summary.shape_of_cuts(method), np.inf) if quantiles is None else quantiles
    spread(
        _fit_cuts,
        _n_tasks(len(cuts), cuts.shape[2]),
        10 * cuts.size,
        *(summary.distinct, summary.greatest, summary.mean, summary.deviation),
        *(method == "std", method == "uniform", float(n_std), ON_THE_CUT, cuts),
    )
    return cuts


@compiled
def _fit_cuts(
    first: int,
    last: int,
    distinct: np.ndarray,
    greatest: np.ndarray,
    means: np.ndarray,
    deviations: np.ndarray,
    by_deviation: bool,
    by_width: bool,
    n_std: float,
    on_the_cut: float,
    cuts: np.ndarray,
) -> None:
    n_bins = distinct.shape[1] - 1
    n_cuts = cuts.shape[1]
    for task in range(first, last):
        fold, start, stop = _locate(task, cuts.shape[2])
        for j in range(start, stop):
            if distinct[fold, n_bins, j] == np.inf:  # its few values are kept as levels
                for k in range(n_cuts):
                    has_next = distinct[fold, k + 1, j] < np.inf
                    cuts[fold, k, j] = distinct[fold, k, j] if has_next else np.inf
                continue

            low = distinct[fold, 0, j]
            high = greatest[fold, j]
            mean = means[fold, j]
            reach = n_std * deviations[fold, j]
            if by_deviation:
                lower = _point_at(mean - reach - on_the_cut, low, high)
                cuts[fold, 0, j] = np.nextafter(lower, -np.inf)
                cuts[fold, 1, j] = _point_at(mean + reach + on_the_cut, low, high)
            splits = False
            for k in range(n_cuts):
                if by_width:
                    cuts[fold, k, j] = _point_at((k + 1) / n_bins + on_the_cut, low, high)
                splits |= low <= cuts[fold, k, j] < high
            if not splits:
                at_mean = _point_at(mean + on_the_cut, low, high)
                cuts[fold, 0, j] = min(at_mean, np.nextafter(high, low))
                for k in range(1, n_cuts):
                    cuts[fold, k, j] = np.inf


@compiled
def _point_at(fraction: float, low: float, high: float) -> float:
    """Return the point `fraction` of the way from `low` to `high`, or +inf from `high` on."""
    if fraction >= 1:
        return np.inf
    half = (high / 2 - low / 2) * max(fraction, 0.0)  # the range may overflow
    return low + half + half


def assign_levels(values: np.ndarray, folds: FoldRows, cuts: np.ndarray) -> np.ndarray:
    levels = np.zeros((*folds.rows.shape, values.shape[1]), np.uint8)
    n_tasks = _n_tasks(len(levels), values.shape[1])
    nanoseconds = levels.size * cuts.shape[1] / 2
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
            x = values[fold_rows[fold, sample], start:stop]
            level = levels[fold, sample, start:stop]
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
            level = levels[fold, sample, start:stop]
            words = bits[fold, :, sample // 64, start:stop]
            bit = np.uint64(1) << np.uint64(sample % 64)
            if len(words) > _FEW_LEVELS:
                for j in range(len(level)):
                    words[level[j], j] |= bit
                continue
            for k in range(len(words)):
                word = bits[fold, k, sample // 64, start:stop]
                for j in range(len(level)):
                    word[j] |= bit if level[j] == k else np.uint64(0)
