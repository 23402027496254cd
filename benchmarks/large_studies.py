"""Synthetic single cells and genotypes, at their real size."""

import numpy as np
from scipy import sparse

_N_TYPES = 10
_MARKERS_OF_TYPE = 20
_ROWS_AT_ONCE = 500


def make_cells(
    n_cells: int, n_genes: int = 20_000, fold: float = 5
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return log counts of which 5% are not zero, as CSR float32, and each cell's type.

    Genes are independent, but a type's cells express its markers `fold` times as often. The weaker
    they are, the more of the other genes QPFS gives weight to, and the longer it takes.
    """
    rng = np.random.default_rng(0)
    y = rng.integers(_N_TYPES, size=n_cells)
    rates = np.full((_N_TYPES, n_genes), 0.05, np.float32)
    markers = np.arange(_N_TYPES * _MARKERS_OF_TYPE)
    rates[markers % _N_TYPES, markers] *= fold
    bands = []
    for types in np.array_split(y, -(-n_cells // _ROWS_AT_ONCE)):
        band = sparse.csr_array(rng.random((len(types), n_genes), np.float32) < rates[types])
        counts = rng.geometric(0.5, band.nnz)
        compressed = np.log1p(counts, dtype=np.float32), band.indices, band.indptr
        bands.append(sparse.csr_array(compressed, band.shape))
    return sparse.vstack(bands, format="csr"), y


def make_genotypes(
    n_people: int = 2000, n_variants: int = 200_000
) -> tuple[np.ndarray, np.ndarray]:
    """Return independent allele counts as int8, and a status that the first twenty bear on."""
    rng = np.random.default_rng(0)
    frequencies = rng.uniform(0.05, 0.5, n_variants).astype(np.float32)
    X = np.empty((n_people, n_variants), np.int8)
    for row in X:
        row[:] = (rng.random((2, n_variants), np.float32) < frequencies).sum(axis=0)
    liability = X[:, :20].sum(axis=1) + rng.normal(size=n_people)
    return X, (liability > np.median(liability)).astype(int)
