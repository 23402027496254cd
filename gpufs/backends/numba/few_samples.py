"""Many pairs of features, for three levels and under 256 samples: a typical microarray study.

A row of a pair's 3 × 3 table is fixed by its total and its first two cells, (a, b). So one
look-up at a·stride + b, in a table made for that total, gives the row's entropy terms.

The cells need no popcount. Give the other feature a byte for each sample: 16 at level 0, 1 at
level 1, 0 at level 2. Adding the bytes of up to 15 of the row's samples counts a in the high
nibble and b in the low one, for a whole vector of features at once. Only a feature's two rarer
levels are added up; the margins give the third row.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from gpufs._utils.arrays import chunks
from gpufs.backends.host import TILE_BYTES
from gpufs.backends.interface import ROUNDING_UNITS, UNIT, Planes
from gpufs.backends.numba.runtime import (
    compiled,
    inlined,
    intrinsic,
    look_up,
    small_to_float,
    spread,
)

_MAX_SAMPLES = 255  # counts are uint8, and indices uint16
_LANES = 128  # features whose cells are counted at once, in registers
_BAND = 16  # rows of the matrix written side by side
_RUN = 12  # samples added before the nibbles are separated
_LEAST_PAIRS = 50_000  # in a fold; the folds are set up one by one


def suits(left: Planes, right: Planes) -> bool:
    """Tell whether the method applies, and there are enough pairs to repay its set-up."""
    _, left_levels, n_rows = left.counts.shape
    _, right_levels, n_columns = right.counts.shape
    n_samples = left.n_samples
    if not (left_levels == right_levels == 3 and n_samples <= _MAX_SAMPLES):
        return False
    n_tabulated = min(n_rows, n_samples) * n_samples**2 / 4
    return n_rows >= _BAND and n_rows * n_columns >= max(n_tabulated, _LEAST_PAIRS)


def joint_entropy_sum(planes: Planes) -> np.ndarray:
    totals = np.zeros((len(planes.bits), -(-planes.entropy.shape[1] // _LANES)))
    for fold, sums in enumerate(totals):
        order, prepared = _prepare(planes, fold)
        in_order = planes.bits[fold].take(order, axis=2), planes.counts[fold].take(order, axis=1)
        spread(_strip_sums, len(sums), len(order) ** 2, prepared, *in_order, sums)
    return totals.sum(axis=1)


def information(left: Planes, right: Planes, result: np.ndarray) -> None:
    """Of a symmetric matrix, compute both triangles: that costs less than transposing one."""
    n_strips = -(-result.shape[2] // _LANES)
    bytes_per_strip = left.table.shape[1] * _LANES
    most_strips = min(n_strips, TILE_BYTES // bytes_per_strip)
    all_codes = np.empty((most_strips, bytes_per_strip), np.uint8)
    margins = np.empty((most_strips, _LANES), np.uint16)
    for fold, matrix in enumerate(result):
        order, prepared = _prepare(left, fold)
        columns = right.bits[fold], right.counts[fold]
        for strips in chunks(n_strips, 1, most_strips):
            codes = all_codes[: strips.stop - strips.start]
            offset = strips.start * _LANES
            spread(_encode_strips, len(codes), codes.size / 4, *columns, offset, codes, margins)
            spread(
                _band_information,
                -(-len(order) // _BAND) * len(codes),
                2 * len(order) * len(codes) * _LANES,
                *(prepared, order, offset, codes, margins, left.entropy[fold], right.entropy[fold]),
                *(UNIT, ROUNDING_UNITS, matrix),
            )


class _Prepared(NamedTuple):
    """One fold's features, rare levels first, in an order that keeps the tables in cache."""

    members: np.ndarray  # (features, 2, k): the samples at each rare level, as offsets into codes
    totals: np.ndarray  # (features, 3)
    slots: np.ndarray  # (features, 3): where the table for each total starts in `row_tables`
    row_tables: np.ndarray  # end to end, each of (total + 1)·stride entries
    stride: int


def _prepare(planes: Planes, fold: int) -> tuple[np.ndarray, _Prepared]:
    bits = planes.bits[fold]
    counts = planes.counts[fold]
    table = planes.table[fold]
    by_rarity = np.argsort(counts, axis=0)
    order = np.lexsort(np.take_along_axis(counts, by_rarity, axis=0)[::-1])
    rare_bits = bits[by_rarity[:2, order].T, :, order[:, None]]  # (features, 2, words)
    totals = counts[by_rarity[:, order].T, order[:, None]]

    n_features = len(totals)
    stride = len(table)
    distinct, places = np.unique(totals, return_inverse=True)
    starts = stride * np.cumsum(np.r_[0, distinct + 1])
    row_tables = np.empty(starts[-1], np.int64)
    spread(_tabulate, len(distinct), row_tables.size, table, distinct, starts, row_tables)
    members = np.empty((n_features, 2, totals[:, 1].max() + _RUN), np.uint16)
    spread(_list_members, n_features, rare_bits.size * 64, rare_bits, stride - 1, members)
    return order, _Prepared(members, totals, starts[places], row_tables, stride)


@compiled
def _tabulate(
    first: int,
    last: int,
    table: np.ndarray,
    totals: np.ndarray,
    starts: np.ndarray,
    row_tables: np.ndarray,
) -> None:
    for slot in range(first, last):
        total = totals[slot]
        for a in range(total + 1):
            terms = row_tables[starts[slot] + a * len(table) :]
            for b in range(total + 1 - a):
                terms[b] = table[a] + table[b] + table[np.uint64(total - a - b)]


