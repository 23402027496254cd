"""Binned features as bit planes, which suit dense data and few samples."""

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.interface import UNIT, Array, Backend, Planes
from gpufs.similarity.copies import fingerprint, scramble
from gpufs.similarity.planes import take_groups

_N_TEMPORARIES = 4  # of a fingerprint, each the size of the columns in hand


class PackedLevels:
    """See `gpufs.similarity.levels.Levels`."""

    def __init__(self, backend: Backend, planes: Planes) -> None:
        self._backend = backend
        self._planes = planes
        self.counts = planes.counts
        self.entropy = planes.entropy

    def information_with(self, labels: Planes) -> Array:
        return self._backend.information(labels, self._planes, np.float64)

    def rows(self, features: Array, dtype: type) -> Array:
        return self._backend.information_rows(self._planes, features, dtype)

    def all_rows(self, dtype: type) -> Array:
        return self._backend.information(self._planes, self._planes, dtype)

    def block(self, features: Array) -> Array:
        chosen = self._planes.take(self._backend.xp, features)
        return self._backend.information(chosen, chosen, np.float64)

    def blocks_of_groups(self, groups: Array) -> Array:
        chosen = take_groups(self._backend, self._planes, groups[None])
        return self._backend.information(chosen, chosen, np.float64)

    def block_sums(self, groups: Array) -> np.ndarray:
        # Σᵢⱼ I(i; j) = 2k·Σᵢ H(i) − Σᵢⱼ H(i, j)
        grouped = take_groups(self._backend, self._planes, groups)
        entropy_sum = grouped.entropy.sum(axis=1, dtype=np.float64)
        units = 2 * groups.shape[2] * entropy_sum - self._backend.joint_entropy_sum(grouped)
        return self._backend.to_host(units).reshape(groups.shape[:2]).sum(axis=1) * UNIT

    def fingerprints(self) -> Array:
        xp = self._backend.xp
        bits = self._planes.bits
        bytes_per_column = _N_TEMPORARIES * bits[..., 0].nbytes
        parts = []
        for columns in chunks(bits.shape[3], bytes_per_column, self._backend.TILE_BYTES):
            by_level = scramble(fingerprint(xp, bits[..., columns], axis=2))
            parts.append(by_level.sum(axis=1))  # a sum ignores what the levels are called
        return xp.concatenate(parts, axis=1)
