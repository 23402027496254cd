"""Q and s as absolute Pearson correlations, and what all measures of correlation share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs._utils.errors import Option, OptionError
from gpufs.backends.interface import Array, Backend
from gpufs.inputs.covariates import indicators
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Quantitative, Target
from gpufs.similarity.columns import as_vectors, survey_columns, unit_columns
from gpufs.similarity.interface import assemble_block, sum_blocks

_TILE_WIDTH = 1024  # features on each side of a tile of pairs, at most


class TiledSimilarity(ABC):
    """A Similarity that makes its rows and blocks from `_entries`, a tile at a time."""

    def __init__(self, backend: Backend, trains: Sequence[np.ndarray]) -> None:
        self.backend = backend
        self.n_rows = np.array([len(train) for train in trains])

    @abstractmethod
    def _entries(self, rows: Array, columns: Array | None) -> Array:
        """Return Q between rows[f] and columns[f], or all features: (folds, rows, columns)."""

    def rows(self, features: Array) -> Array:
        return self._entries(features, None)

    def block(self, features: Array) -> Array:
        return assemble_block(self.backend, self._upper_tiles, features, np.float64)

    def block_sums(self, groups: Array) -> np.ndarray:
        return sum_blocks(self.backend, self._upper_tiles, groups)

    def _upper_tiles(self, features: Array) -> Iterator[tuple[slice, slice, Array]]:
        """Yield (rows, columns, Q there) for the tiles of Q's upper triangle among `features`."""
        n_folds, size = features.shape
        n_numbers = self.backend.TILE_BYTES // (8 * n_folds)
        width = min(_TILE_WIDTH, int(n_numbers**0.5), max(n_numbers // int(self.n_rows.max()), 64))
        parts = list(chunks(size, 1, width))
        for k, rows in enumerate(parts):
            for columns in parts[k:]:
                yield rows, columns, self._entries(features[:, rows], features[:, columns])


class Correlation(TiledSimilarity):
    """A Similarity computed on demand from centred columns of length one."""

    def __init__(
        self,
        backend: Backend,
        matrix: Matrix,
        targets: Sequence[Target],
        trains: Sequence[np.ndarray],
        budget: int,
    ) -> None:
        super().__init__(backend, trains)
        refuse_categories("correlation", matrix)
        self._columns = unit_columns(backend, matrix, trains, budget, clip=None)
        outcomes = as_vectors(backend, [_weighted_outcomes(target) for target in targets])
        products, self.varies, self.copy_of = survey_columns(
            backend, self._columns, trains, outcomes
        )
        self.relevance = backend.xp.abs(products).sum(axis=1)
        self.alike_to = self.copy_of  # nothing is binned, so only copies are alike
        self.diagonal = backend.to_device(self.varies.astype(np.float64))

    def _entries(self, rows: Array, columns: Array | None) -> Array:
        products = self._columns.products(self._columns.take(rows), columns)
        return self.backend.xp.abs(products, out=products)


def _weighted_outcomes(target: Target) -> np.ndarray:
    """Return y as unit columns. Each class has one, which is then scaled by its share."""
    if isinstance(target, Quantitative):
        return standardize(target.measurement[:, None])
    is_member = indicators(target.values)
    return standardize(is_member) * is_member.mean(axis=0)


def refuse_categories(measure: str, matrix: Matrix, excused: Collection[int] = ()) -> None:
    """Raise if a column that is not `excused` holds categories, which have no correlation."""
    for column in matrix.coded_columns(least_categories=3):  # two have one correlation, up to sign
        if column not in excused:
            raise OptionError(
                Option("measure", measure),
                f" needs numbers, but {matrix.describe(column)} holds categories. Use ",
                Option("measure", "mutual_info"),
                ", or give each category a column of its own.",
            )


def standardize(values: np.ndarray) -> np.ndarray:
    """Centre columns and scale them to length one. NaN takes the mean; constants become zero."""
    missing = np.isnan(values)
    # Mapping to [0, 1] first avoids overflow, and makes a constant exactly zero.
    low = np.where(missing, np.inf, values).min(axis=0)
    position = np.where(missing, 0.0, values / 2 - low / 2)
    extent = position.max(axis=0)
    position /= np.where(extent > 0, extent, 1.0)
    position -= position.sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
    position *= ~missing
    length = np.sqrt((position * position).sum(axis=0))
    position /= np.where(length > 0, length, 1.0)
    return position
