"""Many rows of information among lists of levels, 256 rows at a time.

Each sample gets a *code* for each listed level, with a bit for each of the 256 chosen features.
Adding up the codes of the samples in another feature's list, bit by bit, gives one cell of all 256
tables. A sample in a list then costs a few vector operations, however many of the chosen share it.
"""

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.columns import LevelLists
from gpufs.backends.host import TILE_BYTES
from gpufs.backends.interface import ROUNDING_UNITS, UNIT
from gpufs.backends.numba.runtime import compiled, look_up, small_to_float, spread

_WORDS = 4  # in a code
_LANES = 64 * _WORDS
_RUN = 1024  # codes that are added together, in the first-level cache
_NS_PER_CODE = 4
_NS_PER_LIST = 1800


def suits(lists: LevelLists, features: np.ndarray, nanoseconds: float) -> bool:
    """Tell whether this method applies, and would beat another that takes `nanoseconds`."""
    if nanoseconds < _NS_PER_CODE * len(lists.rows):  # too little work to repay an estimate
        return False
    bytes_of_codes = 8 * _WORDS * lists.n_listed_levels * lists.repeats.shape[1]
    if bytes_of_codes > TILE_BYTES or lists.repeats.max() > 1:
        return False
    return -(-features.shape[1] // _LANES) * _cost_of_band(lists) < nanoseconds


def information_rows(
    lists: LevelLists, features: np.ndarray, table: np.ndarray, result: np.ndarray
) -> None:
    """Fill `result` (folds, k, features) with the rows features[f] of each fold f's information."""
    n_folds, n_rows, n_features = result.shape
    lists_per_fold = n_features * lists.n_listed_levels
    nanoseconds = _cost_of_band(lists) / n_folds
    for fold, counts in enumerate(lists.counts):
        starts = lists.starts[fold * lists_per_fold : (fold + 1) * lists_per_fold + 1]
        for band in chunks(n_rows, 1, _LANES):
            chosen = features[fold, band]
            codes = np.zeros((lists.n_listed_levels, lists.repeats.shape[1], _WORDS), np.uint64)
            _encode(starts, lists.rows, chosen, codes)
            spread(
                _information,
                n_features,
                nanoseconds,
                *(codes, counts.take(chosen, axis=1), starts, lists.rows, counts),
                *(table[fold], UNIT, ROUNDING_UNITS, result[fold, band]),
            )


def _cost_of_band(lists: LevelLists) -> float:
    """Estimate the nanoseconds of `_LANES` rows in every fold."""
    is_used = lists.counts[:, 1:] > 0
    n_levels = is_used.any(axis=(0, 2)).sum()
    return n_levels * (_NS_PER_CODE * len(lists.rows) + _NS_PER_LIST * np.count_nonzero(is_used))


@compiled
def _encode(starts: np.ndarray, rows: np.ndarray, chosen: np.ndarray, codes: np.ndarray) -> None:
    for lane, feature in enumerate(chosen):
        bit = np.uint64(1) << np.uint64(lane % 64)
        for level in range(len(codes)):
            number = feature * len(codes) + level
            for row in rows[starts[number] : starts[number + 1]]:
                codes[level, row, lane // 64] |= bit


@compiled
def _information(
    first: int,
    last: int,
    codes: np.ndarray,
    chosen_counts: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    table: np.ndarray,
    unit: float,
    rounding_units: int,
    result: np.ndarray,
) -> None:
    """A task is one column. Lists give the cells of listed levels, and margins give the others."""
    n_levels, n_chosen = chosen_counts.shape
    words = np.empty(_RUN * _WORDS, np.uint64)
    carries = np.empty(_RUN * _WORDS, np.uint64)
    cells = np.empty(_LANES, np.int64)
    rest_of_list = np.empty(n_chosen, np.int64)
    outside_lists = np.empty((n_levels, n_chosen), np.int64)
    units = np.empty(n_chosen, np.int64)
    chosen_entropy = np.zeros(n_chosen, np.int64)
    is_used = np.zeros(n_levels, np.bool_)
    for a in range(n_levels):
        for i in range(n_chosen):
            chosen_entropy[i] += table[chosen_counts[a, i]]
            is_used[a] |= chosen_counts[a, i] > 0

    for feature in range(first, last):
        entropy = 0
        for a in range(n_levels):
            entropy += table[counts[a, feature]]
            for i in range(n_chosen):
                outside_lists[a, i] = chosen_counts[a, i]
        for i in range(n_chosen):
            units[i] = entropy + chosen_entropy[i]

        for number in range(feature * (n_levels - 1), (feature + 1) * (n_levels - 1)):
            members = rows[starts[number] : starts[number + 1]]
            if len(members) == 0:
                continue
            rest_of_list.fill(len(members))
            for a in range(1, n_levels):
                if not is_used[a]:
                    continue
                _add_codes(codes[a - 1], members, words, carries, cells)
                for i in range(n_chosen):
                    units[i] -= look_up(table, cells[i])
                    rest_of_list[i] -= cells[i]
                    outside_lists[a, i] -= cells[i]
            for i in range(n_chosen):
                units[i] -= look_up(table, rest_of_list[i])
                outside_lists[0, i] -= rest_of_list[i]

        for a in range(n_levels):
            for i in range(n_chosen):
                units[i] -= look_up(table, outside_lists[a, i])
        for i in range(n_chosen):
            shared = units[i]
            result[i, feature] = small_to_float(shared) * unit if shared > rounding_units else 0.0


@compiled
def _add_codes(
    codes: np.ndarray,
    members: np.ndarray,
    words: np.ndarray,
    carries: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Set `cells` to the number of the `members` whose codes have each bit."""
    cells.fill(0)
    for start in range(0, len(members), _RUN):
        run = members[start : start + _RUN]
        for k in range(len(run)):
            row = np.uint32(run[k])
            for word in range(_WORDS):
                words[k * _WORDS + word] = codes[row, word]
        _count_bits(words, len(run), carries, cells)


@compiled
def _count_bits(words: np.ndarray, n_codes: int, carries: np.ndarray, cells: np.ndarray) -> None:
    """Add to `cells` the bits of the first `n_codes` codes in `words`, which is overwritten.

    A full adder turns three codes into one of the same binary digit, and a carry for the next.
    Only the one or two codes that are left of each digit are taken apart into bits. Unsigned
    offsets let these short loops vectorise, where slices would cost more than the loops do.
    """
    digit = 0
    while n_codes > 0:
        n_carries = 0
        while n_codes >= 3:
            third = n_codes // 3
            length = np.uint64(third * _WORDS)
            start, end = np.uint64(n_codes % 3 * _WORDS), np.uint64(n_carries * _WORDS)
            middle, last = start + length, start + length + length
            for j in range(length):
                a, b, c = words[start + j], words[middle + j], words[last + j]
                words[start + j] = a ^ b ^ c
                carries[end + j] = (a & b) | ((a ^ b) & c)
            n_codes -= 2 * third
            n_carries += third
        for k in range(n_codes * _WORDS):
            word, lane = np.int64(words[k]), np.uint64(k % _WORDS * 64)
            if word != 0:
                for bit in range(64):
                    cells[lane + np.uint64(bit)] += (word >> bit & 1) << digit
        words, carries, n_codes = carries, words, n_carries
        digit += 1
