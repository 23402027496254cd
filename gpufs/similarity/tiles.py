"""Blocks of a symmetric Q, and their sums, from the tiles of its upper triangle."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from gpufs.backends.interface import Array, Backend

# Given features (folds, k), it yields (rows, columns, Q there).
UpperTiles: TypeAlias = Callable[[Array], Iterator[tuple[slice, slice, Array]]]


def assemble_block(backend: Backend, tiles: UpperTiles, features: Array, dtype: type) -> Array:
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
