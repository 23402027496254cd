"""Q and s as plug-in mutual information, in nats, with entropy on Q's diagonal."""

from collections.abc import Sequence

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.interface import UNIT, Array, Backend
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Target
from gpufs.resampling.folds import fold_rows
from gpufs.similarity import planes
from gpufs.similarity.alike import find_copies_among_alike
from gpufs.similarity.binning import Binning
from gpufs.similarity.copies import find_equal_keys
from gpufs.similarity.levels import bin_features

# All of Q may be kept for data that is this tall and this narrow.
_LEAST_SAMPLES_TO_HOLD = 2000
_MOST_FEATURES_TO_HOLD = 4096


def may_hold_whole(n_samples: int, n_features: int) -> bool:
    """Tell whether pairs are so costly, and so few, that they are better kept than recomputed."""
    return n_samples >= _LEAST_SAMPLES_TO_HOLD and n_features <= _MOST_FEATURES_TO_HOLD


class MutualInformation:
    """A Similarity computed on demand from binned features, with cuts fitted in each fold."""

    def __init__(
        self,
        backend: Backend,
        matrix: Matrix,
        targets: Sequence[Target],
        trains: Sequence[np.ndarray],
        binning: Binning,
        row_dtype: type = np.float32,
    ) -> None:
        self.backend = backend
        self._row_dtype = row_dtype
        self._n_pairs_asked = 0
        self._whole: Array | None = None
        self._block_sums: dict[bytes, np.ndarray] = {}

        self.folds = fold_rows(backend, trains)
        self.n_rows = np.array([len(train) for train in trains])
        self._may_hold = may_hold_whole(self.n_rows.max(), matrix.n_features)
        self.levels = bin_features(backend, matrix, self.folds, binning)
        self.target_planes = planes.target_planes(backend, targets, binning)
        self.relevance = self.levels.information_with(self.target_planes)[:, 0]
        self.diagonal = self.levels.entropy * UNIT
        self.varies = backend.to_host(self.levels.entropy > 0)
        self.alike_to = find_equal_keys(backend.to_host(self.levels.fingerprints()), self.varies)
        self.copy_of = find_copies_among_alike(
            backend, matrix, trains, self.levels.counts, self.alike_to
        )

    def rows(self, features: Array) -> Array:
        whole = self._whole_if_cheaper(features.shape[1] * self.varies.shape[1])
        if whole is None:
            return self.levels.rows(features, self._row_dtype)
        folds = self.backend.xp.arange(len(whole))
        return whole[folds[:, None], features].astype(self._row_dtype, copy=False)

    def block(self, features: Array) -> Array:
        whole = self._whole_if_cheaper(features.shape[1] ** 2 // 2)
        block = (
            self.levels.block(features)
            if whole is None
            else self._gather(whole, features, features)
        )
        return self._rounded(block)

    def blocks_of_groups(self, groups: Array) -> Array:
        """Return the block of each of groups (groups, k), in a batch of one fold."""
        return self._rounded(self.levels.blocks_of_groups(groups))

    def _rounded(self, block: Array) -> Array:
        n_folds, size, _ = block.shape
        # Round as the rows are rounded, a band at a time so as to need no second block.
        for band in chunks(size, 4 * n_folds * size, self.backend.TILE_BYTES):
            block[:, band] = block[:, band].astype(self._row_dtype)
        return block

    def block_sums(self, groups: Array) -> np.ndarray:
        n_folds, n_groups, width = groups.shape
        whole = self._whole_if_cheaper(n_groups * width**2 // 2)
        if whole is None:
            return self.levels.block_sums(groups)
        totals = self.backend.xp.zeros(n_folds)
        for k in range(n_groups):
            for band in chunks(width, 8 * n_folds * width, self.backend.TILE_BYTES):
                totals += self._gather(whole, groups[:, k, band], groups[:, k]).sum(axis=(1, 2))
        return self.backend.to_host(totals)

    def reserve_for_whole(self, most_bytes: int) -> int:
        """Return the bytes that holding all of Q may take. It is not held if they are too many."""
        n_bytes = 8 * self.varies.size * self.varies.shape[1]
        if self._whole is None and n_bytes > most_bytes:
            self._may_hold = False
        return n_bytes if self._may_hold else 0

    def remembered_block_sums(self, groups: Array) -> np.ndarray:
        """Return `block_sums`, which is computed once for all the permutations that ask."""
        key = self.backend.to_host(groups).tobytes()
        if key not in self._block_sums:
            self._block_sums[key] = self.block_sums(groups)
        return self._block_sums[key]

    def commonest_share(self) -> np.ndarray:
        """Return the share of the rows that each feature's commonest level holds."""
        counts = self.levels.counts
        return self.backend.to_host(counts.max(axis=1) / counts.sum(axis=1))

    def _whole_if_cheaper(self, n_pairs: int) -> Array | None:
        """Count `n_pairs` more pairs as asked for, and return all of Q if it is held, or None.

        Tall data computes and holds Q once the pairs so far have cost half as much as that does.
        """
        n_features = self.varies.shape[1]
        self._n_pairs_asked += n_pairs
        if self._whole is None and self._may_hold and self._n_pairs_asked > n_features**2 / 4:
            self._whole = self.levels.all_rows(np.float64)
        return self._whole

    def _gather(self, whole: Array, rows: Array, columns: Array) -> Array:
        xp = self.backend.xp
        folds = xp.arange(len(whole))
        block = whole[folds[:, None, None], rows[:, :, None], columns[:, None]]
        return xp.ascontiguousarray(block)


class RelabeledInformation:
    """One fold's MutualInformation under several permuted targets, each of which acts as a fold."""

    def __init__(
        self, shared: MutualInformation, targets: Sequence[Target], binning: Binning
    ) -> None:
        backend = shared.backend
        n_targets = len(targets)
        self.backend = backend
        self._shared = shared
        self.levels = shared.levels  # of the one fold
        self.n_rows = np.repeat(shared.n_rows, n_targets)
        self.folds = fold_rows(backend, [shared.folds.on_host[0]] * n_targets)
        self.target_planes = planes.target_planes(backend, targets, binning)
        labels = planes.folds_as_features(backend, self.target_planes)
        self.relevance = shared.levels.information_with(labels)[0]
        self.diagonal = backend.xp.repeat(shared.diagonal, n_targets, axis=0)
        self.varies = np.repeat(shared.varies, n_targets, axis=0)
        self.alike_to = np.repeat(shared.alike_to, n_targets, axis=0)
        self.copy_of = np.repeat(shared.copy_of, n_targets, axis=0)

    def rows(self, features: Array) -> Array:
        return self._shared.rows(features.reshape(1, -1)).reshape(*features.shape, -1)

    def block(self, features: Array) -> Array:
        return self._shared.blocks_of_groups(features)

    def block_sums(self, groups: Array) -> np.ndarray:
        """Sum as `Similarity` does, for groups that are the same under every target."""
        return np.repeat(self._shared.remembered_block_sums(groups[:1]), len(groups))

    def reserve_for_whole(self, most_bytes: int) -> int:
        return self._shared.reserve_for_whole(most_bytes)
