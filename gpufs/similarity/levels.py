"""The binned features of a batch of folds, held in whichever way makes a pair cheaper.

Bit planes suit dense data and few samples. Lists of rows suit sparse data, since a pair then costs
only the samples that both features list.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Protocol

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.columns import LevelLists, SampleLists
from gpufs.backends.interface import UNIT, Array, Backend, FoldRows, Planes
from gpufs.inputs.matrix import Matrix
from gpufs.similarity.binning import Binning, list_levels, spread_levels, sums_before
from gpufs.similarity.copies import fingerprint, scramble
from gpufs.similarity.interface import all_features, assemble_block, sum_blocks
from gpufs.similarity.planes import (
    bytes_of_planes,
    entropy_of,
    entropy_table,
    feature_planes,
    levels_of_planes,
    take_groups,
)
from gpufs.similarity.sparse import bytes_of_rows

# A pair of bit planes costs a step for 64 samples, and a pair of lists one for each sample in both.
_LEAST_SAMPLES_TO_LIST = 512
_GREATEST_DENSITY_TO_LIST = 0.15
_BYTES_PER_LISTED_ROW = 8  # in a feature's list, and in a sample's
_BYTES_PER_LISTED_LEVEL = 48  # its start and count, and its cut while it is binned

_N_TEMPORARIES = 4  # of a fingerprint, each the size of the columns in hand
_LEAST_TAKEN = 256  # features of a fold whose planes are copied at once; fewer pair slowly

_BYTES_PER_PAIR = 8
_HASHED_AT_ONCE = 1 << 18  # listed rows, each with 24 bytes of temporaries
_LARGE_SHARE = 1 / 4  # of the features


class Levels(Protocol):
    """Binned features, and the information between them.

    Information is in nats, and is the same to the bit however the levels are held.
    """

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
    """Bin the columns of X in each fold, and return them as lists or as bit planes."""
    if is_listed(matrix):
        return ListedLevels(backend, list_levels(backend, matrix, folds, binning)[0], folds)
    return PackedLevels(backend, feature_planes(backend, matrix, folds, binning))


def is_listed(matrix: Matrix) -> bool:
    """Tell whether X is so tall and so sparse that lists make a pair cheaper than bit planes."""
    if not matrix.is_sparse or matrix.n_samples < _LEAST_SAMPLES_TO_LIST:
        return False
    return matrix.values.nnz <= _GREATEST_DENSITY_TO_LIST * matrix.n_samples * matrix.n_features


def bytes_per_feature(matrix: Matrix, binning: Binning) -> int:
    """Bound the mean size of one feature's levels in one fold."""
    n_levels = binning.most_levels(matrix)
    n_bytes = 0 if is_listed(matrix) else bytes_of_planes(matrix.n_samples, n_levels)
    if matrix.is_sparse:  # its planes, too, are packed from lists
        n_bytes += _BYTES_PER_LISTED_ROW * matrix.values.nnz // matrix.n_features
        n_bytes += _BYTES_PER_LISTED_LEVEL * n_levels + bytes_of_rows(matrix)
    return n_bytes


