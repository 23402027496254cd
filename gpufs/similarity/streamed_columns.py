"""Unit columns of a matrix that is not in memory, from passes over its blocks.

A block has whole rows or whole columns, and goes to the same primitives as a matrix in memory.
Moments and products are sums over rows, so those of blocks of rows add up. The scalings are those
of `gpufs.backends.columns`, also for sparse blocks.

The functions on blocks may run on another machine, so they take and give arrays on the host, and
use the back end that they find.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse

from gpufs import backends
from gpufs._utils.arrays import chunks, side_by_side, take_columns
from gpufs.backends.columns import DENSE_TYPES, LEAST_RANGE, SparseFolds
from gpufs.backends.interface import Array, Backend
from gpufs.inputs.lazy import Block, LazyMatrix
from gpufs.inputs.matrix import Matrix
from gpufs.resampling.folds import fold_rows
from gpufs.similarity.interface import all_features
from gpufs.similarity.sparse import sparse_folds


class StreamedUnitColumns:
    """`UnitColumns` of a LazyMatrix, which also gives correlations without making any vector."""

    def __init__(
        self,
        backend: Backend,
        X: LazyMatrix,
        trains: Sequence[np.ndarray],
        budget: int,
        clip: float | None,
    ) -> None:
        self._backend = backend
        self._X = X
        self._trains = trains
        self._budget = budget
        self._repeats = np.array(
            [np.bincount(train, minlength=len(X)) for train in trains], np.int32
        )
        self._scalings = _fit_scalings(X, self._repeats, clip)
        self._known_rows: list[dict[int, np.ndarray]] = [{} for _ in trains]

    def take(self, features: Array) -> Array:
        backend = self._backend
        distinct, places = _distinct(backend.to_host(features))
        values = _as_dense(backend, self._X.load_columns(distinct))
        scalings, places = map(backend.to_device, (self._scalings[:, :, distinct], places))
        return backend.dense_columns(values, fold_rows(backend, self._trains), scalings, places)

    def products(self, vectors: Array, features: Array | None = None) -> Array:
        backend = self._backend
        vectors = backend.to_host(vectors)
        if len(self._trains) > 1 or not np.array_equal(self._trains[0], np.arange(len(self._X))):
            vectors = self._by_row_of_X(vectors)
        if features is None:
            compute = partial(_products, self._scalings, vectors)
            return backend.to_device(self._X.reduce_along(1, "Correlating", compute))
        distinct, places = _distinct(backend.to_host(features))
        compute = partial(_products, self._scalings[:, :, distinct], vectors)
        products = self._X[:, distinct].reduce_along(1, "Correlating", compute)
        return backend.to_device(take_columns(np, products, places))

    def correlations(self, features: Array, columns: Array | None) -> Array:
        """Multiply features[f] with columns[f], or with all: (folds, k, columns).

        X must be stored by rows. Whole rows of the result are kept, within the budget.
        """
        backend = self._backend
        features = backend.to_host(features)
        self._learn_rows(features)
        wanted = [slice(None)] * len(features) if columns is None else backend.to_host(columns)
        rows = [
            [known[feature][its_columns] for feature in its_features.tolist()]
            for known, its_features, its_columns in zip(
                self._known_rows, features, wanted, strict=True
            )
        ]
        return backend.to_device(np.array(rows))

    def correlations_among(self, features: Array) -> Array:
        """Multiply features[f] with themselves: (folds, k, k). X must be stored by rows."""
        distinct, places = _distinct(self._backend.to_host(features))
        compute = partial(_correlations, self._scalings[:, :, distinct], self._repeats, places)
        products = self._X[:, distinct].reduce_along(1, "Correlating", compute)
        return self._backend.to_device(take_columns(np, products, places))

    def _by_row_of_X(self, vectors: np.ndarray) -> np.ndarray:
        """Give vectors an entry for every row of X, which is the sum of that row's repeats."""
        placed = np.zeros((len(vectors), len(self._X), vectors.shape[2]))
        for fold, train in enumerate(self._trains):
            placed[fold, train] = vectors[fold, : len(train)]
        placed *= self._repeats[:, :, None]
        return placed

    def _learn_rows(self, features: np.ndarray) -> None:
        """Compute in one pass the rows of features[f] that are not known yet."""
        n_known = sum(map(len, self._known_rows))
        if 8 * self._X.shape[1] * n_known > self._budget:
            self._known_rows = [
                {feature: known[feature].copy() for feature in wanted if feature in known}
                for known, wanted in zip(self._known_rows, features.tolist(), strict=True)
            ]
        missing = [
            np.setdiff1d(wanted, list(known))
            for known, wanted in zip(self._known_rows, features, strict=True)
        ]
        width = max(map(len, missing))
        if width == 0:
            return
        padded = np.array([np.pad(each, (0, width - len(each))) for each in missing])
        compute = partial(_correlations, self._scalings, self._repeats, padded)
        rows = self._X.reduce_along(1, "Correlating", compute)
        for known, its_missing, its_rows in zip(self._known_rows, missing, rows, strict=True):
            known.update(zip(its_missing.tolist(), its_rows, strict=False))


