"""Products with sparse columns."""

import numpy as np
from scipy import sparse

from gpufs.backends.interface import SparseColumns


def sparse_products(
    columns: SparseColumns, features: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    n_folds, n_samples, n_vectors = vectors.shape
    shape = n_folds * columns.n_features, n_samples
    as_rows = sparse.csr_array((columns.values, columns.rows, columns.starts), shape)
    result = np.empty((n_folds, n_vectors, features.shape[1]))
    for fold in range(n_folds):
        result[fold] = (as_rows[fold * columns.n_features + features[fold]] @ vectors[fold]).T
    return result
