"""Moments and products of sparse columns, whose stored values are scaled as they are read."""

import numpy as np
from scipy import sparse

from gpufs._utils.arrays import chunks
from gpufs.backends.columns import SparseFolds, entries_of, scale_values
from gpufs.backends.host import TILE_BYTES

_BYTES_PER_ENTRY = 64  # in temporaries


def parts_of(X: SparseFolds, n_columns: int) -> list[slice]:
    """Cut a number of columns into runs whose temporaries are about a tile."""
    return list(chunks(n_columns, _BYTES_PER_ENTRY * (1 + len(X.rows) // X.n_features), TILE_BYTES))


def sparse_moments(X: SparseFolds, scalings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means, lengths = np.empty((2, len(X.sizes), X.n_features))
    for part in parts_of(X, X.n_features):
        width = part.stop - part.start
        entries, owners = entries_of(np, X.starts, np.arange(part.start, part.stop))
        for fold, size in enumerate(X.sizes):
            x = scale_values(np, X.values[entries], owners, scalings[fold, part])
            repeats = X.repeats[fold, X.rows[entries]]
            mean = means[fold, part] = np.bincount(owners, repeats * x, width) / size
            n_zeros = size - np.bincount(owners, repeats, width)
            squares = np.bincount(owners, repeats * (x - mean[owners]) ** 2, width)
            lengths[fold, part] = np.sqrt(squares + n_zeros * mean**2)
    return means, lengths


def sparse_columns(
    X: SparseFolds,
    scalings: np.ndarray,
    features: np.ndarray,
    means: np.ndarray,
    factors: np.ndarray,
) -> np.ndarray:
    columns = np.repeat((-means * factors)[:, None], X.repeats.shape[1], axis=1)
    for fold, chosen in enumerate(features):
        entries, owners = entries_of(np, X.starts, chosen)
        x = scale_values(np, X.values[entries], owners, scalings[fold, chosen])
        columns[fold, X.rows[entries], owners] = (x - means[fold, owners]) * factors[fold, owners]
    return columns


def sparse_products(
    X: SparseFolds, scalings: np.ndarray, features: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    n_folds, n_samples, n_vectors = vectors.shape
    result = np.empty((n_folds, n_vectors, features.shape[1]))
    for fold in range(n_folds):
        for part in parts_of(X, features.shape[1]):
            chosen = features[fold, part]
            entries, owners = entries_of(np, X.starts, chosen)
            x = scale_values(np, X.values[entries], owners, scalings[fold, chosen])
            starts = np.searchsorted(owners, np.arange(len(chosen) + 1))
            as_rows = sparse.csr_array((x, X.rows[entries], starts), (len(chosen), n_samples))
            result[fold, :, part] = (as_rows @ vectors[fold]).T
    return result
