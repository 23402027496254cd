"""Handing sparse X and its folds to a back end."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from gpufs._utils.arrays import chunks
from gpufs.backends.columns import VALUE_TYPES, SparseFolds, entries_of
from gpufs.backends.interface import Array, Backend
from gpufs.inputs.matrix import Matrix

_BYTES_PER_ROW = 24  # its repeats, its place in the fold, and the start of its list
_BYTES_PER_SORTED_ENTRY = 64
_LARGEST_SORT = 32 << 20  # bytes; a device's tile would dwarf the lists that the quantiles are for


def sparse_folds(backend: Backend, matrix: Matrix, trains: Sequence[np.ndarray]) -> SparseFolds:
    """Share X's own arrays, unless they are on another device or of a type that no kernel reads."""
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


def sparse_quantiles(backend: Backend, X: SparseFolds, n_bins: int) -> Array:
    """Return the order statistics that cut each column into equal counts: (folds, cuts, columns).

    A column's zeros are one more entry, with many repeats. One sort serves all the folds.
    """
    xp = backend.xp
    quantiles = xp.empty((len(X.sizes), n_bins - 1, X.n_features))
    bytes_per_column = _BYTES_PER_SORTED_ENTRY * (1 + len(X.rows) // X.n_features)
    for part in chunks(X.n_features, bytes_per_column, min(backend.TILE_BYTES, _LARGEST_SORT)):
        columns = xp.arange(part.stop - part.start)
        entries, owners = entries_of(xp, X.starts, part.start + columns)
        values = xp.concatenate([X.values[entries].astype(np.float64), xp.zeros(len(columns))])
        is_missing = xp.isnan(values)
        values = xp.where(is_missing, np.inf, values)
        owners_with_zeros = xp.concatenate([owners, columns])
        order = xp.lexsort(xp.stack([values, owners_with_zeros.astype(np.float64)]))
        edges = X.starts[part.start : part.stop + 1] - X.starts[part.start]

        for fold in range(len(X.sizes)):
            repeats = X.repeats[fold][X.rows[entries]]
            n_zeros = X.sizes[fold] - xp.diff(sums_before(backend, repeats)[edges])
            repeats = xp.where(is_missing, 0, xp.concatenate([repeats, n_zeros]))
            ranks = sums_before(backend, repeats[order])
            at_edges = ranks[edges + xp.arange(len(edges))]
            last = xp.maximum(xp.diff(at_edges) - 1, 0)
            wanted = at_edges[:-1] + last * xp.arange(1, n_bins)[:, None] // n_bins
            places = xp.searchsorted(ranks[:-1], wanted, side="right") - 1
            quantiles[fold, :, part] = values[order[places]]
    return quantiles


def sums_before(backend: Backend, numbers: Array) -> Array:
    """Return the sum of the numbers before each place, and last the sum of all."""
    sums = backend.xp.cumsum(numbers)
    return backend.xp.concatenate([backend.xp.zeros(1, sums.dtype), sums])
