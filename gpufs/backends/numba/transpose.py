"""Converting CSR to CSC, which is half the work of selecting a panel of genes.

A task is a band of rows. It counts its entries in each column, which gives it a place of its own
there, and then fills those places. SciPy writes to all the columns at once, so nearly every write
misses the cache. Here a band is written a strip of columns at a time, which stays in cache.
"""

from typing import Any

import numpy as np
from scipy import sparse

from gpufs._utils.threads import n_threads
from gpufs.backends.numba.runtime import compiled, spread

_LEAST_STRIP = 1024
_LEAST_RUN = 8  # of a row's entries in a strip, or a column's in a band, to repay the visit
_BANDS_PER_THREAD = 4
_ENTRIES_IN_CACHE = 1 << 20  # of a band, which is read once for each strip
_LEAST_ENTRIES = 1 << 20  # to repay loading the compiled code


def to_csc(X: Any) -> Any:
    n_rows, n_columns = X.shape
    if X.nnz <= _LEAST_ENTRIES:
        return X.tocsc()
    wanted = max(_BANDS_PER_THREAD * n_threads(), X.nnz // _ENTRIES_IN_CACHE)
    n_bands = max(1, min(wanted, X.nnz // (_LEAST_RUN * n_columns)))
    edges = np.searchsorted(X.indptr, np.arange(n_bands + 1) * X.nnz // n_bands)
    counts = np.zeros((n_bands, n_columns), X.indptr.dtype)
    ascends = np.empty(n_bands, bool)
    spread(_count, n_bands, X.nnz, edges, X.indptr, X.indices, counts, ascends)

    starts = np.zeros(n_columns + 1, X.indptr.dtype)
    starts[1:] = np.cumsum(counts.sum(axis=0))
    places = starts[:-1] + np.cumsum(counts, axis=0, dtype=counts.dtype) - counts
    # Strips need each row's columns in order.
    strip = max(_LEAST_STRIP, _LEAST_RUN * n_rows * n_columns // X.nnz)
    strip = strip if ascends.all() else n_columns
    rows, values = np.empty(X.nnz, X.indices.dtype), np.empty(X.nnz, X.dtype)
    spread(
        _fill, n_bands, 8 * X.nnz, edges, X.indptr, X.indices, X.data, strip, places, rows, values
    )

    kind = sparse.csc_matrix if sparse.isspmatrix(X) else sparse.csc_array
    result = kind((values, rows, starts), X.shape)
    if ascends.all():  # SciPy would find this out by another pass, on one core
        result.has_canonical_format = True
    return result


@compiled
def _count(
    first: int,
    last: int,
    edges: np.ndarray,
    row_starts: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    ascends: np.ndarray,
) -> None:
    """Count each band's entries by column, and tell whether all its rows' columns strictly rise."""
    for band in range(first, last):
        of_band = counts[band]
        in_order = True
        for row in range(edges[band], edges[band + 1]):
            previous = -1
            for column in columns[row_starts[row] : row_starts[row + 1]]:
                of_band[np.uint64(column)] += 1
                in_order &= column > previous
                previous = column
        ascends[band] = in_order


@compiled
def _fill(
    first: int,
    last: int,
    edges: np.ndarray,
    row_starts: np.ndarray,
    columns: np.ndarray,
    by_row: np.ndarray,
    strip: int,
    places: np.ndarray,
    rows: np.ndarray,
    by_column: np.ndarray,
) -> None:
    """Indices are unsigned, which spares each use the test for a negative one."""
    for band in range(first, last):
        top, bottom = edges[band], edges[band + 1]
        of_band = places[band]
        unread = row_starts[top:bottom].copy()  # each row's first entry beyond the strips so far
        for left in range(0, len(of_band), strip):
            for row in range(top, bottom):
                e, stop = np.uint64(unread[row - top]), np.uint64(row_starts[row + 1])
                while e < stop and columns[e] < left + strip:
                    column = np.uint64(columns[e])
                    place = np.uint64(of_band[column])
                    rows[place] = row
                    by_column[place] = by_row[e]
                    of_band[column] += 1
                    e += np.uint64(1)
                unread[row - top] = e
