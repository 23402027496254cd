"""Moments and products of sparse columns, whose stored values are scaled as they are read."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from gpufs.backends.columns import SparseFolds
from gpufs.backends.numba.runtime import (
    compiled,
    compiled_for_sums,
    inlined,
    intrinsic,
    look_up,
    spread,
)

_NARROWEST_TILE = 16  # features whose products are written together, as whole cache lines
_WIDEST_TILE = 256
_BAND_BYTES = 256 << 10  # of the vectors' rows that stay in cache while a tile passes over them
_LEAST_RUN = 16  # of a column's entries in a band, on average


@inlined
def _scaling_of(scalings: np.ndarray, fold: int, feature: int) -> tuple[float, ...]:
    its = scalings[fold, feature]
    return its[0], its[1], its[2], its[3], its[4], its[5]


@inlined
def _scaled(value: float, scaling: tuple[float, ...]) -> float:
    origin, factor, offset, fill, low, high = scaling
    x = (value * 0.5 - origin) * factor + offset
    x = x if x == x else fill
    x = x if x > low else low
    return x if x < high else high


def sparse_moments(X: SparseFolds, scalings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means, lengths = np.empty((2, len(X.sizes), X.n_features))
    spread(
        _moments,
        means.size,
        3 * len(X.sizes) * len(X.rows) + 20 * means.size,
        *(X.starts, X.rows, X.values, X.repeats, X.sizes, scalings, means, lengths),
    )
    return means, lengths


@compiled_for_sums
def _moments(
    first: int,
    last: int,
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    all_repeats: np.ndarray,
    sizes: np.ndarray,
    scalings: np.ndarray,
    means: np.ndarray,
    lengths: np.ndarray,
) -> None:
    scaled = np.empty(all_repeats.shape[1])
    repeats = np.empty_like(scaled)
    for task in range(first, last):
        fold, feature = divmod(task, means.shape[1])
        start, n_entries = starts[feature], starts[feature + 1] - starts[feature]
        _scale(values[start : start + n_entries], _scaling_of(scalings, fold, feature), scaled)
        of_fold = all_repeats[fold]
        for e in range(n_entries):
            repeats[e] = look_up(of_fold, look_up(rows, start + e))
        total = n_stored = 0.0
        for e in range(n_entries):
            total += repeats[e] * scaled[e]
            n_stored += repeats[e]
        mean = total / sizes[fold]
        squares = (sizes[fold] - n_stored) * mean**2
        for e in range(n_entries):
            squares += repeats[e] * (scaled[e] - mean) ** 2
        means[fold, feature] = mean
        lengths[fold, feature] = np.sqrt(squares)


@compiled
def _scale(values: np.ndarray, scaling: tuple[float, ...], scaled: np.ndarray) -> None:
    for e in range(len(values)):
        scaled[e] = _scaled(values[e], scaling)


def sparse_columns(
    X: SparseFolds,
    scalings: np.ndarray,
    features: np.ndarray,
    means: np.ndarray,
    factors: np.ndarray,
) -> np.ndarray:
    n_folds, m = features.shape
    n_samples = X.repeats.shape[1]
    columns = np.empty((n_folds, n_samples, m))
    band = _band_of_rows(X, m)
    spread(
        _columns,
        n_folds * -(-n_samples // band),
        columns.size / 2 + 3 * features.size * len(X.rows) / X.n_features,
        *(X.starts, X.rows, X.values, scalings, features, means, factors, band, columns),
    )
    return columns


def _band_of_rows(X: SparseFolds, width: int) -> int:
    """Return how many rows of a dense array (samples, width) to work on at a time."""
    per_column = max(len(X.rows) / X.n_features, 1)
    return max(_BAND_BYTES // (8 * width), int(_LEAST_RUN * X.repeats.shape[1] / per_column))


@compiled
def _columns(
    first: int,
    last: int,
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    scalings: np.ndarray,
    features: np.ndarray,
    means: np.ndarray,
    factors: np.ndarray,
    band: int,
    columns: np.ndarray,
) -> None:
    """A task is a `band` of one fold's rows, which stays in cache from its filling to the end."""
    _, n_samples, m = columns.shape
    for task in range(first, last):
        fold, number = divmod(task, -(-n_samples // band))
        top, bottom = number * band, min((number + 1) * band, n_samples)
        zeros = -means[fold] * factors[fold]
        for row in range(top, bottom):
            for j in range(m):
                columns[fold, row, j] = zeros[j]
        for j, feature in enumerate(features[fold]):
            scaling = _scaling_of(scalings, fold, feature)
            mean, factor = means[fold, j], factors[fold, j]
            stop = starts[feature + 1]
            for e in range(_first_from(rows, starts[feature], stop, top), stop):
                row = look_up(rows, e)
                if row >= bottom:
                    break
                columns[fold, row, j] = (_scaled(look_up(values, e), scaling) - mean) * factor


def sparse_products(
    X: SparseFolds, scalings: np.ndarray, features: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    n_folds, _, n_vectors = vectors.shape
    m = features.shape[1]
    products = np.empty((n_folds, n_vectors, m))
    if products.size == 0:
        return products
    per_column = len(X.rows) / X.n_features
    width = int(np.clip(m // 8, _NARROWEST_TILE, _WIDEST_TILE))
    band = _band_of_rows(X, n_vectors)
    spread(
        _products,
        n_folds * -(-m // width),
        n_folds * m * per_column * (2 + n_vectors / 8) + products.size,
        *(X.starts, X.rows, X.values, scalings, features, vectors, width, band, products),
    )
    return products


@compiled_for_sums
def _products(
    first: int,
    last: int,
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    scalings: np.ndarray,
    features: np.ndarray,
    vectors: np.ndarray,
    width: int,
    band: int,
    products: np.ndarray,
) -> None:
    """A task is a tile of `width` features, which goes down the samples a `band` at a time."""
    _, n_samples, n_vectors = vectors.shape
    n_tiles = -(-features.shape[1] // width)
    sums = np.empty((width, n_vectors))
    reached = np.empty(width, np.int64)
    scaled = np.empty(min(band, n_samples))
    for task in range(first, last):
        fold, tile = divmod(task, n_tiles)
        samples = vectors[fold]
        chosen = features[fold, tile * width : (tile + 1) * width]
        sums.fill(0.0)
        for j, feature in enumerate(chosen):
            reached[j] = starts[feature]
        for top in range(0, n_samples, band):
            for j, feature in enumerate(chosen):
                start, stop = reached[j], starts[feature + 1]
                if top + band < n_samples:
                    stop = _first_from(rows, start, min(stop, start + band), top + band)
                reached[j] = stop
                n = stop - start
                scaling = _scaling_of(scalings, fold, feature)
                for e in range(n):
                    scaled[e] = _scaled(values[np.uintp(start + e)], scaling)
                if n_vectors == 1:
                    _add_with_one(rows, start, n, scaled, samples, sums, j)
                elif n_vectors <= 4:
                    _add_with_four(rows, start, n, scaled, samples, sums, j)
                elif n_vectors <= 16:
                    _add_with_sixteen(rows, start, n, scaled, samples, sums, j)
                else:
                    _add_with_many(rows, start, n, scaled, samples, sums, j)
        for k in range(n_vectors):
            out = products[fold, k, tile * width :]
            for j in range(len(chosen)):
                out[j] = sums[j, k]


@inlined
def _first_from(rows: np.ndarray, start: int, stop: int, row: int) -> int:
    """Return the first entry from `start` whose row is at least `row`, or else `stop`."""
    while start < stop:
        middle = (start + stop) // 2
        is_before = look_up(rows, middle) < row
        start, stop = (middle + 1, stop) if is_before else (start, middle)
    return start


# Each `_add_with_…` adds Σ scaled[e]·samples[rows[start + e]] over e < n to sums[j]. They differ in
# the number of vectors, which is the width of `samples`.


@inlined
def _add_with_one(
    rows: np.ndarray,
    start: int,
    n: int,
    scaled: np.ndarray,
    samples: np.ndarray,
    sums: np.ndarray,
    j: int,
) -> None:
    total = 0.0
    for e in range(n):
        total += scaled[e] * look_up(samples, look_up(rows, start + e))
    sums[j, 0] += total


def _adding_in_registers(n_registers: int, n_lanes: int) -> Any:
    """Return an intrinsic like `_add_with_one`, for n_lanes to n_registers·n_lanes vectors.

    A loop over so few is too short for Numba to vectorise. The sums stay in vector registers, and
    any register that would pass the last vector is moved back, to repeat the sums of another.
    """
    lanes = ir.VectorType(ir.DoubleType(), n_lanes)
    fusing = ("contract",)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows, start, n, scaled, samples, sums, j = (
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, numba.types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        n_vectors = builder.extract_value(samples.shape, 1)
        last = builder.sub(n_vectors, n.type(n_lanes))
        offsets = [n.type(n_lanes * k) for k in range(n_registers)]
        offsets = [builder.select(builder.icmp_signed("<", at, last), at, last) for at in offsets]

        def places(table: Any, row: Any) -> list[Any]:
            first = builder.gep(table.data, [builder.mul(row, n_vectors)])
            return [builder.bitcast(builder.gep(first, [at]), lanes.as_pointer()) for at in offsets]

        totals = [
            cgutils.alloca_once_value(builder, builder.load(place, align=8))
            for place in places(sums, j)
        ]
        with cgutils.for_range(builder, n) as loop:
            row = builder.load(builder.gep(rows.data, [builder.add(start, loop.index)]))
            value = builder.load(builder.gep(scaled.data, [loop.index]))
            factor = lanes(None)
            for lane in range(n_lanes):
                factor = builder.insert_element(factor, value, n.type(lane))
            for total, place in zip(
                totals, places(samples, builder.sext(row, n.type)), strict=True
            ):
                term = builder.fmul(factor, builder.load(place, align=8), flags=fusing)
                builder.store(builder.fadd(builder.load(total), term, flags=fusing), total)
        for total, place in zip(totals, places(sums, j), strict=True):
            builder.store(builder.load(total), place, align=8)

    @intrinsic
    def add(
        typing_context: Any,
        rows: Any,
        start: Any,
        n: Any,
        scaled: Any,
        samples: Any,
        sums: Any,
        j: Any,
    ) -> Any:
        index = numba.intp
        return numba.void(rows, index, index, scaled, samples, sums, index), generate

    return add


_add_with_four = _adding_in_registers(2, 2)
_add_with_sixteen = _adding_in_registers(4, 4)


@inlined
def _add_with_many(
    rows: np.ndarray,
    start: int,
    n: int,
    scaled: np.ndarray,
    samples: np.ndarray,
    sums: np.ndarray,
    j: int,
) -> None:
    """Add four samples at a time, which reads and writes the sums a quarter as often."""
    n_vectors = samples.shape[1]
    rest = n - n % 4
    for e in range(0, rest, 4):
        at = start + e
        a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
        p, q, r, s = scaled[e], scaled[e + 1], scaled[e + 2], scaled[e + 3]
        for k in range(n_vectors):
            first_two = p * samples[a, k] + q * samples[b, k]
            sums[j, k] += first_two + (r * samples[c, k] + s * samples[d, k])
    for e in range(rest, n):
        a, p = rows[start + e], scaled[e]
        for k in range(n_vectors):
            sums[j, k] += p * samples[a, k]
