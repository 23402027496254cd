"""The columns of X as the solvers see them, for several folds, from one copy of X."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from gpufs import backends
from gpufs._utils import memory
from gpufs._utils.arrays import chunks
from gpufs.backends.host import to_host
from gpufs.backends.interface import Array, Backend
from gpufs.inputs.matrix import Matrix
from gpufs.similarity.copies import find_copies

_N_PROJECTIONS = 3
_IN_CACHE = 256  # bytes charged for each value of a block, so that passes over it stay in cache
_COPY_TOLERANCE = 1e-11  # far inside any certificate, which still checks the copies
_MOST_SAMPLES_TO_SCREEN = 4096  # the bound on a float32 product's error grows with its length
_LEAST_FEATURES_TO_SCREEN = 640  # a walk sees fewer than these all at once


class RescaledMatrix:
    """X as (X − shift) / unit, transposed. Values are within ±2, so squares cannot overflow.

    The shift is the point of a column's range nearest to zero, and the unit a power of two, so
    neither loses digits or lets a test row affect a fold. Sparse data stays so, on the host.

    Wide data has a second copy in float32, if there is room, for products that only screen. It is
    not transposed, since BLAS then reads it faster.
    """

    def __init__(self, backend: Backend, matrix: Matrix, center: bool) -> None:
        self.backend = backend
        self.center = center
        self._is_sparse = matrix.is_sparse
        self.n_samples, self.n_features = matrix.values.shape
        self.shift, self.unit = np.zeros(self.n_features), np.ones(self.n_features)
        self._single: Array | None = None
        if matrix.is_sparse:
            self._values = to_host(matrix.values).T.astype(np.float64)
            self.unit = _power_of_two(abs(self._values).max(axis=1).toarray().ravel())
            self._values.data /= np.repeat(self.unit, np.diff(self._values.indptr))
            return

        n_bytes = 8 * self.n_samples * self.n_features
        has_room = n_bytes <= backend.BATCH_BYTES
        if not has_room:
            free = backend.free_bytes()
            remedy = "Pass a sparse matrix, or fewer columns."
            memory.require(n_bytes, free, "A float64 copy of X", remedy)
            has_room = 3 * n_bytes <= free  # both copies then leave half for the batches
        is_wide = self.n_features > _LEAST_FEATURES_TO_SCREEN
        if has_room and is_wide and self.n_samples <= _MOST_SAMPLES_TO_SCREEN:
            self._single = backend.xp.empty((self.n_samples, self.n_features), np.float32)

        self._values = backend.xp.empty((self.n_features, self.n_samples))
        for columns in matrix.blocks(backend, _IN_CACHE * self.n_samples):
            block = matrix.read(backend, columns)
            low, high = backend.to_host(block.min(axis=0)), backend.to_host(block.max(axis=0))
            shift = self.shift[columns] = np.clip(0, low, high) * center
            unit = self.unit[columns] = _power_of_two(np.maximum(high - shift, shift - low))
            block = block - backend.to_device(shift)
            block /= backend.to_device(unit)
            self._values[columns] = block.T
            if self._single is not None:
                self._single[:, columns] = block

    @property
    def screening_dtype(self) -> type:
        """The type of the products that only screen: float32 if there is a copy in it."""
        return np.float64 if self._single is None else np.float32

    @cached_property
    def on_host(self) -> Self:
        """The same matrix on the NumPy back end, without its copy in float32."""
        twin = copy(self)
        twin.backend = backends.numpy_backend()
        twin._values, twin._single = to_host(self._values), None
        return twin

    def take(self, features: Array) -> Array:
        """Return some features, dense: (features, samples). They may be a slice."""
        if self._is_sparse:
            on_host = features if isinstance(features, slice) else self.backend.to_host(features)
            return self.backend.to_device(self._values[on_host].toarray())
        return self._values[features]

    def products(self, vectors: Array, features: slice) -> Array:
        """Multiply `vectors` (k, samples) by some features: (k, features).

        The vectors are of float64 or of `screening_dtype`, and so are the products.
        """
        backend = self.backend
        if self._single is not None and vectors.dtype == np.float32:
            return vectors @ self._single[:, features]
        whole = features == slice(0, self.n_features)
        block = self._values if whole else self._values[features]
        if self._is_sparse:
            return backend.to_device((block @ backend.to_host(vectors).T).T)
        return vectors @ block.T


class Design:
    """Each fold's columns, centred if `data.center`, with a root mean square of one.

    Attributes are on the device, but for `scale`, `varies` and `copy_of`.
    """

    def __init__(
        self,
        data: RescaledMatrix,
        trains: Sequence[np.ndarray],
        standardize: bool,
        weights: np.ndarray | None = None,
    ) -> None:
        """Measure each fold's columns. A row's weight counts as that many repeats of it.

        The rows of `trains` must have positive weights.
        """
        backend = data.backend
        self.data = data
        self.backend = backend
        self.standardize = standardize
        counts = np.array([np.bincount(train, minlength=data.n_samples) for train in trains])
        counts = counts * (1.0 if weights is None else weights)
        measured = np.stack([self._measure(train, weights) for train in trains], axis=1)
        mean, spread, keys = measured[0], measured[1], measured[2:]

        self.varies = spread > 0
        self.scale = np.where(self.varies, spread * data.unit, 1.0)  # of a column, in X's units
        size = self.varies * (1.0 if standardize else self.scale)  # as the objective sees it
        # The solvers' C, objective and dual are this many times the user's: (folds,).
        self.C_scale = np.where(self.varies.any(axis=1), size.max(axis=1), 1.0)
        inverse_cost = size / self.C_scale[:, None]
        log_inverse_cost = np.log(np.where(inverse_cost > 0, inverse_cost, 1.0))
        self.copy_of = np.array(
            [
                find_copies([*keys[:, fold], log_inverse_cost[fold]], varies, _COPY_TOLERANCE)
                for fold, varies in enumerate(self.varies)
            ]
        )
        self.offset = mean * data.unit + data.shift  # of a column, in X's units

        with np.errstate(divide="ignore", over="ignore"):
            cost = np.where(self.copy_of < 0, 1 / inverse_cost, np.inf)
        self.counts = backend.to_device(counts)  # (folds, samples)
        lightest = counts.min(axis=1, where=counts > 0, initial=np.inf)
        self.length = backend.to_device(np.sqrt(counts.sum(axis=1) / lightest))  # ≥ any column's
        self.cost = backend.to_device(cost)  # +inf for constants and copies, which take no part
        self.inverse_cost = backend.to_device(inverse_cost)  # 1 / cost, also for copies
        self._mean = backend.to_device(mean)
        # The factor that gives a centred column of `data` a root mean square of one.
        self.stretch = backend.to_device(self.varies / np.where(self.varies, spread, 1.0))

    @cached_property
    def on_host(self) -> Self:
        """The same design, with every array on the host."""
        twin = copy(self)
        vars(twin).update({name: to_host(value) for name, value in vars(self).items()})
        twin.data = self.data.on_host
        twin.backend = twin.data.backend
        return twin

    def columns(self, folds: Array, features: Array) -> Array:
        """Return features[g] in folds[g]: (groups, k, samples), zero outside the fold's rows."""
        at = folds[:, None], features
        columns = self.data.take(features.ravel()).reshape(*features.shape, self.data.n_samples)
        columns -= self._mean[at][:, :, None]
        columns *= self.counts[folds][:, None] > 0
        columns *= self.stretch[at][:, :, None]
        return columns

    def correlations(self, folds: Array, dual: Array) -> Iterator[tuple[slice, Array]]:
        """Yield aⱼᵀu for `dual` (groups, problems, samples), a block of features at a time."""
        for part, products in self._unstretched(folds, dual, sums_to_zero=False):
            products *= self.stretch[folds, part][:, None]
            yield part, products

    def sizes_of_correlations(
        self, folds: Array, dual: Array, sums_to_zero: bool
    ) -> Iterator[tuple[slice, Array]]:
        """Yield |aⱼᵀu| / stretchⱼ for `dual`, a block of features at a time.

        The factor `stretch` is left to the caller, who can apply it to fewer numbers after
        reducing. If the duals are known to sum to zero, the columns need no centring.
        """
        for part, products in self._unstretched(folds, dual, sums_to_zero):
            yield part, self.backend.xp.abs(products, out=products)

    def screening_error(self, folds: Array) -> Array:
        """Bound the error of aⱼᵀu in `screening_dtype`, for ‖u‖ ≤ 1: (groups, features).

        The error of a sum of n products is at most n roundings of Σ|xᵢ·uᵢ|, and that is at most the
        length of the column before it is centred. A few more cover the casts and the centring.
        """
        limits = np.finfo(self.data.screening_dtype)
        n_roundings = self.data.n_samples + 4
        relative = n_roundings * float(limits.eps) * self.length[folds][:, None]
        underflow = 4 * n_roundings * float(limits.tiny)
        offset = self.backend.xp.abs(self._mean[folds])
        return relative + (relative * offset + underflow) * self.stretch[folds]

    def sizes_of_some(
        self, folds: Array, features: Array, dual: Array, sums_to_zero: bool
    ) -> Array:
        """Return |aⱼᵀu| / stretchⱼ for only features[g] and dual[g]: (groups, k, problems)."""
        products = self.data.take(features.ravel()).reshape(*features.shape, -1) @ dual.mT
        if self.data.center and not sums_to_zero:
            products -= self._mean[folds[:, None], features][:, :, None] * dual.sum(axis=2)[:, None]
        return self.backend.xp.abs(products, out=products)

    def _unstretched(
        self, folds: Array, dual: Array, sums_to_zero: bool
    ) -> Iterator[tuple[slice, Array]]:
        vectors = self.backend.xp.ascontiguousarray(dual).reshape(-1, dual.shape[2])
        totals = dual.sum(axis=2, keepdims=True)
        for part in chunks(self.data.n_features, 16 * len(vectors), self.backend.TILE_BYTES):
            products = self.data.products(vectors, part).reshape(*dual.shape[:2], -1)
            if self.data.center and not sums_to_zero:
                products -= totals * self._mean[folds, part][:, None]
            yield part, products

    def _measure(self, train: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return the columns' means, spreads and absolute projections in one fold, as rows.

        Copies of a column have the same projections.
        """
        backend, xp, data = self.backend, self.backend.xp, self.data
        directions = np.random.default_rng(0).standard_normal((_N_PROJECTIONS, len(train)))
        directions = backend.to_device(directions / len(train) ** 0.5)
        rows = backend.to_device(train)
        shares = np.ones(len(train)) if weights is None else weights[train]
        shares = backend.to_device(shares / shares.sum())
        is_every_row = np.array_equal(train, np.arange(data.n_samples))
        parts = []
        for part in chunks(data.n_features, _IN_CACHE * data.n_samples, backend.TILE_BYTES):
            x = data.take(part) if is_every_row else xp.take(data.take(part), rows, axis=1)
            mean = xp.zeros(len(x))
            if data.center:
                first = x[:, 0]
                x = x - first[:, None]  # a constant becomes exactly zero
                mean = x @ shares
                x -= mean[:, None]
                mean += first
            spread = xp.sqrt((x * x) @ shares)
            keys = xp.abs(directions @ x.T) / xp.where(spread > 0, spread, 1.0)
            parts.append(backend.to_host(xp.concatenate([mean[None], spread[None], keys])))
        return np.concatenate(parts, axis=1)


def _power_of_two(greatest: np.ndarray) -> np.ndarray:
    return np.ldexp(0.5, np.frexp(greatest)[1])
