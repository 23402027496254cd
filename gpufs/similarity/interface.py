"""The one way in which solvers reach Q: by its rows and blocks, for a batch of folds."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeAlias

import numpy as np

from gpufs.backends.interface import Array, Backend

# Given features (folds, k), it yields (rows, columns, Q there).
UpperTiles: TypeAlias = Callable[[Array], Iterator[tuple[slice, slice, Array]]]


class Operator(Protocol):
    """What a solver needs of Q and s.

    Features are *alike* if they have the same row of Q and the same relevance. Those that also
    carry the same information are *copies*. Each array below is (folds, features).
    """

    backend: Backend
    relevance: Array  # s, in float64
    varies: np.ndarray  # a constant has a zero row and zero relevance
    alike_to: np.ndarray  # the lowest index of an alike feature, or −1 for that feature itself
    copy_of: np.ndarray  # likewise, among copies

    def rows(self, features: Array) -> Array:
        """Return Q[f, features[f], :] as (folds, k, features), float32 or float64."""

    def block(self, features: Array) -> Array:
        """Return Q among features[f] as float64 (folds, k, k), with the values of `rows`.

        The result is a new C-contiguous array, and temporaries beside it are a few tiles at most.
        """


class Similarity(Operator, Protocol):
    """An Operator whose Q is exact, so that θ and approximations of Q can be found from it."""

    diagonal: Array  # (folds, features) float64
    n_rows: np.ndarray  # (folds,): the samples that a pair costs; 1 if Q was given

    def block_sums(self, groups: Array) -> np.ndarray:
        """Sum Q within each of groups[f], and over those groups. groups is (folds, groups, k)."""


def takes_part(operator: Operator) -> np.ndarray:
    """Mark the variables of the quadratic program: the first of each group of alike features."""
    return operator.varies & (operator.alike_to < 0)


def is_candidate(operator: Operator) -> np.ndarray:
    """Mark the features that are ranked on their merits: all but constants and copies."""
    return operator.varies & (operator.copy_of < 0)


def assemble_block(backend: Backend, tiles: UpperTiles, features: Array, dtype: type) -> Array:
    """Return the symmetric Q among features[f] from its upper tiles: (folds, k, k)."""
    n_folds, size = features.shape
    result = backend.xp.empty((n_folds, size, size), dtype)
    for rows, columns, tile in tiles(features):
        result[:, rows, columns] = tile
        if rows != columns:
            result[:, columns, rows] = tile.mT
    return result


def sum_blocks(backend: Backend, tiles: UpperTiles, groups: Array) -> np.ndarray:
    """Sum the blocks of groups (folds, groups, k) in each fold."""
    totals = backend.xp.zeros(len(groups))
    for group in range(groups.shape[1]):
        for rows, columns, tile in tiles(groups[:, group]):
            totals += tile.sum(axis=(1, 2)) * (1 if rows == columns else 2)
    return backend.to_host(totals)


def all_features(backend: Backend, n_folds: int, n_features: int) -> Array:
    """Return the index of every feature in every fold, on the device: (folds, features)."""
    return backend.to_device(np.tile(np.arange(n_features), (n_folds, 1)))
