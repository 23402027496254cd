"""Sparse X as the back ends read it: with its folds, and as unit columns that stay sparse.

Those columns are shifted so that zero stays zero, and are not centred. A shift does not change a
column's product with a centred vector. No standardised copy of X is made: a fold holds six numbers
for each column, by which the back end scales a value as it reads it.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from gpufs._utils.arrays import take_columns
from gpufs.backends.columns import LEAST_RANGE, VALUE_TYPES, SparseFolds
from gpufs.backends.interface import Array, Backend
from gpufs.inputs.matrix import Matrix
from gpufs.resampling.folds import fold_rows
from gpufs.similarity.interface import all_features

_BYTES_PER_ROW = 24  # its repeats, its place in the fold, and the start of its list


def sparse_folds(backend: Backend, matrix: Matrix, trains: Sequence[np.ndarray]) -> SparseFolds:
    """Return sparse X and the folds' rows as the back end reads them.

    X's own arrays are shared, unless they are on another device or of a type that no kernel reads.
    """
    X = matrix.values
    dtype = X.dtype if X.dtype in VALUE_TYPES else np.promote_types(X.dtype, np.float32)
    if X.dtype.kind in "iu" and X.dtype.itemsize == 8:
        X = _counted_from_least(X)
    if not X.has_sorted_indices:
        X = X.astype(dtype).sorted_indices()  # CuPy cannot sort booleans
    repeats = [np.bincount(train, minlength=matrix.n_samples) for train in trains]
    return SparseFolds(
        starts=backend.to_device(X.indptr).astype(np.int64, copy=False),
        rows=backend.to_device(X.indices).astype(np.int32, copy=False),
        values=backend.to_device(X.data).astype(dtype, copy=False),
        repeats=backend.to_device(np.array(repeats, np.int32)),
        sizes=backend.to_device(np.array([len(train) for train in trains], np.int32)),
    )


def _counted_from_least(X: sparse.csc_array) -> sparse.csc_array:
    """Shift each column that has no zeros, so that large neighbours stay apart in float64."""
    values = X.data.astype(np.float64)
    for column in np.flatnonzero(np.diff(X.indptr) == X.shape[0]):
        entries = slice(X.indptr[column], X.indptr[column + 1])
        values[entries] = (X.data[entries] - X.data[entries].min()).view(np.uint64)
    return sparse.csc_array((values, X.indices, X.indptr), X.shape)


def bytes_of_rows(matrix: Matrix) -> int:
    """Return a feature's share of the arrays that have an entry for each row of one fold."""
    return 1 + _BYTES_PER_ROW * matrix.n_samples // matrix.n_features


class SparseUnitColumns:
    """`UnitColumns` of sparse X, which are scaled as they are read."""

    def __init__(
        self, backend: Backend, matrix: Matrix, trains: Sequence[np.ndarray], clip: float | None
    ) -> None:
        xp = backend.xp
        self._backend = backend
        self._X = sparse_folds(backend, matrix, trains)
        self._scalings = _scalings(backend, self._X, clip)
        self._means, lengths = backend.sparse_moments(self._X, self._scalings)
        self._inverse_lengths = 1 / xp.where(lengths > 0, lengths, np.inf)
        self._all_features = all_features(backend, len(trains), matrix.n_features)

        # Vectors follow a fold's training rows, and the back end follows the rows of X.
        all_rows = np.arange(matrix.n_samples)
        self._has_all_rows = all(np.array_equal(train, all_rows) for train in trains)
        self._folds = fold_rows(backend, trains)
        places = np.zeros((len(trains), matrix.n_samples), np.int64)
        for its_places, train in zip(places, trains, strict=True):
            its_places[train] = np.arange(len(train))
        self._places = backend.to_device(places)

    def take(self, features: Array) -> Array:
        xp = self._backend.xp
        features = xp.ascontiguousarray(features, np.int64)
        means = take_columns(xp, self._means, features)
        factors = take_columns(xp, self._inverse_lengths, features)
        taken = self._backend.sparse_columns(self._X, self._scalings, features, means, factors)
        if self._has_all_rows:
            return taken
        in_fold = xp.arange(self._folds.rows.shape[1]) < self._folds.sizes[:, None]
        return self._rows_of(taken, self._folds.rows, in_fold)

    def products(self, vectors: Array, features: Array | None = None) -> Array:
        xp = self._backend.xp
        features = self._all_features if features is None else xp.ascontiguousarray(features)
        if not self._has_all_rows:
            vectors = self._rows_of(vectors, self._places, self._X.repeats)
        products = self._backend.sparse_products(
            self._X, self._scalings, features.astype(np.int64), xp.ascontiguousarray(vectors)
        )
        products *= take_columns(xp, self._inverse_lengths, features)[:, None]
        return products

    def _rows_of(self, vectors: Array, rows: Array, factors: Array) -> Array:
        """Return the rows[f] of vectors[f], each times its factor."""
        n_folds, n_rows, n_vectors = vectors.shape
        rows = rows + n_rows * self._backend.xp.arange(n_folds)[:, None]
        taken = vectors.reshape(n_folds * n_rows, n_vectors).take(rows, axis=0)
        taken *= factors[:, :, None]
        return taken


def _scalings(backend: Backend, X: SparseFolds, clip: float | None) -> Array:
    """Return the six numbers that scale and clip each column: (folds, features, 6).

    They map a column to a range of 1, so that nothing overflows, and a constant to exactly 0.
    """
    xp = backend.xp
    summary = backend.summarize_sparse(X, 1)
    varies = summary.deviation > 0
    half_low = xp.where(varies, summary.distinct[:, 0] / 2, 0.0)
    half_high = xp.where(varies, summary.greatest / 2, 0.0)
    # A column without zeros may lie far from zero, so it starts from its nearest value.
    origin = xp.minimum(xp.maximum(half_low, 0.0), half_high)
    factor = varies / xp.maximum(half_high - half_low, LEAST_RANGE)
    low, high = (half_low - origin) * factor, (half_high - origin) * factor
    mean = low + xp.where(varies, summary.mean, 0.0) * (high - low)
    offset = xp.zeros(mean.shape)

    def as_scalings() -> Array:
        return xp.stack(
            [origin, factor, offset, mean + offset, low + offset, high + offset], axis=2
        )

    if clip is not None:
        _, lengths = backend.sparse_moments(X, as_scalings())
        bound = clip * lengths / xp.sqrt(X.sizes.astype(np.float64))[:, None]
        low, high = xp.maximum(low, mean - bound), xp.minimum(high, mean + bound)
        offset = -xp.minimum(xp.maximum(low, 0.0), high)  # which undoes the clipping of zero
    return as_scalings()
