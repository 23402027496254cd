"""Keeping clipping from making a signal where confounders leave none.

A clipped column is no longer a line through the column itself. So a confounder's own column in X
has a residual, the part that was clipped off, and scaling would make that as long as any feature.
"""

from collections.abc import Sequence

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.interface import Array, Backend
from gpufs.inputs.matrix import Matrix
from gpufs.similarity.columns import as_vectors, unit_columns
from gpufs.similarity.correlation import standardize

_MOST_GROWTH = 2.0  # of a residual's squared length; beyond it, clipping made most of the residual
_TEMPORARIES = 4  # of a block of columns


def clipped(columns: np.ndarray, clip: float) -> np.ndarray:
    """Return columns (rows, k) centred, and clipped to `clip` standard deviations."""
    bound = clip / np.sqrt(len(columns))
    return np.clip(standardize(columns), -bound, bound)


def find_residuals_of_clipping(
    backend: Backend, matrix: Matrix, trains: Sequence[np.ndarray], basis: Array, clip: float
) -> np.ndarray:
    """Mark the features whose residual on `basis` is mostly made by clipping: (folds, features)."""
    xp = backend.xp
    columns = unit_columns(backend, matrix, trains, budget=0, clip=None)
    explained = columns.products(basis)
    left = backend.to_host(1 - (explained * explained).sum(axis=1))
    # Clipping leaves a unit column no longer than 1, so only a short residual can grow so much.
    suspects = np.flatnonzero((_MOST_GROWTH * left < 1).any(axis=0))

    places = suspects
    if matrix.is_lazy and len(suspects):  # so that they take one pass
        columns = unit_columns(backend, matrix.narrowed(suspects).loaded(), trains, 0, clip=None)
        places = np.arange(len(suspects))

    in_fold = as_vectors(backend, [np.ones((len(train), 1)) for train in trains])
    n_rows = in_fold.sum(axis=1, keepdims=True)
    bound = clip / xp.sqrt(n_rows)
    is_made = np.zeros(left.shape, bool)
    for part in chunks(len(suspects), 8 * _TEMPORARIES * in_fold.size, backend.TILE_BYTES):
        features = suspects[part]
        block = columns.take(backend.to_device(np.tile(places[part], (len(trains), 1))))
        block = xp.minimum(xp.maximum(block, -bound), bound)
        block -= in_fold * (block.sum(axis=1, keepdims=True) / n_rows)
        block -= basis @ (basis.mT @ block)
        left_if_clipped = backend.to_host((block * block).sum(axis=1))
        is_made[:, features] = left_if_clipped > _MOST_GROWTH * left[:, features]
    return is_made
