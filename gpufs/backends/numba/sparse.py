"""Products with sparse columns. A task is one tile of a fold's features."""

import numpy as np

from gpufs.backends.interface import SparseColumns
from gpufs.backends.numba.runtime import compiled_for_sums, look_up, spread

_TILE = 16  # features whose products are written together, as whole cache lines
_LEAST_FOR_ROWS = 12  # with fewer vectors, a loop over them is too short to vectorise


def sparse_products(
    columns: SparseColumns, features: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    n_folds, _, n_vectors = vectors.shape
    m = features.shape[1]
    products = np.empty((n_folds, n_vectors, m))
    if products.size == 0:
        return products
    n_entries = len(columns.values) * m / columns.n_features
    if n_vectors == 1:
        loop = _with_one
    elif n_vectors < _LEAST_FOR_ROWS:
        loop = _with_few
    else:
        loop = _with_many
    spread(
        loop,
        n_folds * -(-m // _TILE),
        n_entries * (1 + n_vectors / 8) + products.size,
        *(columns.starts, columns.rows, columns.values, columns.n_features),
        *(features, vectors, products),
    )
    return products


@compiled_for_sums
def _with_one(
    first: int,
    last: int,
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    n_features: int,
    features: np.ndarray,
    vectors: np.ndarray,
    products: np.ndarray,
) -> None:
    """Keep two sums, so that an addition need not wait for the one before."""
    m = features.shape[1]
    n_tiles = -(-m // _TILE)
    for task in range(first, last):
        fold, tile = divmod(task, n_tiles)
        vector = vectors[fold]
        for j in range(tile * _TILE, min((tile + 1) * _TILE, m)):
            column = fold * n_features + features[fold, j]
            start, stop = starts[column], starts[column + 1]
            even = odd = 0.0
            for e in range(start, stop - 1, 2):
                even += look_up(values, e) * look_up(vector, look_up(rows, e))
                odd += look_up(values, e + 1) * look_up(vector, look_up(rows, e + 1))
            if (stop - start) % 2:
                even += values[stop - 1] * look_up(vector, rows[stop - 1])
            products[fold, 0, j] = even + odd


@compiled_for_sums
def _with_few(
    first: int,
    last: int,
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    n_features: int,
    features: np.ndarray,
    vectors: np.ndarray,
    products: np.ndarray,
) -> None:
    """Keep four vectors' sums in registers. The last vector stands in for any beyond it."""
    _, n_vectors, m = products.shape
    n_tiles = -(-m // _TILE)
    top = n_vectors - 1
    for task in range(first, last):
        fold, tile = divmod(task, n_tiles)
        samples = vectors[fold]
        for j in range(tile * _TILE, min((tile + 1) * _TILE, m)):
            column = fold * n_features + features[fold, j]
            for a in range(0, n_vectors, 4):
                b, c, d = min(a + 1, top), min(a + 2, top), min(a + 3, top)
                with_a = with_b = with_c = with_d = 0.0
                for e in range(starts[column], starts[column + 1]):
                    value, sample = look_up(values, e), look_up(rows, e) * n_vectors
                    with_a += value * look_up(samples, sample + a)
                    with_b += value * look_up(samples, sample + b)
                    with_c += value * look_up(samples, sample + c)
                    with_d += value * look_up(samples, sample + d)
                products[fold, a, j] = with_a
                products[fold, b, j] = with_b
                products[fold, c, j] = with_c
                products[fold, d, j] = with_d


@compiled_for_sums
def _with_many(
    first: int,
    last: int,
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    n_features: int,
    features: np.ndarray,
    vectors: np.ndarray,
    products: np.ndarray,
) -> None:
    """Add four samples at a time, which reads and writes the sums a quarter as often."""
    _, n_vectors, m = products.shape
    n_tiles = -(-m // _TILE)
    sums = np.empty((_TILE, n_vectors))
    for task in range(first, last):
        fold, tile = divmod(task, n_tiles)
        samples = vectors[fold]
        chosen = features[fold, tile * _TILE : (tile + 1) * _TILE]
        sums.fill(0.0)
        for j in range(len(chosen)):
            column = fold * n_features + chosen[j]
            start, stop = starts[column], starts[column + 1]
            rest = stop - (stop - start) % 4
            for e in range(start, rest, 4):
                a, b, c, d = rows[e], rows[e + 1], rows[e + 2], rows[e + 3]
                p, q, r, s = values[e], values[e + 1], values[e + 2], values[e + 3]
                for k in range(n_vectors):
                    first_two = p * samples[a, k] + q * samples[b, k]
                    sums[j, k] += first_two + (r * samples[c, k] + s * samples[d, k])
            for e in range(rest, stop):
                a, p = rows[e], values[e]
                for k in range(n_vectors):
                    sums[j, k] += p * samples[a, k]
        for k in range(n_vectors):
            out = products[fold, k, tile * _TILE :]
            for j in range(len(chosen)):
                out[j] = sums[j, k]
