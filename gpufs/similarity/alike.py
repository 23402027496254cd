"""Features that bin alike, and the true copies among them.

Two features bin alike if their levels split the samples in the same way. With few samples that is
common: all the strong markers of a class do. They are copies only if their values carry the same
information too, which is so in two cases:

- Their correlation is ±1.
- Binning lost nothing, since each of their levels holds one value, and they have the same gaps.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from gpufs import backends
from gpufs._utils.arrays import chunks
from gpufs.backends.host import to_host
from gpufs.backends.interface import Array, Backend
from gpufs.inputs.matrix import Matrix
from gpufs.similarity.columns import projections_of
from gpufs.similarity.copies import (
    N_PROJECTIONS,
    PROJECTION_TOLERANCE,
    find_copies,
    random_directions,
)
from gpufs.similarity.correlation import standardize
from gpufs.similarity.sparse import SparseUnitColumns, sparse_folds

_N_TEMPORARIES = 4  # arrays that are alive at once, each the size of the columns in hand


def find_copies_among_alike(
    backend: Backend,
    matrix: Matrix,
    trains: Sequence[np.ndarray],
    counts: Array,
    alike_to: np.ndarray,
) -> np.ndarray:
    """Return the lowest index that each feature is a copy of, or −1: (folds, features).

    `counts` are those of the levels. Only the columns that bin like another are read again, and
    once for all the folds.
    """
    if alike_to.max() < 0:
        return alike_to
    folds, followers = np.nonzero(alike_to >= 0)
    group = alike_to.copy()
    group[folds, alike_to[folds, followers]] = alike_to[folds, followers]
    columns = np.flatnonzero((group >= 0).any(axis=0))
    group = group[:, columns]
    n_levels = backend.to_host((counts[:, :, backend.to_device(columns)] > 0).sum(axis=1))

    if matrix.is_sparse:
        is_lossless, projections = _examine_sparse(
            backend, matrix.narrowed(columns), trains, n_levels
        )
    else:
        is_lossless, projections = _examine_dense(matrix, columns, trains, n_levels, group >= 0)

    copy_of = np.full(alike_to.shape, -1)
    for fold in range(len(trains)):
        keys = [2 * group[fold] + is_lossless[fold], *projections[fold]]
        first = find_copies(keys, group[fold] >= 0, PROJECTION_TOLERANCE)
        copy_of[fold, columns] = np.where(first >= 0, columns[first], -1)
    return copy_of


def _examine_dense(
    matrix: Matrix,
    columns: np.ndarray,
    trains: Sequence[np.ndarray],
    n_levels: np.ndarray,
    is_wanted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each fold and column, whether binning lost nothing, and its `_project` keys."""
    host = backends.numpy_backend()
    directions = [random_directions(len(train)) for train in trains]
    is_lossless = np.zeros(is_wanted.shape, bool)
    projections = np.zeros((len(trains), N_PROJECTIONS, len(columns)))
    for part in chunks(len(columns), _N_TEMPORARIES * 8 * matrix.n_samples, host.TILE_BYTES):
        block = matrix.read(host, columns[part], exact=False)
        for fold, train in enumerate(trains):
            in_block = np.flatnonzero(is_wanted[fold, part])
            places = part.start + in_block
            values = block.take(in_block, axis=1).take(train, axis=0)
            lossless = _count_distinct(values) <= n_levels[fold, places]
            is_lossless[fold, places] = lossless
            projections[fold][:, places] = _project(values, lossless, directions[fold])
    return is_lossless, projections


def _examine_sparse(
    backend: Backend, matrix: Matrix, trains: Sequence[np.ndarray], n_levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return what `_examine_dense` does, from the stored values of a sparse matrix."""
    summary = backend.summarize_sparse(
        sparse_folds(backend, matrix, trains), int(n_levels.max()) + 1
    )
    is_lossless = backend.to_host((summary.distinct < np.inf).sum(axis=1)) <= n_levels
    columns = SparseUnitColumns(backend, matrix, trains, clip=None)
    of_values = projections_of(backend, columns, trains)
    of_gaps = np.zeros(of_values.shape)
    if matrix.has_nan:
        X = to_host(matrix.values)
        gaps = sparse.csc_array((np.isnan(X.data), X.indices, X.indptr), X.shape)
        for fold, train in enumerate(trains):
            of_gaps[fold] = np.abs(random_directions(len(train)).T @ gaps[train])
    return is_lossless, np.where(is_lossless[:, None], of_gaps, of_values)


def _count_distinct(values: np.ndarray) -> np.ndarray:
    """Count each column's distinct values. NaN sorts last and compares false, so it adds none."""
    ascending = np.sort(values, axis=0)
    return 1 + (ascending[1:] > ascending[:-1]).sum(axis=0)


def _project(values: np.ndarray, is_lossless: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return keys for what the levels do not show, which copies must also share.

    That is where the values are missing, if binning lost nothing, and otherwise the values.
    """
    untold = np.isnan(values).astype(np.float64)
    untold[:, ~is_lossless] = standardize(values[:, ~is_lossless])
    return np.abs(directions.T @ untold)
