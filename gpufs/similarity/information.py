"""Q and s as plug-in mutual information, in nats, with entropy on Q's diagonal."""

from collections.abc import Sequence

import numpy as np

from gpufs.backends.interface import UNIT, Array, Backend
from gpufs.folds import chunks, fold_rows
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Target
from gpufs.similarity import planes
from gpufs.similarity.binning import Binning
from gpufs.similarity.copies import find_copies, fingerprint, scramble

_LEAST_TALL, _MOST_HELD = 2000, 4096


def may_hold_whole(n_samples: int, n_features: int) -> bool:
    """Tell whether pairs are so costly, and so few, that they are better kept than recomputed."""
    return n_samples >= _LEAST_TALL and n_features <= _MOST_HELD


class Information:
    """A Similarity computed on demand from bit planes, with cuts fitted in each fold."""

    def __init__(
        self,
        backend: Backend,
        matrix: Matrix,
        target: Target,
        trains: Sequence[np.ndarray],
        binning: Binning,
    ) -> None:
        folds = fold_rows(backend, trains)
        self.backend, self._n_pairs = backend, 0
        self._whole: Array | None = None
        self.planes = planes.feature_planes(backend, matrix, folds, binning)
        labels = planes.target_planes(backend, target, folds, binning)
        self.relevance = backend.information(labels, self.planes, np.float64)[:, 0]
        self.diagonal = self.planes.entropy * UNIT
        self.varies = backend.to_host(self.planes.entropy > 0)
        keyed = zip(self._fingerprints(), self.varies, strict=True)
        self.copy_of = np.array([find_copies([keys], varies) for keys, varies in keyed])

    def rows(self, features: Array) -> Array:
        xp = self.backend.xp
        if (whole := self._whole_if_cheaper(features.shape[1] * self.varies.shape[1])) is not None:
            return whole[xp.arange(len(whole))[:, None], features].astype(np.float32)
        chosen = planes.take(self.backend, self.planes, features)
        return self.backend.information(chosen, self.planes, np.float32)

    def block(self, features: Array) -> Array:
        if (whole := self._whole_if_cheaper(features.shape[1] ** 2 // 2)) is not None:
            block = self._gather(whole, features).astype(np.float32)
        else:
            chosen = planes.take(self.backend, self.planes, features)
            block = self.backend.information(chosen, chosen, np.float32)
        return block.astype(np.float64)

    def block_sums(self, groups: Array) -> np.ndarray:
        _, n_groups, width = groups.shape
        if (whole := self._whole_if_cheaper(n_groups * width**2 // 2)) is not None:
            sums = [self._gather(whole, groups[:, k]).sum(axis=(1, 2)) for k in range(n_groups)]
            return self.backend.to_host(sum(sums))
        # Σᵢⱼ I(i; j) = 2k·Σᵢ H(i) − Σᵢⱼ H(i, j)
        grouped = planes.take_groups(self.backend, self.planes, groups)
        own = grouped.entropy.sum(axis=1, dtype=np.float64)
        units = 2 * width * own - self.backend.joint_entropy_sum(grouped)
        return self.backend.to_host(units).reshape(groups.shape[:2]).sum(axis=1) * UNIT

    def commonest_share(self) -> np.ndarray:
        """Return the share of the rows that each feature's commonest level holds."""
        counts = self.planes.counts
        return self.backend.to_host(counts.max(axis=1) / counts.sum(axis=1))

    def _whole_if_cheaper(self, n_pairs: int) -> Array | None:
        """For tall data, form all of Q once the pairs asked for have cost half as much as that."""
        n_features = self.varies.shape[1]
        self._n_pairs += n_pairs
        may_hold = may_hold_whole(self.planes.table.shape[1] - 1, n_features)
        if self._whole is None and may_hold and self._n_pairs > n_features**2 / 4:
            self._whole = self.backend.information(self.planes, self.planes, np.float64)
        return self._whole

    def _gather(self, whole: Array, features: Array) -> Array:
        xp = self.backend.xp
        return xp.ascontiguousarray(
            whole[xp.arange(len(whole))[:, None, None], features[:, :, None], features[:, None]]
        )

    def _fingerprints(self) -> np.ndarray:
        """Hash how each feature splits the samples. Summing over levels ignores their names."""
        backend, bits = self.backend, self.planes.bits
        parts = [
            scramble(fingerprint(backend.xp, bits[..., columns], axis=2)).sum(axis=1)
            for columns in chunks(bits.shape[3], 4 * bits[..., 0].nbytes, backend.TILE_BYTES)
        ]
        return backend.to_host(backend.xp.concatenate(parts, axis=1))
