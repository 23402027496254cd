"""The columns of X as the solvers see them, for several folds, from one copy of X."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpufs import memory
from gpufs.backends.interface import Array, Backend
from gpufs.folds import chunks
from gpufs.inputs.matrix import Matrix
from gpufs.similarity.copies import find_copies

_N_PROJECTIONS = 3
_COPY_TOLERANCE = 1e-11  # far inside any certificate, which still checks the copies


class Rescaled:
    """(X − shift) / unit, transposed. Its values are within ±2, so their squares cannot overflow.

    The shift is the point of a column's range nearest to zero, and the unit a power of two, so
    neither loses digits or lets a test row affect a fold. Sparse data stays so, on the host.
    """

    def __init__(self, backend: Backend, matrix: Matrix, center: bool) -> None:
        self.backend, self.center, self._is_sparse = backend, center, matrix.is_sparse
        self.n_samples, self.n_features = matrix.values.shape
        self.shift, self.unit = np.zeros(self.n_features), np.ones(self.n_features)
        if matrix.is_sparse:
            self._values = matrix.values.T.astype(np.float64)
            self.unit = _power_of_two(abs(self._values).max(axis=1).toarray().ravel())
            self._values.data /= np.repeat(self.unit, np.diff(self._values.indptr))
            return
        memory.require(
            8 * self.n_samples * self.n_features,
            backend.free_bytes(),
            "A float64 copy of X",
            "Pass a sparse matrix, or fewer columns.",
        )
        self._values = backend.xp.empty((self.n_features, self.n_samples))
        for columns in matrix.blocks(backend, 16 * self.n_samples):
            block = matrix.read(backend, columns)
            low, high = backend.to_host(block.min(axis=0)), backend.to_host(block.max(axis=0))
            shift = self.shift[columns] = np.clip(0, low, high) * center
            unit = self.unit[columns] = _power_of_two(np.maximum(high - shift, shift - low))
            self._values[columns] = ((block - backend.to_device(shift)) / backend.to_device(unit)).T

    def take(self, features: Array) -> Array:
        """Return some features, dense: (features, samples). They may be a slice."""
        if self._is_sparse:
            on_host = features if isinstance(features, slice) else self.backend.to_host(features)
            return self.backend.to_device(self._values[on_host].toarray())
        return self._values[features]

    def products(self, vectors: Array, features: slice) -> Array:
        """Multiply `vectors` (k, samples) by some features: (k, features)."""
        backend = self.backend
        whole = features == slice(0, self.n_features)
        block = self._values if whole else self._values[features]
        if self._is_sparse:
            return backend.to_device((block @ backend.to_host(vectors).T).T)
        return vectors @ block.T


class Design:
    """Each fold's columns, centred if `data.center`, with a root mean square of one.

    Attributes are on the device, but for `scale`, `varies` and `copy_of`.
    """

    def __init__(self, data: Rescaled, trains: Sequence[np.ndarray], standardize: bool) -> None:
        backend = data.backend
        self.data, self.backend = data, backend
        counts = np.array([np.bincount(train, minlength=data.n_samples) for train in trains])
        measured = np.stack([self._measure(train) for train in trains], axis=1)
        mean, spread, keys = measured[0], measured[1], measured[2:]

        self.varies = spread > 0
        self.scale = np.where(self.varies, spread * data.unit, 1.0)  # of a column, in X's units
        size = self.varies * (1.0 if standardize else self.scale)  # as the objective sees it
        # The solvers' C, objective and dual are this many times the user's: (folds,).
        self.gain = np.where(self.varies.any(axis=1), size.max(axis=1), 1.0)
        cheapness = size / self.gain[:, None]
        log_cheapness = np.log(np.where(cheapness > 0, cheapness, 1.0))
        self.copy_of = np.array(
            [
                find_copies([*keys[:, fold], log_cheapness[fold]], varies, _COPY_TOLERANCE)
                for fold, varies in enumerate(self.varies)
            ]
        )
        self.offset = mean * data.unit + data.shift  # of a column, in X's units

        with np.errstate(divide="ignore", over="ignore"):
            cost = np.where(self.copy_of < 0, 1 / cheapness, np.inf)
        self.counts = backend.to_device(counts.astype(np.float64))  # (folds, samples)
        self.cost = backend.to_device(cost)  # +inf for constants and copies, which take no part
        self.cheapness = backend.to_device(cheapness)  # 1 / cost, also for copies
        self._mean = backend.to_device(mean)
        self._stretch = backend.to_device(self.varies / np.where(self.varies, spread, 1.0))

    def columns(self, folds: Array, features: Array) -> Array:
        """Return features[g] in folds[g]: (groups, k, samples), zero outside the fold's rows."""
        at = folds[:, None], features
        columns = self.data.take(features.ravel()).reshape(*features.shape, self.data.n_samples)
        columns -= self._mean[at][:, :, None]
        columns *= self.counts[folds][:, None] > 0
        columns *= self._stretch[at][:, :, None]
        return columns

    def correlations(self, folds: Array, dual: Array) -> Iterator[tuple[slice, Array]]:
        """Yield aⱼᵀu for `dual` (groups, problems, samples), a block of features at a time."""
        vectors, totals = dual.reshape(-1, dual.shape[2]), dual.sum(axis=2, keepdims=True)
        for part in chunks(self.data.n_features, 16 * len(vectors), self.backend.TILE_BYTES):
            products = self.data.products(vectors, part).reshape(*dual.shape[:2], -1)
            products -= totals * self._mean[folds, part][:, None]
            products *= self._stretch[folds, part][:, None]
            yield part, products

    def _measure(self, train: np.ndarray) -> np.ndarray:
        """Return rows of means, spreads, and absolute projections that copies share."""
        backend, xp, data = self.backend, self.backend.xp, self.data
        directions = np.random.default_rng(0).standard_normal((_N_PROJECTIONS, len(train)))
        directions, rows = (
            backend.to_device(directions / len(train) ** 0.5),
            backend.to_device(train),
        )
        parts = []
        for part in chunks(data.n_features, 16 * data.n_samples, backend.TILE_BYTES):
            x = xp.take(data.take(part), rows, axis=1)
            mean = xp.zeros(len(x))
            if data.center:
                first = x[:, 0].copy()
                x -= first[:, None]  # a constant becomes exactly zero
                mean = x.mean(axis=1)
                x -= mean[:, None]
                mean += first
            spread = xp.sqrt(xp.einsum("ji,ji->j", x, x) / len(train))
            keys = xp.abs(directions @ x.T) / xp.where(spread > 0, spread, 1.0)
            parts.append(backend.to_host(xp.concatenate([mean[None], spread[None], keys])))
        return np.concatenate(parts, axis=1)


def _power_of_two(greatest: np.ndarray) -> np.ndarray:
    return np.ldexp(0.5, np.frexp(greatest)[1])
