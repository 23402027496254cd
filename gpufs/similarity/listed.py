"""Binned features as lists of the rows that are not at the level of zero, which suit sparse data.

A pair then costs the samples that both features list, and not all the samples.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.columns import LevelLists, SampleLists
from gpufs.backends.interface import Array, Backend, FoldRows, Planes
from gpufs.similarity.binning import spread_levels
from gpufs.similarity.copies import scramble
from gpufs.similarity.planes import entropy_of, entropy_table, levels_of_planes
from gpufs.similarity.sparse_folds import sums_before
from gpufs.similarity.tiles import assemble_block, sum_blocks

_BYTES_PER_PAIR = 8
_HASHED_AT_ONCE = 1 << 18  # listed rows, each with 24 bytes of temporaries
_LARGE_SHARE = 1 / 4  # of the features


class ListedLevels:
    """See `gpufs.similarity.levels.Levels`."""

    def __init__(self, backend: Backend, lists: LevelLists, folds: FoldRows) -> None:
        self._backend = backend
        self._lists = lists
        self._folds = folds
        self._table = entropy_table(backend, folds)
        self.counts = lists.counts
        self.entropy = entropy_of(backend, lists.counts, self._table)
        self._all_features = self._numbered(self.entropy.shape[1])
        self._held_by_sample: SampleLists | None = None

    def information_with(self, labels: Planes) -> Array:
        return self.information_with_levels(levels_of_planes(self._backend, labels))

    def information_with_levels(self, levels: np.ndarray) -> Array:
        """Do the same for any `levels` (folds, training rows, k) on the host."""
        theirs = self._numbered(levels.shape[2])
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
        """A level's key is the sum of its rows' keys, so the unlisted one's is what is left."""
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

    def _numbered(self, n_features: int) -> Array:
        return self._backend.to_device(np.tile(np.arange(n_features), (len(self._table), 1)))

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
