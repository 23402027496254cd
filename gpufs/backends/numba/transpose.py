"""Turning compressed rows into compressed columns, which is half the work of a panel of genes.

SciPy writes to all the columns at once, so nearly every write misses the cache. Here a task is a
strip of columns, which stays in cache while each row's run of entries in it is read.
"""

from typing import Any

import numpy as np
from scipy import sparse

from gpufs.backends.numba.runtime import compiled, spread

_STRIP = 1024
_LEAST_RUN = 8  # of a row's entries in a strip, on average, to repay the search for it
_LEAST_ENTRIES = 1 << 22  # to repay compiling


def to_csc(X: Any) -> Any:
    n_rows, n_columns = X.shape
    n_strips = -(-n_columns // _STRIP)
    if X.nnz < max(_LEAST_ENTRIES, _LEAST_RUN * n_rows * n_strips) or not X.has_sorted_indices:
        return X.tocsc()
    starts = np.zeros(n_columns + 1, X.indptr.dtype)
    _count(X.indices[: X.nnz], starts[1:])
    np.cumsum(starts, out=starts)
    rows, values = np.empty(X.nnz, X.indices.dtype), np.empty(X.nnz, X.dtype)
    ends = starts[:-1].copy()
    spread(_fill, n_strips, 8 * X.nnz, X.indptr, X.indices, X.data, ends, rows, values)
    kind = sparse.csc_matrix if sparse.isspmatrix(X) else sparse.csc_array
    return kind((values, rows, starts), X.shape)


@compiled
def _count(columns: np.ndarray, counts: np.ndarray) -> None:
    for column in columns:
        counts[column] += 1


@compiled
def _fill(
    first: int,
    last: int,
    row_starts: np.ndarray,
    columns: np.ndarray,
    by_row: np.ndarray,
    ends: np.ndarray,
    rows: np.ndarray,
    by_column: np.ndarray,
) -> None:
    for strip in range(first, last):
        for row in range(len(row_starts) - 1):
            start, stop = row_starts[row], row_starts[row + 1]
            e = start + np.searchsorted(columns[start:stop], strip * _STRIP)
            while e < stop and columns[e] < (strip + 1) * _STRIP:
                place = ends[columns[e]]
                rows[place] = row
                by_column[place] = by_row[e]
                ends[columns[e]] = place + 1
                e += 1
