"""The sum of joint entropies for three levels and under 256 samples: a typical microarray study.

This sum is the only part of a fit that touches every pair, so it has a method of its own.

A row of a pair's 3 × 3 table is fixed by its total and its first two cells, (a, b). So one
look-up at a·stride + b, in a table made for that total, gives the row's entropy terms. That
index is a sum over the row's samples of a code for the other feature: stride at level 0, 1 at
level 1, 0 at level 2. Adding codes is plain vector addition, with no popcount. Only a feature's
two rarer levels are added up; the margins give the third index.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from gpufs.backends.interface import Planes
from gpufs.backends.numba.runtime import compiled, spread

_MAX_SAMPLES = 255  # sample numbers are uint8, and indices uint16
_LANES = 64  # features whose indices are summed at once, in registers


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
    members = np.empty((n_features, 2, totals[:, 1].max() + 1), np.uint8)
    spread(_list_members, n_features, rare_bits.size * 64, rare_bits, members)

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
def _list_members(first: int, last: int, bits: np.ndarray, members: np.ndarray) -> None:
    """List each mask's samples. Writing always and advancing on a set bit avoids a branch."""
    for feature in range(first, last):
        for level in range(2):
            listed, n_listed = members[feature, level], np.uint64(0)
            for word in range(bits.shape[2]):
                mask = bits[feature, level, word]
                for bit in range(64):
                    listed[n_listed] = 64 * word + bit
                    n_listed += (mask >> np.uint64(bit)) & np.uint64(1)


@intrinsic
def _add_rows(typing_context: Any, codes: Any, rows: Any, out: Any) -> Any:
    """Set `out = codes[rows].sum(axis=0)` for uint16 codes (samples, _LANES).

    Written as one LLVM vector because Numba's loops would keep the running sum in memory.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        codes, rows, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        vector = ir.VectorType(ir.IntType(16), _LANES)
        vectors = builder.bitcast(codes.data, vector.as_pointer())
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, rows.nitems) as loop:
            row = builder.zext(builder.load(builder.gep(rows.data, [loop.index])), cgutils.intp_t)
            code = builder.load(builder.gep(vectors, [row]), align=2)
            builder.store(builder.add(builder.load(total), code), total)
        builder.store(builder.load(total), builder.bitcast(out.data, vector.as_pointer()), align=2)

    return numba.void(codes, rows, out), generate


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
    index0, index1 = np.empty(_LANES, np.uint16), np.empty(_LANES, np.uint16)
    margin = np.empty(_LANES, np.uint16)
    for strip in range(first, last):
        start = strip * _LANES
        width = min(_LANES, n_features - start)
        codes = np.zeros((stride, _LANES), np.uint16)
        for j in range(width):
            for k in range(totals[start + j, 0]):
                codes[members[start + j, 0, k], j] = stride
            for k in range(totals[start + j, 1]):
                codes[members[start + j, 1, k], j] = 1
            margin[j] = totals[start + j, 0] * stride + totals[start + j, 1]

        total = 0.0
        for i in range(start, n_features):
            _add_rows(codes, members[i, 0, : totals[i, 0]], index0)
            _add_rows(codes, members[i, 1, : totals[i, 1]], index1)
            terms0, terms1 = row_tables[slots[i, 0]], row_tables[slots[i, 1]]
            terms2 = row_tables[slots[i, 2]]
            joint = 0
            for j in range(width):
                index2 = np.uint64(margin[j] - index0[j] - index1[j])
                joint += terms0[index0[j]] + terms1[index1[j]] + terms2[index2]
            total += joint if i < start + width else 2 * joint
        sums[strip] = total
