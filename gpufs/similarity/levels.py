"""The binned features of a batch of folds, held in whichever way makes a pair cheaper."""

from typing import Protocol

import numpy as np

from gpufs.backends.interface import Array, Backend, FoldRows, Planes
from gpufs.inputs.matrix import Matrix
from gpufs.similarity import planes
from gpufs.similarity.binning import Binning, list_levels
from gpufs.similarity.listed import ListedLevels
from gpufs.similarity.packed import PackedLevels
from gpufs.similarity.sparse_folds import bytes_of_rows

# A pair of bit planes costs a step for 64 samples, and a pair of lists one for each sample in both.
_LEAST_SAMPLES_TO_LIST = 512
_GREATEST_DENSITY_TO_LIST = 0.15
_BYTES_PER_LISTED_ROW = 8  # in a feature's list, and in a sample's
_BYTES_PER_LISTED_LEVEL = 48  # its start and count, and its cut while it is binned


class Levels(Protocol):
    """Information is in nats, and is the same to the bit however the levels are held."""

    counts: Array  # (folds, levels, features), in no particular order of the levels
    entropy: Array  # (folds, features) int64, in UNITs

    def information_with(self, labels: Planes) -> Array:
        """Return what each of k `labels` shares with each feature: (folds, k, features)."""

    def rows(self, features: Array, dtype: type) -> Array:
        """Return what each of features[f] shares with each feature: (folds, k, features)."""

    def all_rows(self, dtype: type) -> Array:
        """Return the rows of all the features."""

    def block(self, features: Array) -> Array:
        """Return the information among features[f], as float64 (folds, k, k)."""

    def blocks_of_groups(self, groups: Array) -> Array:
        """Return the block of each of groups (groups, k), in a batch of one fold."""

    def block_sums(self, groups: Array) -> np.ndarray:
        """Sum the blocks of groups (folds, groups, k) in each fold."""

    def fingerprints(self) -> Array:
        """Return keys that are equal for features that split the rows alike: (folds, features)."""


def bin_features(backend: Backend, matrix: Matrix, folds: FoldRows, binning: Binning) -> Levels:
    if is_listed(matrix):
        return ListedLevels(backend, list_levels(backend, matrix, folds, binning)[0], folds)
    return PackedLevels(backend, planes.feature_planes(backend, matrix, folds, binning))


def is_listed(matrix: Matrix) -> bool:
    if not matrix.is_sparse or matrix.n_samples < _LEAST_SAMPLES_TO_LIST:
        return False
    return matrix.values.nnz <= _GREATEST_DENSITY_TO_LIST * matrix.n_samples * matrix.n_features


def bytes_per_feature(matrix: Matrix, binning: Binning) -> int:
    """Bound the mean size of one feature's levels in one fold."""
    n_levels = binning.most_levels(matrix)
    n_bytes = 0 if is_listed(matrix) else planes.bytes_per_feature(matrix.n_samples, n_levels)
    if matrix.is_sparse:  # its planes, too, are packed from lists
        n_bytes += _BYTES_PER_LISTED_ROW * matrix.values.nnz // matrix.n_features
        n_bytes += _BYTES_PER_LISTED_LEVEL * n_levels + bytes_of_rows(matrix)
    return n_bytes
