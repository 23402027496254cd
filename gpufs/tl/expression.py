"""The matrix that genes are selected from, at the cost of one copy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import Normalizer

from gpufs._utils.arrays import chunks
from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import bad_value
from gpufs.backends.host import is_cupy_sparse, namespace_of, to_host
from gpufs.estimators.counts import CountTransformer
from gpufs.inputs.containers import matrix_of_anndata
from gpufs.inputs.counts import transform_counts
from gpufs.inputs.lazy import LazyMatrix, loaded
from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.tl.genes import Candidates
from gpufs.tl.names import unknown_name

_ENTRIES_AT_ONCE = 1 << 18


def check_source(adata: Any, layer: Any, use_raw: bool) -> None:
    """Raise unless the options name one matrix that `adata` has."""
    if use_raw and layer is not None:
        raise OptionError("Pass ", Option("layer", layer), " or ", Option("use_raw", True), ".")
    if use_raw and adata.raw is None:
        raise OptionError(Option("use_raw", True), " needs adata.raw, which is None.")
    if layer is not None and not isinstance(layer, str):
        raise bad_value("layer", "the name of one of adata.layers", layer)
    if layer is not None and layer not in adata.layers:
        raise unknown_name("layer", layer, "adata.layers", adata.layers)


def find_values(adata: Any, layer: str | None, use_raw: bool) -> Any:
    """Return X, a layer or `.raw` where it is: in its store, in memory or on a device."""
    source = adata.raw if use_raw else adata
    values = source.X if layer is None else source.layers[layer]
    if values is None:
        raise OptionError(
            "adata has no X. Pass ", Option("layer"), f" with one of {list(adata.layers)}."
        )
    return matrix_of_anndata(values)


def normalize(values: Any, steps: Sequence[Any], memory_limit: Any) -> tuple[Any, Sequence[Any]]:
    """Apply the leading steps that need each cell's total over all genes, and return the rest."""
    if steps and isinstance(steps[0], CountTransformer):
        matrix = check_matrix(values, memory_limit=memory_limit)
        clone(steps[0]).fit(matrix)  # which checks its option and the counts
        return normalize(transform_counts(matrix, steps[0].method).values, steps[1:], memory_limit)
    if steps and isinstance(steps[0], Normalizer):
        return normalize(
            clone(steps[0]).fit_transform(to_host(loaded(values))), steps[1:], memory_limit
        )
    return values, steps


def candidate_matrix(values: Any, candidates: Candidates, memory_limit: Any) -> Matrix:
    """Return the candidates' columns as a selector reads them, so that it copies nothing."""
    is_masked = len(candidates.columns) < values.shape[1]
    if is_masked:
        values = _take_columns(values, candidates.columns)
    try:
        matrix = check_matrix(values, memory_limit=memory_limit)
    except ValueError as error:
        if is_masked:
            error.add_note("Columns are counted among the genes that mask_var allows.")
        raise
    return replace(matrix, names=candidates.names)


def _take_columns(values: Any, columns: np.ndarray) -> Any:
    if isinstance(values, LazyMatrix):
        return values[:, columns]
    if is_cupy_sparse(values):
        return values.tocsc()[:, namespace_of(values.data).asarray(columns)]
    if not sparse.issparse(values):
        return values.take(namespace_of(values).asarray(columns), axis=1)
    if values.format == "csc":
        return values[:, columns]
    # Slicing and then converting holds the slice twice, which pays only if it is the lesser half.
    if 2 * _count_entries(values, columns) <= values.nnz:
        return values[:, columns].tocsc()
    return _keep_in_place(values.tocsc(), columns)


def _count_entries(csr: Any, columns: np.ndarray) -> int:
    is_wanted = np.zeros(csr.shape[1], bool)
    is_wanted[columns] = True
    parts = chunks(csr.nnz, 1, _ENTRIES_AT_ONCE)
    return sum(int(np.count_nonzero(is_wanted.take(csr.indices[part]))) for part in parts)


def _keep_in_place(csc: Any, columns: np.ndarray) -> Any:
    """Return some columns in the memory of `csc`, which is spoiled."""
    n_cells, n_genes = csc.shape
    for column in np.setdiff1d(np.arange(n_genes), columns):
        csc.data[csc.indptr[column] : csc.indptr[column + 1]] = 0
    csc.eliminate_zeros()
    starts = csc.indptr[np.append(columns, n_genes)]
    return type(csc)((csc.data, csc.indices, starts), shape=(n_cells, len(columns)))
