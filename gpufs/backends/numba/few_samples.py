"""The sum of joint entropies for three levels and under 256 samples: a typical microarray study.

This sum is the only part of a fit that touches every pair, so it has a method of its own.

A row of a pair's 3 × 3 table is fixed by its total and its first two cells, (a, b). So one
look-up at a·stride + b, in a table made for that total, gives the row's entropy terms.

The cells need no popcount. Give the other feature a byte for each sample: 16 at level 0, 1 at
level 1, 0 at level 2. Adding the bytes of up to 15 of the row's samples counts a in the high
nibble and b in the low one, for a whole vector of features at once. Only a feature's two rarer
levels are added up; the margins give the third row.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from gpufs.backends.interface import Planes
from gpufs.backends.numba.runtime import compiled, intrinsic, look_up, spread

_MAX_SAMPLES = 255  # counts are uint8, and indices uint16
_LANES = 128  # features whose cells are counted at once, in registers
_RUN = 12  # samples added before the nibbles are separated


def suits(planes: Planes) -> bool:
    """Tell whether the method applies, and there are enough pairs to repay its n³ tables."""
    _, n_levels, n_features = planes.counts.shape
    n_samples = planes.table.shape[1] - 1
    return n_levels == 3 and n_samples <= _MAX_SAMPLES and n_features**2 >= n_samples**3 / 4


def joint_entropy_sum(planes: Planes) -> np.ndarray:
    folds = zip(planes.bits, planes.counts, planes.table, strict=True)
    return np.array([_fold_sum(*fold) for fold in folds])


def _fold_sum(bits: np.ndarray, counts: np.ndarray, table: np.ndarray) -> float:
    # Put each feature's rare levels first, and features with equal counts side by side, so that
    # neighbours use the same look-up tables while those are in cache.
    by_rarity = np.argsort(counts, axis=0)
    order = np.lexsort(np.take_along_axis(counts, by_rarity, axis=0)[::-1])
    rare_bits = bits[by_rarity[:2, order].T, :, order[:, None]]  # (features, 2, words)
    totals = counts[by_rarity[:, order].T, order[:, None]]  # (features, 3)

    n_features, stride = len(totals), len(table)
    distinct, slots = np.unique(totals, return_inverse=True)
    row_tables = np.empty((len(distinct), stride * stride), np.int64)
    spread(_tabulate, len(distinct), row_tables.size, table, distinct, row_tables)
    members = np.empty((n_features, 2, totals[:, 1].max() + _RUN), np.uint16)
    spread(_list_members, n_features, rare_bits.size * 64, rare_bits, stride - 1, members)

    sums = np.zeros(-(-n_features // _LANES))
    spread(_strip_sums, len(sums), n_features**2, members, totals, slots, row_tables, stride, sums)
    return float(sums.sum())


@compiled
def _tabulate(
    first: int, last: int, table: np.ndarray, totals: np.ndarray, row_tables: np.ndarray
) -> None:
    for slot in range(first, last):
        total = totals[slot]
        for a in range(total + 1):
            terms = row_tables[slot, a * len(table) :]
            for b in range(total + 1 - a):
                terms[b] = table[a] + table[b] + table[np.uint64(total - a - b)]


@compiled
def _list_members(
    first: int, last: int, bits: np.ndarray, nobody: int, members: np.ndarray
) -> None:
    """List each mask's samples as offsets into the codes, padded with the sample `nobody`."""
    for feature in range(first, last):
        for level in range(2):
            listed, n_listed = members[feature, level], np.uint64(0)
            for word in range(bits.shape[2]):
                mask = bits[feature, level, word]
                for bit in range(64):  # writing always and advancing on a set bit avoids a branch
                    listed[n_listed] = (64 * word + bit) * _LANES
                    n_listed += (mask >> np.uint64(bit)) & np.uint64(1)
            for k in range(n_listed, len(listed)):
                listed[k] = nobody * _LANES


@intrinsic
def _count_cells(typing_context: Any, codes: Any, members: Any, a: Any, b: Any) -> Any:
    """Sum the high and the low nibbles of the members' codes into `a` and `b`, uint8 (_LANES,).

    Reads `members` to the next multiple of _RUN. Written with LLVM vectors, because Numba's own
    loops would keep the running sums in memory.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        codes, members, a, b = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        vector, index = ir.VectorType(ir.IntType(8), _LANES), cgutils.intp_t
        high, low = (cgutils.alloca_once_value(builder, vector(None)) for _ in range(2))
        with cgutils.for_range_slice(builder, index(0), members.nitems, index(_RUN)) as (start, _):
            run = vector(None)
            for k in range(_RUN):
                offset = builder.load(builder.gep(members.data, [builder.add(start, index(k))]))
                code = builder.gep(codes.data, [builder.zext(offset, index)])
                code = builder.load(builder.bitcast(code, vector.as_pointer()), align=1)
                run = builder.add(run, code)
            nibbles = builder.lshr(run, vector(4)), builder.and_(run, vector(15))
            for total, nibble in zip((high, low), nibbles, strict=True):
                builder.store(builder.add(builder.load(total), nibble), total)
        for total, out in ((high, a), (low, b)):
            builder.store(builder.load(total), builder.bitcast(out.data, vector.as_pointer()), 1)

    return numba.void(codes, members, a, b), generate


@compiled
def _strip_sums(
    first: int,
    last: int,
    members: np.ndarray,
    totals: np.ndarray,
    slots: np.ndarray,
    row_tables: np.ndarray,
    stride: int,
    sums: np.ndarray,
) -> None:
    """Pair each strip of _LANES features with itself and, counted twice, all later features."""
    n_features = len(members)
    a, b = np.empty(_LANES, np.uint8), np.empty(_LANES, np.uint8)
    index, margin = np.empty((3, _LANES), np.uint16), np.empty(_LANES, np.uint16)
    for strip in range(first, last):
        start = strip * _LANES
        width = min(_LANES, n_features - start)
        codes = np.zeros(stride * _LANES, np.uint8)
        for j in range(width):
            for level in range(2):
                for k in range(totals[start + j, level]):
                    codes[members[start + j, level, k] + j] = 1 if level else 16
            margin[j] = totals[start + j, 0] * stride + totals[start + j, 1]

        total = 0.0
        for i in range(start, n_features):
            for level in range(2):
                _count_cells(codes, members[i, level, : totals[i, level]], a, b)
                for j in range(_LANES):
                    index[level, j] = a[j] * stride + b[j]
            for j in range(_LANES):
                index[2, j] = margin[j] - index[0, j] - index[1, j]
            terms0, terms1 = row_tables[slots[i, 0]], row_tables[slots[i, 1]]
            terms2 = row_tables[slots[i, 2]]
            joint = 0
            for j in range(width):
                joint += (
                    look_up(terms0, index[0, j])
                    + look_up(terms1, index[1, j])
                    + look_up(terms2, index[2, j])
                )
            total += joint if i < start + width else 2 * joint
        sums[strip] = total
