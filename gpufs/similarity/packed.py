"""Binned features as bit planes, which suit dense data and few samples."""

from collections.abc import Iterator

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.interface import UNIT, Array, Backend, Planes
from gpufs.similarity.copies import fingerprint, scramble
from gpufs.similarity.planes import take_groups
from gpufs.similarity.tiles import assemble_block, sum_blocks

_N_TEMPORARIES = 4  # of a fingerprint, each the size of the columns in hand
_LEAST_TAKEN = 256  # features of a fold whose planes are copied at once; fewer pair slowly


class PackedLevels:
    """See `gpufs.similarity.levels.Levels`."""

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
            features = self._backend.to_device(np.tile(np.arange(n_features), (n_folds, 1)))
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
