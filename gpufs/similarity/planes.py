"""Building bit planes from X and from y."""

import numpy as np
from scipy.special import entr

from gpufs import memory
from gpufs.arrays import take_columns
from gpufs.backends import numpy as host
from gpufs.backends.interface import UNIT, Array, Backend, FoldRows, Planes
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Target
from gpufs.similarity.binning import Binning, binned_blocks

_LEAST_LEVELS = 3  # two-level features then share the fast three-level kernels


def bytes_per_feature(n_samples: int, n_levels: int) -> int:
    return max(n_levels, _LEAST_LEVELS) * (8 * -(-n_samples // 64) + 4)


def feature_planes(backend: Backend, matrix: Matrix, folds: FoldRows, binning: Binning) -> Planes:
    xp, (n_folds, n_samples) = backend.xp, folds.rows.shape
    bits = xp.zeros((n_folds, 0, -(-n_samples // 64), matrix.n_features), np.uint64)
    counts = xp.zeros((n_folds, 0, matrix.n_features), np.int32)
    for columns, levels, n_levels in binned_blocks(backend, matrix, folds, binning):
        n_levels = max(n_levels, _LEAST_LEVELS)
        if n_levels > bits.shape[1]:  # discrete data shows its number of levels as it goes
            memory.require(
                n_folds * matrix.n_features * bytes_per_feature(n_samples, n_levels),
                backend.free_bytes(),
                f"Holding {n_samples:,} × {matrix.n_features:,} values at {n_levels} levels",
                "Use a sample of the rows, or fewer levels.",
            )
            bits, counts = (_with_levels(backend, array, n_levels) for array in (bits, counts))
        packed = backend.pack(levels, folds.sizes, n_levels)
        bits[:, :n_levels, :, columns], counts[:, :n_levels, columns] = packed
    return _with_entropy(backend, bits, counts, folds)


def target_planes(backend: Backend, target: Target, folds: FoldRows, binning: Binning) -> Planes:
    if target.classes is None:
        # Categories in X say nothing about how to cut a measurement.
        binning = Binning(n_std=binning.n_std) if binning.method == "discrete" else binning
        return feature_planes(backend, Matrix(target.values[:, None]), folds, binning)
    # Classes can outnumber the uint8 levels of the compiled back ends, and they are one column.
    levels = target.values[backend.to_host(folds.rows)][:, :, None]
    n_levels = max(len(target.classes), _LEAST_LEVELS)
    bits, counts = host.pack(levels, backend.to_host(folds.sizes), n_levels)
    return _with_entropy(backend, backend.to_device(bits), backend.to_device(counts), folds)


def take(backend: Backend, planes: Planes, features: Array) -> Planes:
    """Keep features[f] in each fold f."""
    by_feature = (planes.bits, planes.counts, planes.entropy)
    bits, counts, entropy = (take_columns(backend.xp, array, features) for array in by_feature)
    return Planes(bits, counts, entropy, planes.table)


def take_groups(backend: Backend, planes: Planes, groups: Array) -> Planes:
    """Make a fold of each of groups (folds, groups, k), so that one call serves them all."""
    xp, (n_folds, n_groups, width) = backend.xp, groups.shape
    taken = take(backend, planes, groups.reshape(n_folds, -1))

    def split(array: Array) -> Array:
        grouped = xp.moveaxis(array.reshape(*array.shape[:-1], n_groups, width), -2, 1)
        return xp.ascontiguousarray(grouped).reshape(-1, *array.shape[1:-1], width)

    table = xp.repeat(planes.table, n_groups, axis=0)
    return Planes(split(taken.bits), split(taken.counts), split(taken.entropy), table)


def _with_levels(backend: Backend, array: Array, n_levels: int) -> Array:
    grown = backend.xp.zeros((len(array), n_levels, *array.shape[2:]), array.dtype)
    grown[:, : array.shape[1]] = array
    return grown


def _with_entropy(backend: Backend, bits: Array, counts: Array, folds: FoldRows) -> Planes:
    # The host makes the table, so that every back end has the same integers.
    shares = np.arange(folds.rows.shape[1] + 1) / backend.to_host(folds.sizes)[:, None]
    table = backend.to_device(np.rint(entr(shares) / UNIT).astype(np.int64))
    terms = table[backend.xp.arange(len(table))[:, None, None], counts]
    return Planes(bits, counts, terms.sum(axis=1), table)
