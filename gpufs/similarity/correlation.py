"""Q and s as absolute Pearson correlations."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpufs.backends.interface import Array, Backend
from gpufs.folds import chunks
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Target
from gpufs.similarity.copies import find_copies

# Copies have the same absolute projection on any direction. The tolerance admits a copy that was
# rescaled in float32; it corresponds to 1 − |r| of about 1e-12.
_N_PROJECTIONS = 6
_COPY_TOLERANCE = 2e-6
_TILE = 1024


class Correlation:
    """A Similarity computed on demand from centred columns of length one."""

    def __init__(
        self,
        backend: Backend,
        matrix: Matrix,
        target: Target,
        trains: Sequence[np.ndarray],
        budget: int,
    ) -> None:
        hold = not matrix.is_sparse and 8 * matrix.n_features * sum(map(len, trains)) <= budget
        self.backend = backend
        self._folds = [_UnitColumns(backend, matrix, train, hold) for train in trains]
        scores = [fold.score(target) for fold in self._folds]
        relevance, varies, copy_of = (np.array(field) for field in zip(*scores, strict=True))
        self.relevance, self.varies, self.copy_of = backend.to_device(relevance), varies, copy_of
        self.diagonal = backend.to_device(varies.astype(np.float64))

    def rows(self, features: Array) -> Array:
        xp = self.backend.xp
        result = xp.empty((*features.shape, self.varies.shape[1]))
        for k, fold in enumerate(self._folds):
            chosen = fold.take(self.backend.to_host(features[k])).T
            for columns, block in fold.blocks():
                result[k, :, columns] = xp.abs(chosen @ block)
        return result

    def block(self, features: Array) -> Array:
        xp, on_host = self.backend.xp, self.backend.to_host(features)
        chosen = (fold.take(on_host[k]) for k, fold in enumerate(self._folds))
        return xp.stack([xp.abs(columns.T @ columns) for columns in chosen])

    def block_sums(self, groups: Array) -> np.ndarray:
        by_fold = zip(self._folds, self.backend.to_host(groups), strict=True)
        return np.array([sum(map(fold.block_sum, its_groups)) for fold, its_groups in by_fold])


class _UnitColumns:
    """One fold's columns. Unless held, they are standardised again whenever they are read."""

    def __init__(self, backend: Backend, matrix: Matrix, train: np.ndarray, hold: bool) -> None:
        self._backend, self._matrix, self._train = backend, matrix, train
        self._held: Array | None = None
        if hold:
            held = backend.xp.empty((len(train), matrix.n_features))
            for columns, block in self.blocks():
                held[:, columns] = block
            self._held = held

    def take(self, columns: slice | np.ndarray) -> Array:
        to_device = self._backend.to_device
        if self._held is not None:
            return self._held[:, columns if isinstance(columns, slice) else to_device(columns)]
        values = self._matrix.read(self._backend, columns, exact=False)
        return _standardize(self._backend, values[to_device(self._train)])

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        for columns in self._matrix.blocks(self._backend, 16 * self._matrix.n_samples):
            yield columns, self.take(columns)

    def block_sum(self, features: np.ndarray) -> float:
        n_samples = self._matrix.n_samples
        tile_bytes = min(8 * self._backend.TILE_BYTES, 8 * n_samples * _TILE)
        tiles = [features[part] for part in chunks(len(features), 8 * n_samples, tile_bytes)]
        total = 0.0
        for k, rows in enumerate(tiles):
            left = self.take(rows).T
            sums = [self._backend.xp.abs(left @ self.take(tile)).sum() for tile in tiles[k:]]
            total += float(2 * sum(sums) - sums[0])
        return total

    def score(self, target: Target) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each feature's relevance, whether it varies, and what it is a copy of."""
        backend, y = self._backend, target.values[self._train]
        shares = np.ones(1)
        if target.classes is not None:
            classes, counts = np.unique(y, return_counts=True)
            y, shares = y[:, None] == classes, counts / len(y)
        outcomes = _standardize(backend, backend.to_device(y.reshape(len(y), -1).astype(float)))
        directions = np.random.default_rng(0).standard_normal((len(y), _N_PROJECTIONS))
        probes = backend.xp.concatenate([backend.to_device(directions), outcomes], axis=1).T
        products = [backend.to_host(backend.xp.abs(probes @ block)) for _, block in self.blocks()]
        keys, correlations = np.split(np.concatenate(products, axis=1), [_N_PROJECTIONS])
        varies = keys.max(axis=0) > 0
        return shares @ correlations, varies, find_copies(keys, varies, _COPY_TOLERANCE)


def _standardize(backend: Backend, values: Array) -> Array:
    """Centre columns and scale them to length one. NaN takes the mean; constants become zero."""
    xp = backend.xp
    missing = xp.isnan(values)
    # Mapping to [0, 1] first avoids overflow, and makes a constant exactly zero.
    low = xp.where(missing, np.inf, values).min(axis=0)
    position = xp.where(missing, 0.0, values / 2 - low / 2)
    extent = position.max(axis=0)
    position /= xp.where(extent > 0, extent, 1.0)
    position -= position.sum(axis=0) / xp.maximum((~missing).sum(axis=0), 1)
    position *= ~missing
    length = xp.sqrt((position * position).sum(axis=0))
    position /= xp.where(length > 0, length, 1.0)
    return position