@compiled
def _list_members(
    first: int, last: int, bits: np.ndarray, padding: int, members: np.ndarray
) -> None:
    """List each mask's samples as offsets into the codes, padded with the sample `padding`."""
    for feature in range(first, last):
        for level in range(2):
            listed = members[feature, level]
            n_listed = np.uint64(0)
            for word in range(bits.shape[2]):
                mask = bits[feature, level, word]
                for bit in range(64):  # writing always and advancing on a set bit avoids a branch
                    listed[n_listed] = (64 * word + bit) * _LANES
                    n_listed += (mask >> np.uint64(bit)) & np.uint64(1)
            for k in range(n_listed, len(listed)):
                listed[k] = padding * _LANES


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
        vector = ir.VectorType(ir.IntType(8), _LANES)
        index = cgutils.intp_t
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
def _encode(
    bits: np.ndarray, counts: np.ndarray, start: int, codes: np.ndarray, margin: np.ndarray
) -> None:
    """Fill `codes` with a strip's bytes, sample by sample, and `margin` with its packed totals."""
    stride = len(codes) // _LANES
    stop = min(start + _LANES, counts.shape[1])
    first, second = np.empty(_LANES, np.uint8), np.empty(_LANES, np.uint8)
    for sample in range(stride - 1):
        if sample % 8 == 0:  # a vector holds more bytes than words
            word = sample // 64
            shift = np.uint64(sample % 64)
            first_words, second_words = bits[0, word, start:stop], bits[1, word, start:stop]
            for j in range(stop - start):
                first[j], second[j] = first_words[j] >> shift, second_words[j] >> shift
        mask = np.uint8(1 << sample % 8)
        out = codes[sample * _LANES :]
        for j in range(stop - start):
            out[j] = 16 * ((first[j] & mask) != 0) + ((second[j] & mask) != 0)
    for j in range(stop - start):
        codes[(stride - 1) * _LANES + j] = 0  # the sample that pads the lists of members
        margin[j] = counts[0, start + j] * stride + counts[1, start + j]


@compiled
def _encode_strips(
    first: int,
    last: int,
    bits: np.ndarray,
    counts: np.ndarray,
    offset: int,
    codes: np.ndarray,
    margins: np.ndarray,
) -> None:
    for strip in range(first, last):
        _encode(bits, counts, offset + strip * _LANES, codes[strip], margins[strip])


@inlined
def _index_rows(
    prepared: _Prepared,
    i: int,
    codes: np.ndarray,
    margin: np.ndarray,
    cells: np.ndarray,
    index: np.ndarray,
) -> None:
    """Fill `index` (3, _LANES) with where each row of each pair's table is in its row table."""
    for level in range(2):
        _count_cells(
            codes, prepared.members[i, level, : prepared.totals[i, level]], cells[0], cells[1]
        )
        for j in range(_LANES):
            index[level, j] = cells[0, j] * prepared.stride + cells[1, j]
    for j in range(_LANES):
        index[2, j] = margin[j] - index[0, j] - index[1, j]


@compiled
def _strip_sums(
    first: int,
    last: int,
    prepared: _Prepared,
    bits: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Pair each strip of _LANES features with itself and, counted twice, all later features."""
    n_features = len(prepared.members)
    slots = prepared.slots
    tables = prepared.row_tables
    cells = np.empty((2, _LANES), np.uint8)
    index = np.empty((3, _LANES), np.uint16)
    codes = np.empty(prepared.stride * _LANES, np.uint8)
    margin = np.empty(_LANES, np.uint16)
    for strip in range(first, last):
        start, stop = strip * _LANES, min((strip + 1) * _LANES, n_features)
        _encode(bits, counts, start, codes, margin)
        total = 0.0
        for i in range(start, n_features):
            _index_rows(prepared, i, codes, margin, cells, index)
            top, middle, bottom = slots[i, 0], slots[i, 1], slots[i, 2]
            joint = 0
            for j in range(stop - start):
                joint += (
                    look_up(tables, top + index[0, j])
                    + look_up(tables, middle + index[1, j])
                    + look_up(tables, bottom + index[2, j])
                )
            total += joint if i < stop else 2 * joint
        sums[strip] = total


@compiled
def _band_information(
    first: int,
    last: int,
    prepared: _Prepared,
    order: np.ndarray,
    offset: int,
    codes: np.ndarray,
    margins: np.ndarray,
    left_entropy: np.ndarray,
    right_entropy: np.ndarray,
    unit: float,
    rounding_units: int,
    result: np.ndarray,
) -> None:
    """A task is one strip of columns of one band of rows, which are taken in `order`.

    The strips of `codes` begin at the column `offset`.
    """
    slots = prepared.slots
    tables = prepared.row_tables
    cells = np.empty((2, _LANES), np.uint8)
    index = np.empty((3, _LANES), np.uint16)
    joint = np.empty(_LANES, np.int64)
    for task in range(first, last):
        band, strip = divmod(task, len(codes))
        start = offset + strip * _LANES
        stop = start + _LANES
        its_codes = codes[strip]
        margin = margins[strip]
        strip_entropy = right_entropy[start:stop]
        for i in range(band * _BAND, min((band + 1) * _BAND, len(order))):
            _index_rows(prepared, i, its_codes, margin, cells, index)
            top, middle, bottom = slots[i, 0], slots[i, 1], slots[i, 2]
            for j in range(len(strip_entropy)):
                joint[j] = (
                    look_up(tables, top + index[0, j])
                    + look_up(tables, middle + index[1, j])
                    + look_up(tables, bottom + index[2, j])
                )
            row_entropy = left_entropy[order[i]]
            out = result[order[i], start:stop]
            for j in range(len(strip_entropy)):
                units = row_entropy + strip_entropy[j] - joint[j]
                out[j] = small_to_float(units) * unit if units > rounding_units else 0.0
