"""Building bit planes from X and from y."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from scipy.special import entr

from gpufs import backends
from gpufs._utils import memory
from gpufs._utils.arrays import take_columns
from gpufs.backends.interface import UNIT, Array, Backend, FoldRows, Planes
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes, Quantitative, Target
from gpufs.resampling.folds import fold_rows
from gpufs.similarity.binning import Binning, binned_blocks

_LEAST_LEVELS = 3  # two-level features then share the fast three-level kernels
_BITS_PER_WORD = 64


def bytes_of_planes(n_samples: int, n_levels: int) -> int:
    """Return the size of one feature's masks and counts in one fold."""
    return max(n_levels, _LEAST_LEVELS) * (8 * _n_words(n_samples) + 4)


def _n_words(n_samples: int) -> int:
    return math.ceil(n_samples / _BITS_PER_WORD)


def feature_planes(backend: Backend, matrix: Matrix, folds: FoldRows, binning: Binning) -> Planes:
    """Bin the columns of X in each fold, and pack their levels."""
    xp = backend.xp
    blocks = binned_blocks(backend, matrix, folds, binning)
    n_folds, n_samples = folds.rows.shape
    bits = xp.empty((n_folds, 0, _n_words(n_samples), matrix.n_features), np.uint64)
    counts = xp.empty((n_folds, 0, matrix.n_features), np.int32)
    for columns, levels, n_levels in blocks:
        n_levels = max(n_levels, _LEAST_LEVELS)
        if levels.shape[2] == matrix.n_features:  # the only block
            return _with_entropy(backend, *backend.pack(levels, folds.sizes, n_levels), folds)
        if n_levels > bits.shape[1]:  # discrete data shows its number of levels as it goes
            memory.require(
                n_folds * matrix.n_features * bytes_of_planes(n_samples, n_levels),
                backend.free_bytes(),
                f"Holding {n_samples:,} × {matrix.n_features:,} values at {n_levels} levels",
                "Use a sample of the rows, or fewer levels.",
            )
            bits = _with_levels(backend, bits, n_levels, columns.start)
            counts = _with_levels(backend, counts, n_levels, columns.start)
        packed = backend.pack(levels, folds.sizes, n_levels)
        bits[:, :n_levels, :, columns], counts[:, :n_levels, columns] = packed
    return _with_entropy(backend, bits, counts, folds)


def target_planes(backend: Backend, targets: Sequence[Target], binning: Binning) -> Planes:
    """Return the planes of each fold's y, as those of a single feature."""
    # The folds' targets are laid end to end, as one column.
    ends = np.cumsum([len(target.values) for target in targets])
    own_rows = np.split(np.arange(ends[-1]), ends[:-1])
    if isinstance(targets[0], Classes):
        column = np.concatenate([target.values for target in targets])
        return _class_planes(backend, column, len(targets[0].classes), own_rows)
    if binning.method == "discrete":  # which says nothing of how to cut a measurement
        binning = Binning(n_std=binning.n_std)
    column = np.concatenate([cast(Quantitative, target).measurement for target in targets])
    return feature_planes(backend, Matrix(column[:, None]), fold_rows(backend, own_rows), binning)


def _class_planes(
    backend: Backend, classes: np.ndarray, n_classes: int, rows: Sequence[np.ndarray]
) -> Planes:
    """Pack the classes on the host, since they can outnumber the compiled back ends' levels."""
    host = backends.numpy_backend()
    host_folds = fold_rows(host, rows)
    levels = classes[host_folds.rows][:, :, None]
    bits, counts = host.pack(levels, host_folds.sizes, max(n_classes, _LEAST_LEVELS))
    planes = _with_entropy(host, bits, counts, host_folds)
    return Planes(
        bits=backend.to_device(planes.bits),
        counts=backend.to_device(planes.counts),
        entropy=backend.to_device(planes.entropy),
        table=backend.to_device(planes.table),
    )


def take_groups(backend: Backend, planes: Planes, groups: Array) -> Planes:
    """Make a fold of each of groups (folds, groups, k), so that one call serves them all."""
    xp = backend.xp
    n_folds, n_groups, width = groups.shape
    taken = planes.take(xp, groups.reshape(n_folds, -1))

    def split(array: Array) -> Array:
        grouped = xp.moveaxis(array.reshape(*array.shape[:-1], n_groups, width), -2, 1)
        return xp.ascontiguousarray(grouped).reshape(-1, *array.shape[1:-1], width)

    table = xp.repeat(planes.table, n_groups, axis=0)
    return Planes(
        bits=split(taken.bits),
        counts=split(taken.counts),
        entropy=split(taken.entropy),
        table=table,
    )


def folds_as_features(backend: Backend, planes: Planes) -> Planes:
    """Turn planes of one feature in many equal-sized folds into many features of one fold."""

    def swapped(array: Array) -> Array:
        return backend.xp.ascontiguousarray(array.swapaxes(0, -1))

    return Planes(
        bits=swapped(planes.bits),
        counts=swapped(planes.counts),
        entropy=swapped(planes.entropy),
        table=planes.table[:1],
    )


def _with_levels(backend: Backend, array: Array, n_levels: int, n_filled: int) -> Array:
    """Pad the axis of levels with empty ones. Columns that are not yet filled take no memory."""
    grown = backend.xp.zeros((len(array), n_levels, *array.shape[2:]), array.dtype)
    grown[:, : array.shape[1], ..., :n_filled] = array[..., :n_filled]
    return grown


def levels_of_planes(backend: Backend, planes: Planes) -> np.ndarray:
    """Unpack a few features on the host: (folds, samples, features), with 0 past a fold's size."""
    bits = backend.to_host(planes.bits)
    levels = np.zeros((len(bits), bits.shape[3], planes.n_samples), np.intp)
    for level in range(1, bits.shape[1]):
        masks = np.ascontiguousarray(bits[:, level].mT).view(np.uint8)
        levels[np.unpackbits(masks, axis=2, count=planes.n_samples, bitorder="little") > 0] = level
    return levels.mT


def entropy_table(backend: Backend, folds: FoldRows) -> Array:
    """Return the `table` of Planes. The host makes it, so every back end has the same integers."""
    sizes = np.array([len(rows) for rows in folds.on_host])
    shares = np.arange(folds.rows.shape[1] + 1) / sizes[:, None]
    return backend.to_device(np.rint(entr(shares) / UNIT).astype(np.int64))


def entropy_of(backend: Backend, counts: Array, table: Array) -> Array:
    """Return each feature's entropy in UNITs, from its levels' `counts`: (folds, features)."""
    terms = take_columns(backend.xp, table, counts.reshape(len(table), -1))
    return terms.reshape(counts.shape).sum(axis=1)


def _with_entropy(backend: Backend, bits: Array, counts: Array, folds: FoldRows) -> Planes:
    table = entropy_table(backend, folds)
    return Planes(bits=bits, counts=counts, entropy=entropy_of(backend, counts, table), table=table)
