"""The columns of X in each fold, centred and scaled to length one, so that products correlate.

NaN takes the mean, and a constant becomes zero. With `clip`, values are first clipped to that many
standard deviations from the mean. A *vector* has an entry for each of a fold's training rows, and
zeros where a shorter fold is padded. A row that a fold repeats has equal entries.
"""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from gpufs._utils.arrays import chunks, take_columns
from gpufs.backends import host
from gpufs.backends.interface import Array, Backend, FoldRows
from gpufs.inputs.matrix import Matrix
from gpufs.resampling.folds import fold_rows
from gpufs.similarity.copies import PROJECTION_TOLERANCE, find_copies, random_directions
from gpufs.similarity.sparse_columns import SparseUnitColumns
from gpufs.similarity.sparse_folds import bytes_of_rows

_BYTES_PER_SCALING = 160  # of a sparse column, with what it is made from
_VECTORS_AT_ONCE = 64


class UnitColumns(Protocol):
    def take(self, features: Array) -> Array:
        """Return the columns features[f] of each fold f, as new vectors: (folds, samples, k)."""

    def products(self, vectors: Array, features: Array | None = None) -> Array:
        """Multiply centred `vectors` (folds, samples, k) with all columns, or with features[f].

        Returns (folds, k, columns).
        """


def unit_columns(
    backend: Backend, matrix: Matrix, trains: Sequence[np.ndarray], budget: int, clip: float | None
) -> UnitColumns:
    """Standardise the columns in each fold. Dense ones may be held within `budget`."""
    if matrix.is_sparse:
        return SparseUnitColumns(backend, matrix, trains, clip)
    return DenseUnitColumns(backend, matrix, fold_rows(backend, trains), budget, clip)


def bytes_per_feature(matrix: Matrix) -> int:
    """Return the mean size of one standardised column in one fold."""
    if matrix.is_sparse:
        return _BYTES_PER_SCALING + _VECTORS_AT_ONCE * bytes_of_rows(matrix)
    return 8 * matrix.n_samples


def as_vectors(backend: Backend, by_fold: Sequence[np.ndarray]) -> Array:
    """Pad each fold's (rows, k) with zeros to one shape, and put them on the device."""
    shape = np.max([each.shape for each in by_fold], axis=0)
    padded = np.zeros((len(by_fold), *shape))
    for fold, each in enumerate(by_fold):
        padded[fold, : each.shape[0], : each.shape[1]] = each
    return backend.to_device(padded)


def projections_of(
    backend: Backend, columns: UnitColumns, trains: Sequence[np.ndarray]
) -> np.ndarray:
    """Return the keys that columns of correlation ±1 share: (folds, directions, features)."""
    of_rows = random_directions(1 + max(int(train.max()) for train in trains))
    centred = as_vectors(
        backend, [of_rows[train] - of_rows[train].mean(axis=0) for train in trains]
    )
    return np.abs(backend.to_host(columns.products(centred)))