class PackedLevels:
    """`Levels` as bit planes: a mask of the rows at each level of each feature."""

    def __init__(self, backend: Backend, planes: Planes) -> None:
        self._backend = backend
        self.planes = planes
        self.counts = planes.counts
        self.entropy = planes.entropy
        bytes_per_feature = planes.bits[0, :, :, 0].nbytes
        self._most_taken = max(backend.TILE_BYTES // bytes_per_feature, _LEAST_TAKEN)

    def information_with(self, labels: Planes) -> Array:
        return self._backend.information(labels, self.planes, np.float64)

    def rows(self, features: Array, dtype: type) -> Array:
        return self._backend.information_rows(self.planes, features, dtype)

    def all_rows(self, dtype: type) -> Array:
        n_folds, n_features = self.entropy.shape
        if n_features > self._most_taken:  # a back end may copy the planes that it pairs
            features = all_features(self._backend, n_folds, n_features)
            return assemble_block(self._backend, self._upper_tiles, features, dtype)
        return self._backend.information(self.planes, self.planes, dtype)

    def block(self, features: Array) -> Array:
        if features.shape[1] > self._most_taken:
            return assemble_block(self._backend, self._upper_tiles, features, np.float64)
        chosen = self.planes.take(self._backend.xp, features)
        return self._backend.information(chosen, chosen, np.float64)

    def blocks_of_groups(self, groups: Array) -> Array:
        chosen = take_groups(self._backend, self.planes, groups[None])
        return self._backend.information(chosen, chosen, np.float64)

    def block_sums(self, groups: Array) -> np.ndarray:
        backend = self._backend
        n_folds, n_groups, width = groups.shape
        if width > self._most_taken:
            return sum_blocks(backend, self._upper_tiles, groups)
        parts = []
        for part in chunks(n_groups, n_folds * width, self._most_taken):
            # Σᵢⱼ I(i; j) = 2k·Σᵢ H(i) − Σᵢⱼ H(i, j)
            grouped = take_groups(backend, self.planes, groups[:, part])
            entropy_sum = grouped.entropy.sum(axis=1, dtype=np.float64)
            units = 2 * width * entropy_sum - backend.joint_entropy_sum(grouped)
            parts.append(backend.to_host(units).reshape(n_folds, -1))
        return np.concatenate(parts, axis=1).sum(axis=1) * UNIT

    def fingerprints(self) -> Array:
        xp = self._backend.xp
        bits = self.planes.bits
        bytes_per_column = _N_TEMPORARIES * bits[..., 0].nbytes
        parts = []
        for columns in chunks(bits.shape[3], bytes_per_column, self._backend.TILE_BYTES):
            by_level = scramble(fingerprint(xp, bits[..., columns], axis=2))
            parts.append(by_level.sum(axis=1))  # a sum ignores what the levels are called
        return xp.concatenate(parts, axis=1)

    def _upper_tiles(self, features: Array) -> Iterator[tuple[slice, slice, Array]]:
        """Yield (rows, columns, information there) for the upper triangle among `features`."""
        backend = self._backend
        n_folds, size = features.shape
        width = min(self._most_taken, int((backend.TILE_BYTES / (8 * n_folds)) ** 0.5))
        parts = list(chunks(size, 1, width))
        for k, columns in enumerate(parts):
            right = self.planes.take(backend.xp, features[:, columns])
            for rows in parts[:k]:
                left = self.planes.take(backend.xp, features[:, rows])
                yield rows, columns, backend.information(left, right, np.float64)
            yield columns, columns, backend.information(right, right, np.float64)


class ListedLevels:
    """`Levels` as lists of the rows at each level, but for the level that holds zero."""

    def __init__(self, backend: Backend, lists: LevelLists, folds: FoldRows) -> None:
        self._backend = backend
        self._lists = lists
        self._folds = folds
        self._table = entropy_table(backend, folds)
        self.counts = lists.counts
        self.entropy = entropy_of(backend, lists.counts, self._table)
        self._all_features = all_features(backend, *self.entropy.shape)
        self._held_by_sample: SampleLists | None = None

    def information_with(self, labels: Planes) -> Array:
        return self.information_with_levels(levels_of_planes(self._backend, labels))

    def information_with_levels(self, levels: np.ndarray) -> Array:
        """Do as `information_with`, for labels (folds, training rows, k) on the host."""
        theirs = all_features(self._backend, len(self._table), levels.shape[2])
        return self._backend.listed_information(
            self._listed(levels), theirs, self._by_sample(), self._table, np.float64
        )

    def levels_of(self, features: Array) -> np.ndarray:
        """Return the levels of features[f] on the host: (folds, training rows, k)."""
        return self._backend.to_host(
            spread_levels(self._backend, self._lists, self._folds, features)
        )

    def rows(self, features: Array, dtype: type) -> Array:
        return self._between(features, self._by_sample(), dtype)

    def all_rows(self, dtype: type) -> Array:
        return assemble_block(self._backend, self._upper_tiles, self._all_features, dtype)

    def block(self, features: Array) -> Array:
        return assemble_block(self._backend, self._upper_tiles, features, np.float64)

    def blocks_of_groups(self, groups: Array) -> Array:
        return self._backend.xp.concatenate([self.block(group[None]) for group in groups])

    def block_sums(self, groups: Array) -> np.ndarray:
        return sum_blocks(self._backend, self._upper_tiles, groups)

    def fingerprints(self) -> Array:
        """Return keys that are equal for features that split the rows alike.

        A level's key is the sum of its rows' keys, so that of the unlisted level is what the others
        leave of the total.
        """
        backend, lists = self._backend, self._lists
        xp = backend.xp
        keys = scramble(xp.arange(1, lists.repeats.shape[1] + 1, dtype=np.uint64))
        starts = backend.to_host(lists.starts)
        # A run of lists is cut by their rows, since a few features may have most of them.
        edges = np.searchsorted(starts, np.arange(_HASHED_AT_ONCE, starts[-1], _HASHED_AT_ONCE))
        parts = []
        for first, last in pairwise(np.unique([0, *edges, len(starts) - 1]).tolist()):
            start, stop = int(starts[first]), int(starts[last])
            sums = sums_before(backend, keys[lists.rows[start:stop]])
            parts.append(xp.diff(sums[lists.starts[first : last + 1] - start]))
        listed = xp.concatenate(parts).reshape(*self.entropy.shape, -1)
        unlisted = (keys * (lists.repeats > 0)).sum(axis=1)[:, None] - listed.sum(axis=2)
        return scramble(listed).sum(axis=2) + scramble(unlisted)  # an empty level adds zero

    def _by_sample(self) -> SampleLists:
        if self._held_by_sample is None:
            self._held_by_sample = self._backend.list_by_sample(self._lists, self._all_features)
        return self._held_by_sample

    def _upper_tiles(self, features: Array) -> Iterator[tuple[slice, slice, Array]]:
        """Yield (rows, columns, information there) for the upper triangle among `features`."""
        backend = self._backend
        n_folds, size = features.shape
        width = int((backend.TILE_BYTES / (_BYTES_PER_PAIR * n_folds)) ** 0.5)
        parts = list(chunks(size, 1, width))
        if min(size, width) > _LARGE_SHARE * self.entropy.shape[1]:
            # The budget has room for one set of lists by sample. Beside the work of so large a
            # tile, making those of all the features again costs little.
            self._held_by_sample = None
        for k, columns in enumerate(parts):
            right = backend.xp.ascontiguousarray(features[:, columns])
            by_sample = backend.list_by_sample(self._lists, right)
            for rows in parts[: k + 1]:
                yield rows, columns, self._between(features[:, rows], by_sample, np.float64)
            del by_sample  # before the next is made

    def _between(self, left: Array, right: SampleLists, dtype: type) -> Array:
        left = self._backend.xp.ascontiguousarray(left).astype(np.int64, copy=False)
        return self._backend.listed_information(self._lists, left, right, self._table, dtype)

    def _listed(self, levels: np.ndarray) -> LevelLists:
        """List the rows of `levels` (folds, training rows, k), but for those at level 0."""
        n_levels = max(int(levels.max()) + 1, 2)
        counts, lengths, listed = [], [], []
        for of_fold, train in zip(levels, self._folds.on_host, strict=True):
            rows, places = np.unique(train, return_index=True)
            for column in of_fold[: len(train)].T:
                counts.append(np.bincount(column, minlength=n_levels))
                n_rows = np.bincount(column[places], minlength=n_levels)
                lengths.append(n_rows[1:])
                listed.append(rows[np.argsort(column[places], kind="stable")[n_rows[0] :]])
        to_device = self._backend.to_device
        return LevelLists(
            starts=to_device(np.cumsum(np.concatenate([[0], *lengths]))),
            rows=to_device(np.concatenate(listed).astype(np.int32)),
            counts=to_device(np.array(counts, np.int32).reshape(len(levels), -1, n_levels).mT),
            repeats=self._lists.repeats,
        )