def _distinct(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the features that any fold has, and the place of each of features[f] among them."""
    distinct, places = np.unique(features, return_inverse=True)
    return distinct, places.reshape(features.shape)


def _fit_scalings(X: LazyMatrix, repeats: np.ndarray, clip: float | None) -> np.ndarray:
    """Return the scalings (folds, 6, features). Rows outside a fold are clipped too."""
    n_deviations = np.inf if clip is None else clip
    if not (X.is_sparse or X.store.by_rows):
        scalings = X.reduce_along(1, "Measuring", partial(_whole_scalings, repeats, n_deviations))
        scalings[:, 3] = np.minimum(scalings[:, 3], 1.0)
        return scalings

    spreads = X.reduce_along(1, "Measuring", partial(_spreads, repeats), _pooled)
    half_low, half_high, _, mean, squares = spreads
    sizes = repeats.sum(axis=1, keepdims=True)
    varies = half_high > half_low
    half_low, half_high = np.where(varies, spreads[:2], 0.0)
    factor = varies / np.maximum(half_high - half_low, LEAST_RANGE)
    bound = np.minimum(n_deviations * np.sqrt(np.where(varies, squares, 1.0) / sizes), 1.0)
    sums, ones = np.zeros(mean.shape), np.ones(mean.shape)
    scalings = np.stack([half_low, factor, mean * varies, bound, sums, ones], axis=1)
    if clip is not None:
        sums, squares = X.reduce_along(1, "Clipping", partial(_clipped_moments, scalings, repeats))
    scalings[:, 4] = sums / sizes
    scalings[:, 5] = 1 / np.sqrt(np.where(varies, squares - sums * sums / sizes, np.inf))
    return scalings


def _rows_in_folds(repeats: np.ndarray) -> list[np.ndarray]:
    """List each fold's rows among those of a block. A fold that has none gets a stand-in."""
    rows = np.arange(repeats.shape[1])
    return [np.repeat(rows, each) if each.any() else rows[:1] for each in repeats]


def _as_dense(backend: Backend, values: Array) -> Array:
    """Put values on the device as the dense primitives read them."""
    values = values.toarray() if sparse.issparse(values) else values
    return backend.to_device(values if values.dtype in DENSE_TYPES else values.astype(np.float64))


def _as_sparse(backend: Backend, values: Array, trains: Sequence[np.ndarray]) -> SparseFolds:
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8:  # or each block would be shifted
        values = values.astype(np.float64)
    return sparse_folds(backend, Matrix(values), trains)


def _whole_scalings(repeats: np.ndarray, clip: float, block: Block) -> np.ndarray:
    backend = backends.current()
    folds = fold_rows(backend, _rows_in_folds(repeats))
    return backend.to_host(backend.dense_scalings(_as_dense(backend, block.values), folds, clip))


def _spreads(all_repeats: np.ndarray, block: Block) -> np.ndarray:
    """Describe the present values of each fold and column: (5, folds, columns).

    The five are half the least and half the greatest, their count, and their mean and sum of
    squared deviations as fractions of the range.
    """
    backend = backends.current()
    values, repeats = block.values, all_repeats[:, block.rows]
    trains = _rows_in_folds(repeats)
    if sparse.issparse(values):
        summaries = [backend.summarize_sparse(_as_sparse(backend, values, trains), 1)]
    else:
        matrix, folds = Matrix(values), fold_rows(backend, trains)
        summaries = [
            backend.summarize(matrix.read(backend, columns, keep_bytes=True), folds, 1)
            for columns in matrix.blocks(backend, 8 * len(values))
        ]
    parts = [
        backend.xp.stack([each.distinct[:, 0], each.greatest, each.mean, each.deviation])
        for each in summaries
    ]
    low, high, mean, deviation = backend.to_host(side_by_side(backend.xp, parts))
    counts = np.zeros(mean.shape) + repeats.sum(axis=1, keepdims=True)
    if Matrix(values).has_nan:
        counts -= repeats @ (values != values)
    is_empty = counts == 0
    low[is_empty], high[is_empty], mean[is_empty], deviation[is_empty] = np.inf, -np.inf, 0, 0
    return np.stack([low / 2, high / 2, counts, mean, counts * deviation**2])


def _pooled(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the `_spreads` of two sets of rows together."""
    half_low, half_high = np.minimum(first[0], second[0]), np.maximum(first[1], second[1])
    has_values = half_high >= half_low
    origin = np.where(has_values, half_low, 0.0)
    factor = 1 / np.maximum(np.where(has_values, half_high, 0.0) - origin, LEAST_RANGE)
    moments = []
    for own_low, own_high, count, mean, squares in (first, second):
        own_low, own_high = np.where(count > 0, [own_low, own_high], origin)
        share = (own_high - own_low) * factor
        moments.append((count, (own_low - origin) * factor + mean * share, squares * share**2))
    (n, mean, squares), (other_n, other_mean, other_squares) = moments
    weight = other_n / np.maximum(n + other_n, 1)
    step = other_mean - mean
    squares = squares + other_squares + n * weight * step**2
    return np.stack([half_low, half_high, n + other_n, mean + weight * step, squares])


def _sparse_scalings(scalings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return scalings for the sparse primitives, and the clipped position of zero.

    They give clipped positions less that of zero, so that zero stays zero.
    """
    half_low, factor, mean, bound = scalings[:, :4].transpose(1, 0, 2)
    with np.errstate(over="ignore"):
        zero = np.clip(-half_low * factor - mean, -bound, bound)
    parts = [half_low, factor, -mean - zero, -zero, -bound - zero, bound - zero]
    return np.stack(parts, axis=2), zero


def _of_block(scalings: np.ndarray, block: Block) -> np.ndarray:
    is_whole = len(block.columns) == scalings.shape[2] and (np.diff(block.columns) == 1).all()
    return scalings if is_whole else scalings[:, :, block.columns]


def _clipped_moments(all_scalings: np.ndarray, all_repeats: np.ndarray, block: Block) -> np.ndarray:
    """Sum each column's clipped positions, and their squares: (2, folds, columns)."""
    backend = backends.current()
    scalings, repeats = _of_block(all_scalings, block), all_repeats[:, block.rows]
    trains, sizes = _rows_in_folds(repeats), repeats.sum(axis=1, keepdims=True)
    if sparse.issparse(block.values):
        shifted, zero = _sparse_scalings(scalings)
        X = _as_sparse(backend, block.values, trains)
        means, lengths = map(backend.to_host, backend.sparse_moments(X, backend.to_device(shifted)))
        means += zero
        return np.stack([sizes * means, sizes * means**2 + lengths**2])

    values, folds = _as_dense(backend, block.values), fold_rows(backend, trains)
    on_device = backend.to_device(scalings)
    columns = all_features(backend, len(trains), len(block.columns))
    moments = []
    for run in chunks(len(block.columns), 8 * folds.rows.size, backend.TILE_BYTES):
        z = backend.dense_columns(values, folds, on_device, backend.to_device(columns[:, run]))
        moments.append(backend.xp.stack([z.sum(axis=1), backend.xp.einsum("fij,fij->fj", z, z)]))
    return backend.to_host(side_by_side(backend.xp, moments)) * (sizes > 0)


def _products(scalings: np.ndarray, vectors: np.ndarray, block: Block) -> np.ndarray:
    """Multiply `vectors`, with an entry for each row of X, with a block: (folds, k, columns)."""
    backend = backends.current()
    is_whole = len(block.rows) == vectors.shape[1] and (np.diff(block.rows) == 1).all()
    own = vectors if is_whole else vectors[:, block.rows]
    return _multiply(backend, _of_block(scalings, block), backend.to_device(own), block.values)


def _correlations(
    scalings: np.ndarray, repeats: np.ndarray, features: np.ndarray, block: Block
) -> np.ndarray:
    """Multiply the columns features[f] of a block of rows with all its columns."""
    backend = backends.current()
    distinct, places = _distinct(features)
    vectors = backend.dense_columns(
        _as_dense(backend, block.values[:, distinct]),
        fold_rows(backend, [np.arange(len(block.rows))] * len(features)),
        backend.to_device(scalings[:, :, distinct]),
        backend.to_device(places),
    )
    vectors *= backend.to_device(repeats[:, block.rows, None])
    return _multiply(backend, scalings, vectors, block.values)


def _multiply(backend: Backend, scalings: np.ndarray, vectors: Array, values: Array) -> np.ndarray:
    """Multiply `vectors` with the scaled columns of one block: (folds, k, columns).

    The vectors are centred over all the blocks, so no shift of a column changes the total.
    """
    every_row = [np.arange(values.shape[0])] * len(vectors)
    columns = all_features(backend, len(vectors), values.shape[1])
    if not sparse.issparse(values):
        folds = fold_rows(backend, every_row)
        values, scalings = _as_dense(backend, values), backend.to_device(scalings)
        return backend.to_host(backend.dense_products(values, folds, scalings, columns, vectors))
    shifted = backend.to_device(_sparse_scalings(scalings)[0])
    X = _as_sparse(backend, values, every_row)
    products = backend.to_host(backend.sparse_products(X, shifted, columns, vectors))
    products *= scalings[:, 5:]
    return products
