"""Launching kernels/sparse.cu."""

import cupy

from gpufs.backends.cupy.launch import blocks_for, launch
from gpufs.backends.interface import Array, SparseColumns

_WARP = 32


def sparse_products(columns: SparseColumns, features: Array, vectors: Array) -> Array:
    n_folds, n_samples, n_vectors = vectors.shape
    m = features.shape[1]
    products = cupy.empty((n_folds, n_vectors, m))
    if products.size == 0:
        return products
    strip = min(_WARP, 1 << (n_vectors - 1).bit_length())
    n_strips = -(-n_vectors // strip)
    launch(
        "sparse_products",
        blocks_for(n_folds * n_strips * m * _WARP),
        *(columns.starts, columns.rows, columns.values, features, vectors),
        *(n_folds, columns.n_features, m, n_samples, n_vectors, strip, products),
    )
    return products
