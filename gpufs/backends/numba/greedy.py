"""A step of greedy selection, and the rows of JMI and CMIM.

CMIM asks only whether a pick raises a feature's greatest redundancy. The redundancy of a pair is
I(i; j), less a term for each class, and no term is negative. So a feature drops out of a row as
soon as the terms so far have taken it down to its floor. Most do after a few classes, or none.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from gpufs.backends.generic import shared_rows
from gpufs.backends.interface import (
    LEAST_REDUNDANCY,
    ROUNDING_UNITS,
    TIE,
    UNIT,
    GreedyRule,
    GreedySearch,
    Planes,
)
from gpufs.backends.numba import small_classes
from gpufs.backends.numba.information import information_rows, information_within
from gpufs.backends.numba.runtime import compiled, inlined, look_up, popcount, spread

_OVER_MEAN, _MINUS_GREATEST = int(GreedyRule.OVER_MEAN), int(GreedyRule.MINUS_GREATEST)
_MOST_WORDS = 8  # with more samples, counting whole rows in vectors is quicker
_STRIP = 4096  # features
_NANOSECONDS_PER_PAIR = 20
_CELL_MASK = 2**16 - 1


def greedy_step(
    search: GreedySearch, rows: np.ndarray, n_picked: int, rule: GreedyRule, forced: int
) -> None:
    spread(
        _step,
        len(rows),
        3 * rows.size,
        *(rows, 1 / max(n_picked, 1), int(rule), forced, LEAST_REDUNDANCY, TIE),
        *(search.relevance, search.redundancy, search.scores),
        *(search.picks[n_picked], search.scores_of_picks[n_picked]),
    )


@compiled
def _step(
    first: int,
    last: int,
    rows: np.ndarray,
    share: float,
    rule: int,
    forced: int,
    least_redundancy: float,
    tie: float,
    relevances: np.ndarray,
    redundancies: np.ndarray,
    all_scores: np.ndarray,
    picks: np.ndarray,
    pick_scores: np.ndarray,
) -> None:
    for fold in range(first, last):
        row, relevance = rows[fold, 0], relevances[fold]
        redundancy, scores = redundancies[fold], all_scores[fold]
        for j in range(len(row)):
            if rule == _MINUS_GREATEST:
                redundancy[j] = max(redundancy[j], row[j])
                scores[j] = relevance[j] - redundancy[j]
            elif rule == _OVER_MEAN:
                redundancy[j] += row[j]
                scores[j] = relevance[j] / max(redundancy[j] * share, least_redundancy)
            else:
                redundancy[j] += row[j]
                scores[j] = relevance[j] - redundancy[j] * share
        pick = _best(scores, relevance, tie) if forced < 0 else forced
        picks[fold, 0], pick_scores[fold] = pick, scores[pick]
        relevance[pick] = -np.inf


@compiled
def _best(scores: np.ndarray, relevance: np.ndarray, tie: float) -> int:
    """Return the feature of best score. Ties go by relevance, and then by index."""
    # One pass lists each feature that ties with the best so far, which includes the final ties.
    listed, n_listed, best = np.empty(len(scores), np.int64), 0, -np.inf
    for j in range(len(scores)):
        if scores[j] >= best - tie:
            best = max(best, scores[j])
            listed[n_listed] = j
            n_listed += 1
    tied = listed[:n_listed][scores[listed[:n_listed]] >= best - tie]
    return tied[np.argmax(relevance[tied] >= relevance[tied].max() - tie)]


def shared_information(
    planes: Planes, of_classes: Planes, shares: np.ndarray
) -> Callable[[np.ndarray, np.ndarray | None], np.ndarray]:
    return _SharedInformation(planes, of_classes, shares).rows


class _SharedInformation:
    """The rows of JMI and CMIM. Given floors, it skips the terms that cannot matter."""

    def __init__(self, planes: Planes, of_classes: Planes, shares: np.ndarray) -> None:
        self._planes = planes
        self._of_classes = of_classes
        self._shares = shares
        # Of many classes, the leading ones rule out few features, so their rows are found whole.
        self._n_leading = (shares.shape[1] - 1) // 4 if small_classes.suits(of_classes) else 0

    def rows(self, features: np.ndarray, floors: np.ndarray | None) -> np.ndarray:
        planes, classes = self._planes, self._of_classes
        _, n_levels, n_words, n_features = planes.bits.shape
        if floors is None or n_levels != 3 or n_words > _MOST_WORDS:
            return shared_rows(information_rows, planes, self._within_all, features)
        if self._n_leading:
            result = -self._within_leading(features)
        else:
            result = np.zeros((len(features), 1, n_features))
        spread(
            _rows_above_floors,
            len(features) * -(-n_features // _STRIP),
            _NANOSECONDS_PER_PAIR * result.size,
            (planes.bits, planes.counts, planes.entropy, planes.table),
            (classes.bits, classes.counts, classes.entropy, classes.table),
            *(self._shares, self._n_leading, features, floors, (UNIT, ROUNDING_UNITS), result),
        )
        return result

    @cached_property
    def _within_all(self) -> Callable[[np.ndarray], np.ndarray]:
        return information_within(self._of_classes, self._shares)

    @cached_property
    def _within_leading(self) -> Callable[[np.ndarray], np.ndarray]:
        parts = np.arange(self._shares.size).reshape(self._shares.shape)[:, : self._n_leading]
        arrays = {name: array[parts.ravel()] for name, array in vars(self._of_classes).items()}
        return information_within(Planes(**arrays), self._shares.take(parts))


@compiled
def _rows_above_floors(
    first: int,
    last: int,
    planes: tuple,
    of_classes: tuple,
    shares: np.ndarray,
    n_leading: int,
    features: np.ndarray,
    floors: np.ndarray,
    units: tuple,
    result: np.ndarray,
) -> None:
    """A task is one strip of one fold's features. `result` has the leading classes' terms."""
    n_classes, n_features = shares.shape[1], floors.shape[1]
    listed, cells = np.empty(_STRIP, np.uint32), np.empty(_STRIP, np.int64)
    for task in range(first, last):
        fold, strip = divmod(task, -(-n_features // _STRIP))
        n_above = min(_STRIP, n_features - strip * _STRIP)
        for k in range(n_above):
            listed[k] = strip * _STRIP + k
        row = features[fold, 0], floors[fold], result[fold, 0]
        binned = fold % len(planes[0])  # several targets may share one fold's planes
        n_above = _add_information(planes, binned, 1.0, row, listed[:n_above], cells, units)
        for k in range(n_leading, n_classes):
            if n_above == 0:
                break
            part, weight = fold * n_classes + k, -shares[fold, k]
            n_above = _add_information(
                of_classes, part, weight, row, listed[:n_above], cells, units
            )


@compiled
def _add_information(
    planes: tuple,
    part: int,
    weight: float,
    row: tuple,
    listed: np.ndarray,
    cells: np.ndarray,
    units: tuple,
) -> int:
    """Add `weight` times what the pick shares with each `listed` feature in one fold of `planes`.

    Those that are still above their floors move to the front of the list. Returns their number.
    """
    bits, counts, entropy, table = (
        planes[0][part],
        planes[1][part],
        planes[2][part],
        planes[3][part],
    )
    pick, floors, totals = row
    unit, rounding_units = units

    # Four cells and the margins give the whole 3 × 3 table.
    for k in range(len(listed)):
        cells[k] = 0
    are_adjacent = listed[-1] - listed[0] == len(listed) - 1
    for word in range(bits.shape[1]):
        a0, a1 = bits[0, word, pick], bits[1, word, pick]
        b0, b1 = bits[0, word], bits[1, word]
        if are_adjacent:  # this loop vectorises
            b0, b1 = b0[listed[0] :], b1[listed[0] :]
            for k in range(len(listed)):
                cells[k] += _four_cells(a0, a1, b0[k], b1[k])
        else:
            for k in range(len(listed)):
                cells[k] += _four_cells(a0, a1, look_up(b0, listed[k]), look_up(b1, listed[k]))

    row0, row1, row2 = counts[0, pick], counts[1, pick], counts[2, pick]
    counts0, counts1, pick_entropy = counts[0], counts[1], entropy[pick]
    for k in range(len(listed)):
        j, four = listed[k], cells[k]
        n00, n01 = four >> 48, four >> 32 & _CELL_MASK
        n10, n11 = four >> 16 & _CELL_MASK, four & _CELL_MASK
        n20, n21 = counts0[j] - n00 - n10, counts1[j] - n01 - n11
        top = look_up(table, n00) + look_up(table, n01) + look_up(table, row0 - n00 - n01)
        middle = look_up(table, n10) + look_up(table, n11) + look_up(table, row1 - n10 - n11)
        bottom = look_up(table, n20) + look_up(table, n21) + look_up(table, row2 - n20 - n21)
        shared = pick_entropy + entropy[j] - top - middle - bottom
        total = totals[j] + weight * unit * (shared if shared > rounding_units else 0)
        totals[j] = total
        cells[k] = total > floors[j]

    # In the loop above, each look-up would have to wait for the place of this store.
    n_above = 0
    for k in range(len(listed)):
        listed[np.uint64(n_above)] = listed[k]  # writing always avoids a branch
        n_above += cells[k]
    return n_above


@inlined
def _four_cells(a0: np.uint64, a1: np.uint64, b0: np.uint64, b1: np.uint64) -> int:
    """Count the samples that each of two masks shares with each of two others, in 16 bits each."""
    upper = popcount(a0 & b0) << 16 | popcount(a0 & b1)
    return upper << 32 | popcount(a1 & b0) << 16 | popcount(a1 & b1)
