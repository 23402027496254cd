"""Normal scores: each value becomes Φ⁻¹(rank / (n + 1)) in its column, where ties share a rank.

A missing value stays missing. Ranks are doubled, which makes them whole and lets a table give Φ⁻¹.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse, special

from gpufs._utils.arrays import Array, chunks
from gpufs.backends.host import to_host
from gpufs.backends.interface import Backend
from gpufs.inputs.matrix import Matrix

_BYTES_PER_VALUE = 64  # of the temporaries


def normal_scores(backend: Backend, matrix: Matrix) -> Iterator[tuple[slice, Matrix, np.ndarray]]:
    """Yield blocks of columns: their places, their scores, and which have one value in most rows.

    A sparse column's scores are shifted so that zero stays zero.
    """
    n_rows = matrix.n_samples
    table = special.ndtri(np.arange(2 * n_rows + 2) / (2 * n_rows + 2))
    if not matrix.is_sparse:
        on_device = backend.to_device(table)
        for columns in matrix.blocks(backend, _BYTES_PER_VALUE * n_rows):
            values = matrix.read(backend, columns, exact=False)
            scores, most_tied = _of_dense(backend.xp, values, on_device)
            yield columns, Matrix(scores), 2 * to_host(most_tied) > n_rows
        return
    X = to_host(matrix.values)
    per_column = _BYTES_PER_VALUE * (1 + X.nnz // matrix.n_features)
    for columns in chunks(matrix.n_features, per_column, backend.BATCH_BYTES):
        scores, most_tied = _of_sparse(X[:, columns], table)
        yield columns, Matrix(scores), 2 * most_tied > n_rows


def _of_dense(xp: Any, values: Array, table: Array) -> tuple[Array, Array]:
    n_rows, n_columns = values.shape
    is_missing = xp.isnan(values)
    rows = xp.ascontiguousarray(xp.where(is_missing, np.inf, values).T)
    firsts = n_rows * xp.arange(n_columns)[:, None]
    order = (xp.argsort(rows, axis=1) + firsts).ravel()
    ascending = rows.ravel().take(order).reshape(rows.shape)
    is_new = xp.ones(rows.shape, bool)
    is_new[:, 1:] = ascending[:, 1:] != ascending[:, :-1]

    edges = xp.concatenate([xp.flatnonzero(is_new), xp.full(1, rows.size)])
    runs = (xp.cumsum(is_new.ravel()) - 1).reshape(rows.shape)
    starts, stops = edges.take(runs), edges.take(runs + 1)
    doubled = starts + stops + 1 - 2 * firsts
    scores = xp.empty(rows.size)
    n_present = n_rows - is_missing.sum(axis=0)[:, None]
    scores[order] = _look_up(xp, table, doubled, n_present).ravel()
    most_tied = (stops - starts).max(axis=1)
    return xp.where(is_missing, np.nan, scores.reshape(rows.shape).T), most_tied


def _of_sparse(X: Any, table: np.ndarray) -> tuple[sparse.csc_array, np.ndarray]:
    """Rank the stored values, and one more entry for each column that stands for its zeros."""
    n_rows, n_columns = X.shape
    lengths = np.diff(X.indptr)
    columns = np.append(np.repeat(np.arange(n_columns), lengths), np.arange(n_columns))
    values = np.append(X.data.astype(np.float64), np.zeros(n_columns))
    is_missing = np.isnan(values)
    values[is_missing] = np.inf
    order = np.lexsort((values, columns))
    counts = np.append(np.ones(X.nnz, np.int64), n_rows - lengths)[order]
    ascending, owners = values[order], columns[order]
    is_new = np.append(True, (ascending[1:] != ascending[:-1]) | (owners[1:] != owners[:-1]))

    before = np.append(0, np.cumsum(counts))
    edges = before[np.append(np.flatnonzero(is_new), len(order))]
    runs = np.cumsum(is_new) - 1
    doubled = edges[runs] + edges[runs + 1] + 1 - 2 * n_rows * owners
    n_present = n_rows - np.bincount(columns[is_missing], minlength=n_columns)
    scores = np.empty(len(order))
    scores[order] = _look_up(np, table, doubled, n_present[owners])
    scores[is_missing] = np.nan
    shifted = scores[: X.nnz] - np.repeat(scores[X.nnz :], lengths)
    most_tied = np.zeros(n_columns, np.int64)
    np.maximum.at(most_tied, owners[is_new], np.diff(edges))
    return sparse.csc_array((shifted, X.indices, X.indptr), X.shape), most_tied


def _look_up(xp: Any, table: Array, doubled: Array, n_present: Array) -> Array:
    """A column with gaps has its ranks stretched to the table's, to the nearest half."""
    n_rows = len(table) // 2 - 1
    stretched = (2 * doubled * (n_rows + 1) + n_present + 1) // (2 * (n_present + 1))
    return table.take(xp.minimum(stretched, len(table) - 1))
