"""The cell type that each gene of a panel marks: the one in which its mean is highest.

Under batches, the means are those of a least-squares fit of an effect for each type plus one for
each batch. So a type is not credited with what its donors express in all their cells.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs.backends.host import to_host
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes

_NO_TYPE = -1
_SAME_MEAN = 1e-9  # relative; the means of a constant differ by rounding
_UNLINKED = 1e-11  # relative; a contrast of types that the batches leave so little of is rounding


def find_markers(
    matrix: Matrix, panel: np.ndarray, types: Classes, batches: pd.Series | None
) -> tuple[list[str], dict[str, list[str]]]:
    """Return the type that each gene marks or "", and the genes of each type that has any."""
    sums, sizes = _tabulate(matrix.narrowed(panel).loaded(), types, batches)
    marked = np.array([_highest_type(*tables) for tables in zip(sums, sizes, strict=True)])
    names = [str(name) for name in types.classes]
    markers = {
        key: matrix.names[panel[marked == code]].tolist()
        for code, key in enumerate(_storable_keys(names))
        if code in marked  # scanpy would draw an empty list's label over its neighbour's
    }
    return ["" if code == _NO_TYPE else names[code] for code in marked], markers


def _tabulate(
    genes: Matrix, types: Classes, batches: pd.Series | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum and the number of the values that are present: (genes, types, batches)."""
    n_cells, n_genes = genes.shape
    batch_codes = np.zeros(n_cells, np.intp) if batches is None else pd.factorize(batches)[0]
    shape = len(types.classes), batch_codes.max() + 1
    pairs = np.ravel_multi_index((types.values, batch_codes), shape)
    membership = sparse.csr_array(
        (np.ones(n_cells), (pairs, np.arange(n_cells))), (np.prod(shape), n_cells)
    )

    def add_up(of_cells: Any) -> np.ndarray:
        totals = membership @ of_cells
        return totals.toarray() if sparse.issparse(totals) else totals

    values = to_host(genes.values).astype(np.float64)
    sums = add_up(Matrix(values).filled(np.zeros(n_genes)).values)
    sizes = membership.sum(axis=1)[:, None] - add_up(values != values)
    return sums.T.reshape(n_genes, *shape), sizes.T.reshape(n_genes, *shape)


def _highest_type(sums: np.ndarray, sizes: np.ndarray) -> int:
    """Return the type that a gene marks, given its tables (types, batches)."""
    seen = np.flatnonzero(sizes.any(axis=1))
    if len(seen) < 2:
        return _NO_TYPE
    has_cells = sizes.any(axis=0)
    means = _type_means(sums[seen][:, has_cells], sizes[seen][:, has_cells])
    if np.ptp(means) <= _SAME_MEAN * np.abs(means).max():
        return _NO_TYPE
    return int(seen[means.argmax()])


def _type_means(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return each type's mean without the batches' effects. No row or column may be empty.

    These are the normal equations with the batches eliminated. Their solution nearest to the plain
    means is taken, so those still decide between types that no batches link.
    """
    means = sums.sum(axis=1) / sizes.sum(axis=1)
    if sizes.shape[1] == 1:
        return means
    shares = sizes / sizes.sum(axis=0)  # of each batch
    system = np.diag(sizes.sum(axis=1)) - shares @ sizes.T
    excess = sums.sum(axis=0) - means @ sizes  # of each batch, over what its types would give
    return means - np.linalg.lstsq(system, shares @ excess, rcond=_UNLINKED)[0]


def _storable_keys(names: list[str]) -> list[str]:
    """Return distinct keys that neither HDF5 nor Zarr reads as paths. Other names are kept."""
    keys: list[str] = []
    for name in names:
        stem = f"({name})" if name in (".", "..") else re.sub(r"[/\\]", "|", name)
        key = stem
        number = 1
        while key in keys or (key != name and key in names):
            number += 1
            key = f"{stem} ({number})"
        keys.append(key)
    return keys
