"""Unit columns that stay sparse: they are shifted so that zero stays zero, and not centred.

A shift does not change a column's product with a centred vector.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gpufs._utils.arrays import chunks
from gpufs.backends.interface import Array, Backend, SparseColumns
from gpufs.inputs.matrix import Matrix

_BYTES_PER_ENTRY = 64  # while it is standardised


class SparseUnitColumns:
    def __init__(
        self, backend: Backend, matrix: Matrix, trains: Sequence[np.ndarray], clip: float | None
    ) -> None:
        self._backend = backend
        self._sizes = np.array([len(train) for train in trains])
        self._on_host = _standardize_folds(matrix, trains, clip, backend.TILE_BYTES)
        self._on_device = SparseColumns(
            starts=backend.to_device(self._on_host.starts),
            rows=backend.to_device(self._on_host.rows),
            values=backend.to_device(self._on_host.values),
            n_features=matrix.n_features,
        )
        self._all_features = backend.to_device(
            np.tile(np.arange(matrix.n_features), (len(trains), 1))
        )

    def take(self, features: Array) -> Array:
        held = self._on_host
        n_folds, n_taken = features.shape
        columns = self._backend.to_host(features) + held.n_features * np.arange(n_folds)[:, None]
        starts = held.starts[columns.ravel()]
        counts = held.starts[columns.ravel() + 1] - starts
        entries = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
        fold, place = np.divmod(np.repeat(np.arange(columns.size), counts), n_taken)

        taken = np.zeros((n_folds, self._sizes.max(), n_taken))
        taken[fold, held.rows[entries], place] = held.values[entries]
        for its_columns, size in zip(taken, self._sizes, strict=True):
            its_columns[:size] -= its_columns[:size].mean(axis=0)
        return self._backend.to_device(taken)

    def products(self, vectors: Array, features: Array | None = None) -> Array:
        xp = self._backend.xp
        features = self._all_features if features is None else xp.ascontiguousarray(features)
        return self._backend.sparse_products(
            self._on_device, features.astype(np.int64, copy=False), xp.ascontiguousarray(vectors)
        )


def _standardize_folds(
    matrix: Matrix, trains: Sequence[np.ndarray], clip: float | None, budget: int
) -> SparseColumns:
    X = matrix.values
    per_row = np.bincount(X.indices, minlength=matrix.n_samples)
    n_entries = sum(int(per_row[train].sum()) for train in trains)
    starts = np.zeros(len(trains) * matrix.n_features + 1, np.int64)
    rows = np.empty(n_entries, np.int32)
    values = np.empty(n_entries)

    bytes_per_column = _BYTES_PER_ENTRY * (1 + X.nnz // matrix.n_features)
    n_done = 0
    for train in trains:
        has_all_rows = np.array_equal(train, np.arange(matrix.n_samples))
        for columns in chunks(matrix.n_features, bytes_per_column, budget):
            block = X[:, columns] if has_all_rows else X[:, columns][train]
            entries = slice(starts[n_done], starts[n_done] + block.nnz)
            rows[entries] = block.indices
            values[entries] = _standardize(block, clip)
            starts[n_done + 1 : n_done + len(block.indptr)] = starts[n_done] + block.indptr[1:]
            n_done += block.shape[1]
    return SparseColumns(starts, rows, values, matrix.n_features)


def _standardize(block: sparse.csc_array, clip: float | None) -> np.ndarray:
    """Return the stored entries of the unit columns, with each column's zeros left at zero."""
    counts = np.diff(block.indptr)
    firsts = block.indptr[:-1][counts > 0]
    counts = counts[counts > 0]
    n_rows = block.shape[0]
    n_zeros = n_rows - counts
    x = block.data.astype(np.float64)

    def by_column(function: Any, entries: np.ndarray) -> np.ndarray:
        return function.reduceat(entries, firsts)

    def by_entry(of_columns: np.ndarray) -> np.ndarray:
        return np.repeat(of_columns, counts)

    def mean_and_length() -> tuple[np.ndarray, np.ndarray]:
        mean = by_column(np.add, x) / n_rows
        return mean, np.sqrt(by_column(np.add, (x - by_entry(mean)) ** 2) + n_zeros * mean**2)

    # A column without zeros may lie far from zero, so it starts from its least value.
    x /= 2
    x -= by_entry(np.where(n_zeros > 0, 0.0, by_column(np.fmin, x)))
    extent = by_column(np.fmax, np.abs(x))
    x /= by_entry(np.where(extent > 0, extent, 1.0))
    if (is_missing := np.isnan(x)).any():
        x[is_missing] = 0.0
        n_present = n_rows - np.add.reduceat(is_missing, firsts, dtype=np.intp)
        x += is_missing * by_entry(by_column(np.add, x) / np.maximum(n_present, 1))

    if clip is not None:
        mean, length = mean_and_length()
        low = mean - clip * length / np.sqrt(n_rows)
        high = mean + clip * length / np.sqrt(n_rows)
        np.clip(x, by_entry(low), by_entry(high), out=x)
        x -= by_entry(np.clip(0.0, low, high))
    _, length = mean_and_length()
    return x / by_entry(np.where(length > 0, length, np.inf))