def find_constants_and_copies(
    backend: Backend, columns: UnitColumns, trains: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each feature varies, and what it is a copy of: both (folds, features)."""
    projections = projections_of(backend, columns, trains)
    varies = projections.max(axis=1) > 0
    copy_of = [
        find_copies(keys, its_features, PROJECTION_TOLERANCE)
        for keys, its_features in zip(projections, varies, strict=True)
    ]
    return varies, np.array(copy_of)


class DenseUnitColumns:
    """Unless they are held, the columns are scaled again whenever they are read."""

    def __init__(
        self, backend: Backend, matrix: Matrix, folds: FoldRows, budget: int, clip: float | None
    ) -> None:
        xp = backend.xp
        self._backend = backend
        self._matrix = matrix
        self._folds = folds
        self._clip = clip
        self._n_rows = folds.sizes.astype(np.float64)[:, None, None]
        self._in_fold = (xp.arange(folds.rows.shape[1])[:, None] < self._n_rows).astype(np.float64)
        self._is_padded = len({len(rows) for rows in folds.on_host}) > 1
        self._steps = xp.empty((6, len(folds.sizes), 1, matrix.n_features))
        if matrix.values.dtype.itemsize < 8:  # a large, narrow X is never widened whole
            budget = min(budget, host.BATCH_BYTES)
        self._held: Array | None = None
        if 8 * folds.rows.size * matrix.n_features <= budget:
            self._held = xp.empty((*folds.rows.shape, matrix.n_features))
        for columns in self._blocks():
            block = self._fit(columns)
            if self._held is not None:
                self._held[:, :, columns] = block

    def take(self, features: Array) -> Array:
        backend = self._backend
        if self._held is not None:
            return take_columns(backend.xp, self._held, features)
        distinct, places = np.unique(backend.to_host(features), return_inverse=True)
        places = backend.to_device(places.reshape(features.shape))
        return take_columns(backend.xp, self._standardize(distinct), places)

    def products(self, vectors: Array, features: Array | None = None) -> Array:
        xp = self._backend.xp
        by_rows = xp.ascontiguousarray(vectors.mT)
        if features is None and self._held is not None:
            return by_rows @ self._held
        if features is None:
            parts = [by_rows @ self._standardize(columns) for columns in self._blocks()]
        else:
            runs = chunks(features.shape[1], 8 * self._folds.rows.size, self._backend.TILE_BYTES)
            parts = [by_rows @ self.take(features[:, run]) for run in runs]
        return parts[0] if len(parts) == 1 else xp.concatenate(parts, axis=2)

    def _blocks(self) -> Iterator[slice]:
        # A block is passed over many times, so it is kept well within a tile.
        return self._matrix.blocks(self._backend, 64 * self._folds.rows.size)

    def _fit(self, columns: slice) -> Array:
        """Find the `_steps` that standardise some columns, and return them standardised."""
        xp = self._backend.xp
        values = self._matrix.read(self._backend, columns, exact=False)
        summary = self._backend.summarize(values, self._folds, 1)
        varies = summary.deviation[:, None] > 0
        half_low, half_range, mean, bound, clipped_mean, factor = self._steps[..., columns]
        half_low[...] = xp.where(varies, summary.distinct / 2, 0.0)
        half_range[...] = xp.where(varies, summary.greatest[:, None] / 2 - half_low, np.inf)
        mean[...] = xp.where(varies, summary.mean[:, None], 0.0)

        block = self._centred(values, half_low, half_range, mean)
        if self._clip is not None:
            bound[...] = self._clip * self._lengths(block) / xp.sqrt(self._n_rows)
            xp.minimum(block, bound, out=block)
            xp.maximum(block, -bound, out=block)
            clipped_mean[...] = (self._in_fold.mT @ block) / self._n_rows
            block -= clipped_mean
            self._clear_padding(block)
        factor[...] = 1 / xp.where(varies, self._lengths(block), 1.0)
        block *= factor
        return block

    def _standardize(self, columns: slice | np.ndarray) -> Array:
        """Take the steps of `_fit` again."""
        xp = self._backend.xp
        places = columns if isinstance(columns, slice) else self._backend.to_device(columns)
        half_low, half_range, mean, bound, clipped_mean, factor = self._steps[..., places]
        values = self._matrix.read(self._backend, columns, exact=False)
        block = self._centred(values, half_low, half_range, mean)
        if self._clip is not None:
            xp.minimum(block, bound, out=block)
            xp.maximum(block, -bound, out=block)
            block -= clipped_mean
            self._clear_padding(block)
        block *= factor
        return block

    def _centred(self, values: Array, half_low: Array, half_range: Array, mean: Array) -> Array:
        """Mapping to [0, 1] first avoids overflow, and makes a constant exactly zero."""
        xp = self._backend.xp
        block = values.take(self._folds.rows, axis=0)
        block *= 0.5
        block -= half_low
        block /= half_range
        block -= mean
        if self._matrix.has_nan:
            xp.copyto(block, 0.0, where=xp.isnan(block))
        self._clear_padding(block)
        return block

    def _clear_padding(self, block: Array) -> None:
        if self._is_padded:
            self._backend.xp.copyto(block, 0.0, where=self._in_fold == 0)

    def _lengths(self, block: Array) -> Array:
        xp = self._backend.xp
        return xp.sqrt(xp.einsum("fij,fij->fj", block, block))[:, None]
