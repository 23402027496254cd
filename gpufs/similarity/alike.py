"""Features that bin alike, and the true copies among them.

Two features bin alike if their levels split the samples in the same way. With few samples that is
common: all the strong markers of a class do. They are copies only if their values carry the same
information too, which is so in two cases:

- Their correlation is ±1.
- Binning lost nothing, since each of their levels holds one value, and they have the same gaps.
"""

from collections.abc import Sequence

import numpy as np

from gpufs import backends
from gpufs._utils.arrays import chunks
from gpufs.backends.interface import Backend, Planes
from gpufs.inputs.matrix import Matrix
from gpufs.similarity.copies import (
    N_PROJECTIONS,
    PROJECTION_TOLERANCE,
    find_copies,
    find_equal_keys,
    fingerprint,
    random_directions,
    scramble,
)
from gpufs.similarity.correlation import standardize

_N_TEMPORARIES = 4  # arrays that are alive at once, each the size of the columns in hand


def find_alike(backend: Backend, planes: Planes, varies: np.ndarray) -> np.ndarray:
    """Return the lowest index that bins like each feature, or −1: (folds, features)."""
    xp = backend.xp
    bytes_per_column = _N_TEMPORARIES * planes.bits[..., 0].nbytes
    fingerprints = []
    for columns in chunks(varies.shape[1], bytes_per_column, backend.TILE_BYTES):
        by_level = scramble(fingerprint(xp, planes.bits[..., columns], axis=2))
        fingerprints.append(by_level.sum(axis=1))  # a sum ignores what the levels are called
    return find_equal_keys(backend.to_host(xp.concatenate(fingerprints, axis=1)), varies)


def find_copies_among_alike(
    backend: Backend,
    matrix: Matrix,
    trains: Sequence[np.ndarray],
    planes: Planes,
    alike_to: np.ndarray,
) -> np.ndarray:
    """Return the lowest index that each feature is a copy of, or −1: (folds, features).

    Only the columns that bin like another are read again, and once for all the folds.
    """
    if alike_to.max() < 0:
        return alike_to
    folds, followers = np.nonzero(alike_to >= 0)
    group = alike_to.copy()
    group[folds, alike_to[folds, followers]] = alike_to[folds, followers]
    columns = np.flatnonzero((group >= 0).any(axis=0))
    group = group[:, columns]
    counts = planes.counts[:, :, backend.to_device(columns)]
    n_levels = backend.to_host((counts > 0).sum(axis=1))

    host = backends.numpy_backend()
    directions = [random_directions(len(train)) for train in trains]
    is_lossless = np.zeros(group.shape, bool)
    projections = np.zeros((len(trains), N_PROJECTIONS, len(columns)))
    for part in chunks(len(columns), _N_TEMPORARIES * 8 * matrix.n_samples, host.TILE_BYTES):
        block = matrix.read(host, columns[part], exact=False)
        for fold, train in enumerate(trains):
            in_block = np.flatnonzero(group[fold, part] >= 0)
            places = part.start + in_block
            values = block.take(in_block, axis=1).take(train, axis=0)
            lossless = _count_distinct(values) <= n_levels[fold, places]
            is_lossless[fold, places] = lossless
            projections[fold][:, places] = _project(values, lossless, directions[fold])

    copy_of = np.full(alike_to.shape, -1)
    for fold in range(len(trains)):
        keys = [2 * group[fold] + is_lossless[fold], *projections[fold]]
        first = find_copies(keys, group[fold] >= 0, PROJECTION_TOLERANCE)
        copy_of[fold, columns] = np.where(first >= 0, columns[first], -1)
    return copy_of


def _count_distinct(values: np.ndarray) -> np.ndarray:
    """Count each column's distinct values. NaN sorts last and compares false, so it adds none."""
    ascending = np.sort(values, axis=0)
    return 1 + (ascending[1:] > ascending[:-1]).sum(axis=0)


def _project(values: np.ndarray, is_lossless: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Project what the levels do not tell: a lossless column's gaps, and any other's values."""
    untold = np.isnan(values).astype(np.float64)
    untold[:, ~is_lossless] = standardize(values[:, ~is_lossless])
    return np.abs(directions.T @ untold)
