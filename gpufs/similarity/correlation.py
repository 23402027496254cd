"""Q and s as absolute Pearson correlations."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs._utils.errors import Option, OptionError
from gpufs.backends.interface import Array, Backend
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes, Continuous, Target
from gpufs.similarity.copies import (
    N_PROJECTIONS,
    PROJECTION_TOLERANCE,
    find_copies,
    random_directions,
)

_TILE_WIDTH = 1024  # features on each side of a tile of pairs, at most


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
        coded = matrix.coded_columns(least_categories=3)  # two have one correlation, up to sign
        if coded:
            raise OptionError(
                Option("measure", "correlation"),
                f" needs numbers, but {matrix.describe(coded[0])} holds categories. Use ",
                Option("measure", "mutual_info"),
                ", or give each category a column of its own.",
            )
        n_bytes = 8 * matrix.n_features * sum(len(train) for train in trains)
        hold = not matrix.is_sparse and n_bytes <= budget
        self.backend = backend
        self._folds = [_UnitColumns(backend, matrix, train, hold=hold) for train in trains]
        scores = [fold.score(target) for fold in self._folds]
        relevance, varies, copy_of = (np.array(field) for field in zip(*scores, strict=True))
        self.relevance = backend.to_device(relevance)
        self.diagonal = backend.to_device(varies.astype(np.float64))
        self.varies = varies
        self.copy_of = copy_of
        self.alike_to = copy_of  # nothing is binned, so only copies are alike

    def rows(self, features: Array) -> Array:
        xp = self.backend.xp
        result = xp.empty((*features.shape, self.varies.shape[1]))
        for k, fold in enumerate(self._folds):
            chosen = fold.take(self.backend.to_host(features[k])).T
            for columns, block in fold.blocks():
                result[k, :, columns] = xp.abs(chosen @ block)
        return result

    def block(self, features: Array) -> Array:
        n_folds, size = features.shape
        on_host = self.backend.to_host(features)
        result = self.backend.xp.empty((n_folds, size, size))
        for k, fold in enumerate(self._folds):
            for rows, columns, tile in fold.upper_tiles(on_host[k], self.backend.TILE_BYTES):
                result[k, rows, columns] = tile
                if rows != columns:
                    result[k, columns, rows] = tile.T
        return result

    def block_sums(self, groups: Array) -> np.ndarray:
        on_host = self.backend.to_host(groups)
        totals = np.zeros(len(self._folds))
        for k, fold in enumerate(self._folds):
            totals[k] = sum(fold.block_sum(group) for group in on_host[k])
        return totals


class _UnitColumns:
    """One fold's columns. Unless held, they are standardised again whenever they are read."""

    def __init__(self, backend: Backend, matrix: Matrix, train: np.ndarray, hold: bool) -> None:
        self._backend = backend
        self._matrix = matrix
        self._train = train
        self._held: Array | None = None
        if hold:
            held = backend.xp.empty((len(train), matrix.n_features))
            for columns, block in self.blocks():
                held[:, columns] = block
            self._held = held

    def take(self, columns: slice | np.ndarray) -> Array:
        backend = self._backend
        if self._held is None:
            values = self._matrix.read(backend, columns, exact=False)
            return standardize(backend.xp, values[backend.to_device(self._train)])
        if isinstance(columns, slice):
            return self._held[:, columns]
        return self._held[:, backend.to_device(columns)]

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        for columns in self._matrix.blocks(self._backend, 16 * self._matrix.n_samples):
            yield columns, self.take(columns)

    def upper_tiles(
        self, features: np.ndarray, budget: int
    ) -> Iterator[tuple[slice, slice, Array]]:
        """Yield (rows, columns, Q there) for the tiles of Q's upper triangle among `features`.

        The columns on one side of a tile take at most `budget` bytes.
        """
        xp = self._backend.xp
        column_bytes = 8 * self._matrix.n_samples
        parts = list(chunks(len(features), column_bytes, min(budget, _TILE_WIDTH * column_bytes)))
        for k, rows in enumerate(parts):
            left = self.take(features[rows])
            yield rows, rows, xp.abs(left.T @ left)
            for columns in parts[k + 1 :]:
                yield rows, columns, xp.abs(left.T @ self.take(features[columns]))

    def block_sum(self, features: np.ndarray) -> float:
        total = self._backend.xp.zeros(())
        for rows, columns, tile in self.upper_tiles(features, 8 * self._backend.TILE_BYTES):
            total += tile.sum() if rows == columns else 2 * tile.sum()
        return float(total)

    def score(self, target: Target) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each feature's relevance, whether it varies, and what it is a copy of."""
        backend = self._backend
        xp = backend.xp
        y = target.values[self._train]
        if isinstance(target, Classes):
            classes, counts = np.unique(y, return_counts=True)
            outcomes = y[:, None] == classes
            shares = counts / len(y)
        elif isinstance(target, Continuous):
            outcomes = y[:, None]
            shares = np.ones(1)
        else:
            raise TypeError(f"Correlation is not defined for a {target.kind} target.")
        outcomes = standardize(xp, backend.to_device(outcomes.astype(np.float64)))
        directions = backend.to_device(random_directions(len(y)))

        # One pass over X gives both the projections that find copies and the correlations with y.
        probes = xp.concatenate([directions, outcomes], axis=1).T
        products = [backend.to_host(xp.abs(probes @ block)) for _, block in self.blocks()]
        projections, correlations = np.split(np.concatenate(products, axis=1), [N_PROJECTIONS])
        varies = projections.max(axis=0) > 0
        copy_of = find_copies(projections, varies, PROJECTION_TOLERANCE)
        return shares @ correlations, varies, copy_of


def standardize(xp: Any, values: Array) -> Array:
    """Centre columns and scale them to length one. NaN takes the mean; constants become zero."""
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
