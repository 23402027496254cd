"""Information within classes of at most 64 samples, for three levels.

Reading the planes is most of the cost. So only the masks of two levels are read, in the narrowest
integers that hold a class, and each class's row is added to the average without being stored.

A row of a pair's 3 × 3 table is fixed by its total and its first two cells, (a, b). So one look-up
at a·stride + b, in a table made for that total, gives the row's entropy terms. The sum of the three
rows' indices is that of the table's margin, where a fourth look-up gives the other feature's
entropy.
"""

from typing import Any

import numba
import numpy as np

from gpufs.backends.interface import ROUNDING_UNITS, UNIT, Planes
from gpufs.backends.numba.runtime import compiled, intrinsic, look_up, small_to_float, spread

_MASK_TYPES = (np.uint16, np.uint32, np.uint64)
_STRIP = 512  # features whose indices are found at once
_FEATURES_PER_TASK = 8 * _STRIP  # each task makes its own tables
_NANOSECONDS_PER_PAIR = 3


def suits(planes: Planes) -> bool:
    """Tell whether the method applies, and there are enough features to repay its tables."""
    _, n_levels, n_words, n_features = planes.bits.shape
    return n_levels == 3 and n_words == 1 and n_features >= planes.n_samples**2


class SmallClasses:
    def __init__(self, planes: Planes, shares: np.ndarray) -> None:
        mask_type = next(each for each in _MASK_TYPES if np.iinfo(each).bits >= planes.n_samples)
        self._masks = planes.bits[:, :, 0].astype(mask_type)  # (folds × classes, levels, features)
        self._planes = planes
        self._shares = shares

    def rows(self, features: np.ndarray) -> np.ndarray:
        planes = self._planes
        n_features = self._masks.shape[2]
        result = np.zeros((len(features), 1, n_features))
        spread(
            _add_rows,
            len(features) * -(-n_features // _FEATURES_PER_TASK),
            _NANOSECONDS_PER_PAIR * planes.entropy.size,
            *(self._masks, planes.counts, planes.entropy, planes.table, self._shares, features),
            *(UNIT, ROUNDING_UNITS, result),
        )
        return result


@intrinsic
def _count_shared(typing_context: Any, left: Any, right: Any) -> Any:
    """Count the bits that two masks share, as uint16. Numba's own `&` would widen them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.cast(builder, builder.ctpop(builder.and_(*arguments)), left, numba.uint16)

    return numba.uint16(left, right), generate


@compiled
def _add_rows(
    first: int,
    last: int,
    masks: np.ndarray,
    counts: np.ndarray,
    entropy: np.ndarray,
    table: np.ndarray,
    shares: np.ndarray,
    features: np.ndarray,
    unit: float,
    rounding_units: int,
    result: np.ndarray,
) -> None:
    """A task is one run of the features of one fold, in all its classes."""
    n_classes = shares.shape[1]
    n_features = masks.shape[2]
    stride = np.uint16(table.shape[1])
    tables = np.empty((4, table.shape[1] ** 2), np.int64)
    top, middle, bottom, margin = tables[0], tables[1], tables[2], tables[3]
    index = np.empty((4, _STRIP), np.uint16)
    in_top, in_middle, in_bottom, in_margin = index[0], index[1], index[2], index[3]
    given = np.empty(_STRIP, np.int64)  # the entropy of the row's feature, given each other one
    for task in range(first, last):
        fold, run = divmod(task, -(-n_features // _FEATURES_PER_TASK))
        row = features[fold, 0]
        run_start = run * _FEATURES_PER_TASK
        for k in range(n_classes):
            part = fold * n_classes + k
            share = shares[fold, k]
            row_entropy = entropy[part, row]
            a0, a1, a2 = masks[part, 0, row], masks[part, 1, row], masks[part, 2, row]
            for level in range(3):
                _tabulate(table[part], counts[part, level, row], tables[level])
            _tabulate(table[part], counts[part, :, row].sum(), margin)

            for start in range(run_start, min(run_start + _FEATURES_PER_TASK, n_features), _STRIP):
                stop = start + _STRIP
                b0, b1 = masks[part, 0, start:stop], masks[part, 1, start:stop]
                for j in range(len(b0)):
                    i0 = np.uint16(_count_shared(a0, b0[j]) * stride + _count_shared(a0, b1[j]))
                    i1 = np.uint16(_count_shared(a1, b0[j]) * stride + _count_shared(a1, b1[j]))
                    i2 = np.uint16(_count_shared(a2, b0[j]) * stride + _count_shared(a2, b1[j]))
                    in_top[j] = i0
                    in_middle[j] = i1
                    in_bottom[j] = i2
                    in_margin[j] = i0 + i1 + i2
                for j in range(len(b0)):
                    given[j] = (
                        look_up(top, in_top[j])
                        + look_up(middle, in_middle[j])
                        + look_up(bottom, in_bottom[j])
                        - look_up(margin, in_margin[j])
                    )
                out = result[fold, 0, start:stop]
                for j in range(len(out)):
                    units = row_entropy - given[j]
                    nats = small_to_float(units) * unit if units > rounding_units else 0.0
                    out[j] += share * nats


@compiled
def _tabulate(table: np.ndarray, total: int, terms: np.ndarray) -> None:
    """Fill `terms` for every row of cells (a, b, total − a − b)."""
    for a in range(total + 1):
        for b in range(total + 1 - a):
            terms[a * len(table) + b] = table[a] + table[b] + table[total - a - b]
