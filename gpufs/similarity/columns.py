"""The columns of X in each fold, centred and scaled to length one, so that products correlate.

NaN takes the mean, and a constant becomes zero. With `clip`, values are first clipped to that many
standard deviations from the mean. A *vector* has an entry for each of a fold's training rows, and
zeros where a shorter fold is padded. A row that a fold repeats has equal entries.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from gpufs._utils.arrays import chunks, side_by_side, take_columns
from gpufs.backends import host
from gpufs.backends.columns import DENSE_TYPES, SCALING_LENGTH
from gpufs.backends.generic import products_by_tiles
from gpufs.backends.interface import Array, Backend, FoldRows
from gpufs.inputs.matrix import Matrix
from gpufs.resampling.folds import fold_rows
from gpufs.similarity.copies import PROJECTION_TOLERANCE, find_copies, random_directions
from gpufs.similarity.interface import all_features
from gpufs.similarity.sparse import SparseUnitColumns, bytes_of_rows
from gpufs.similarity.streamed_columns import StreamedUnitColumns

_BYTES_PER_SCALING = 160  # of a sparse column, with what it is made from
_VECTORS_AT_ONCE = 64
_TYPICAL_ROWS_OF_Q = 512  # with the copies that a pass makes


class UnitColumns(Protocol):
    """The standardised columns of X in a batch of folds, however X is stored."""

    def take(self, features: Array) -> Array:
        """Return the columns features[f] of each fold f, as new vectors: (folds, samples, k)."""

    def products(self, vectors: Array, features: Array | None = None) -> Array:
        """Multiply centred `vectors` (folds, samples, k) with all columns, or with features[f].

        Returns (folds, k, columns).
        """


class _Source(NamedTuple):
    """Columns of X, as `dense_columns` takes them."""

    values: Array
    folds: FoldRows
    scalings: Array
    features: Array  # places among the columns of `values`


def unit_columns(
    backend: Backend,
    matrix: Matrix,
    trains: Sequence[np.ndarray],
    budget: int,
    clip: float | None,
    may_hold: bool = True,
) -> UnitColumns:
    """Standardise the columns in each fold. If `may_hold`, dense ones are held within `budget`."""
    if matrix.is_lazy:
        return StreamedUnitColumns(backend, matrix.values, trains, budget, clip)
    if matrix.is_sparse:
        return SparseUnitColumns(backend, matrix, trains, clip)
    folds = fold_rows(backend, trains)
    columns = DenseUnitColumns(backend, matrix, folds, budget, clip)
    if may_hold and 8 * folds.rows.size * matrix.n_features <= _budget_for_widening(matrix, budget):
        return HeldUnitColumns(backend, columns.take_all())
    return columns


def bytes_per_feature(matrix: Matrix, may_hold: bool) -> int:
    """Return the mean size of one standardised column in one fold."""
    if matrix.is_stored_by_rows:  # it holds some rows of Q, but no vectors
        return _BYTES_PER_SCALING + 8 * _TYPICAL_ROWS_OF_Q + bytes_of_rows(matrix)
    if matrix.is_sparse or matrix.is_lazy:
        return _BYTES_PER_SCALING + _VECTORS_AT_ONCE * bytes_of_rows(matrix)
    return 8 * (matrix.n_samples if may_hold else SCALING_LENGTH + 1)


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
    return np.abs(backend.to_host(columns.products(_random_vectors(backend, trains))))


def survey_columns(
    backend: Backend, columns: UnitColumns, trains: Sequence[np.ndarray], vectors: Array
) -> tuple[Array, np.ndarray, np.ndarray]:
    """Multiply centred `vectors` with all the columns, and find constants and copies in that pass.

    Returns the products, and then whether each feature varies and what it is a copy of, which are
    both (folds, features).
    """
    n_vectors = vectors.shape[2]
    products = columns.products(
        side_by_side(backend.xp, [vectors, _random_vectors(backend, trains)])
    )
    projections = np.abs(backend.to_host(products[:, n_vectors:]))
    varies = projections.max(axis=1) > 0
    copy_of = [
        find_copies(keys, its_features, PROJECTION_TOLERANCE)
        for keys, its_features in zip(projections, varies, strict=True)
    ]
    return products[:, :n_vectors], varies, np.array(copy_of)


def _random_vectors(backend: Backend, trains: Sequence[np.ndarray]) -> Array:
    of_rows = random_directions(1 + max(int(train.max()) for train in trains))
    return as_vectors(backend, [of_rows[train] - of_rows[train].mean(axis=0) for train in trains])


class DenseUnitColumns:
    """Columns that are scaled whenever they are read.

    The back end reads X where it is, if it can, and otherwise a copy that all the folds share. If
    that would exceed `budget`, blocks of X are converted for each use.
    """

    def __init__(
        self, backend: Backend, matrix: Matrix, folds: FoldRows, budget: int, clip: float | None
    ) -> None:
        self._backend = backend
        self._matrix = matrix
        self._folds = folds
        self._values = _readable_values(backend, matrix, budget)
        n_deviations = np.inf if clip is None else clip
        scalings = [
            backend.dense_scalings(values, folds, n_deviations) for _, values in self._blocks()
        ]
        self._scalings = side_by_side(backend.xp, scalings)

    def take(self, features: Array) -> Array:
        return self._backend.dense_columns(*self._read(features))

    def products(self, vectors: Array, features: Array | None = None) -> Array:
        backend = self._backend
        vectors = backend.xp.ascontiguousarray(vectors)
        if features is None:
            sources = (source for _, source in self._read_all())
        elif self._values is None:
            n_bytes = 8 * len(features) * self._matrix.n_samples
            runs = chunks(features.shape[1], n_bytes, backend.TILE_BYTES)
            sources = (self._read(features[:, run]) for run in runs)
        else:
            return backend.dense_products(*self._read(features), vectors)
        return side_by_side(
            backend.xp, [backend.dense_products(*each, vectors) for each in sources]
        )

    def take_all(self) -> Array:
        """Return every column: (folds, samples, features)."""
        backend = self._backend
        if self._values is not None:
            ((_, source),) = self._read_all()
            return backend.dense_columns(*source)
        scaled = backend.xp.empty((*self._folds.rows.shape, self._matrix.n_features))
        for columns, source in self._read_all():
            scaled[:, :, columns] = backend.dense_columns(*source)
        return scaled

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        """Yield runs of columns, with their values as the back end reads them."""
        if self._values is not None:
            yield slice(None), self._values
            return
        for columns in self._matrix.blocks(self._backend, 8 * self._matrix.n_samples):
            yield columns, self._convert(columns)

    def _read_all(self) -> Iterator[tuple[slice, _Source]]:
        backend = self._backend
        for columns, values in self._blocks():
            scalings = backend.xp.ascontiguousarray(self._scalings[:, :, columns])
            features = all_features(backend, len(scalings), values.shape[1])
            yield columns, _Source(values, self._folds, scalings, features)

    def _read(self, features: Array) -> _Source:
        backend = self._backend
        if self._values is not None:
            features = backend.xp.ascontiguousarray(features, np.int64)
            return _Source(self._values, self._folds, self._scalings, features)
        distinct, places = np.unique(backend.to_host(features), return_inverse=True)
        scalings = self._scalings.take(backend.to_device(distinct), axis=2)
        places = backend.to_device(places.reshape(features.shape))
        return _Source(self._convert(distinct), self._folds, scalings, places)

    def _convert(self, columns: slice | np.ndarray) -> Array:
        return self._matrix.read(self._backend, columns, exact=False, keep_bytes=True)


class HeldUnitColumns:
    """Columns that are scaled once, and kept as float64 (folds, samples, features)."""

    def __init__(self, backend: Backend, scaled: Array) -> None:
        self._backend = backend
        self._scaled = scaled

    def take(self, features: Array) -> Array:
        return take_columns(self._backend.xp, self._scaled, features)

    def products(self, vectors: Array, features: Array | None = None) -> Array:
        xp = self._backend.xp
        if features is None:
            return xp.ascontiguousarray(vectors.mT) @ self._scaled
        return products_by_tiles(xp, self.take, features, vectors, self._backend.TILE_BYTES)


def _readable_values(backend: Backend, matrix: Matrix, budget: int) -> Array | None:
    """Return all of X as the back end reads it, or None if that takes a copy beyond `budget`."""
    values = matrix.values
    if values.dtype == bool:
        values = values.view(np.uint8)
    if values.dtype not in DENSE_TYPES:
        if 8 * values.size > _budget_for_widening(matrix, budget):
            return None
        return matrix.read(backend, slice(None), exact=False)
    is_ready = isinstance(values, backend.xp.ndarray) and values.flags.c_contiguous
    return backend.to_device(values) if is_ready or values.nbytes <= budget else None


def _budget_for_widening(matrix: Matrix, budget: int) -> int:
    """Return the room for float64 copies of X. A large, narrow X is never widened whole."""
    return budget if matrix.values.dtype.itemsize == 8 else min(budget, host.BATCH_BYTES)
