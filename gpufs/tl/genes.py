"""The genes of an AnnData that may be selected, and their matrix, at the cost of one copy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import Normalizer

from gpufs._utils.arrays import chunks
from gpufs._utils.errors import Option, OptionError
from gpufs._utils.names import listing
from gpufs._utils.options import bad_value
from gpufs._utils.warnings import warn
from gpufs.backends.host import is_cupy_sparse, namespace_of, to_host
from gpufs.estimators.counts import CountTransformer
from gpufs.inputs.containers import annotations_in_memory, matrix_of_anndata
from gpufs.inputs.counts import transform_counts
from gpufs.inputs.kept import check_keep
from gpufs.inputs.lazy import LazyMatrix, loaded
from gpufs.inputs.matrix import Matrix, check_matrix

NOT_IN_VAR = -1

_ENTRIES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class CandidateGenes:
    """The genes that the mask allows. Each array has an entry for each of them."""

    columns: np.ndarray  # in the matrix, ascending
    names: pd.Index
    var_rows: np.ndarray  # in `adata.var`, or NOT_IN_VAR for a gene that only `.raw` has
    is_repeated: np.ndarray  # whether another column of the matrix has the same name


def find_candidates(adata: Any, use_raw: bool, mask_var: Any) -> CandidateGenes:
    names = adata.raw.var_names if use_raw else adata.var_names
    var_rows = _match_to_var(names, adata.var_names)
    is_allowed = np.ones(len(names), bool)
    is_asked_for = np.ones(adata.n_vars, bool)
    if mask_var is not None:
        mask, is_of_var = _read_mask(adata, use_raw, mask_var)
        if is_of_var:
            is_asked_for = mask
            is_allowed = np.append(mask, False)[var_rows]
        else:
            is_allowed = mask

    is_lost = is_asked_for & ~np.isin(np.arange(adata.n_vars), var_rows)
    if is_lost.any():
        warn(
            f"{is_lost.sum():,} genes of adata.var cannot be matched by name to one gene of "
            f"adata.raw, first {adata.var_names[is_lost.argmax()]!r}. They get no rank."
        )
    columns = np.flatnonzero(is_allowed)
    if len(columns) == 0 and mask_var is not None:
        raise OptionError(Option("mask_var"), " leaves no gene to select.")
    return CandidateGenes(
        columns=columns,
        names=names[columns].astype(str),
        var_rows=var_rows[columns],
        is_repeated=names.duplicated(keep=False)[columns],
    )


def keeping_among(selector: Any, candidates: CandidateGenes, all_names: pd.Index) -> Any:
    """Return the selector with its `keep`, given among all genes, restated among the candidates."""
    everything = Matrix(np.empty((0, len(all_names))), all_names.astype(str))
    changes = {}
    for option, keep in selector.get_params().items():
        if option.rpartition("__")[2] != "keep" or keep is None:
            continue
        columns = pd.Index(check_keep(keep, everything))
        places = pd.Index(candidates.columns).get_indexer(columns)
        if (places < 0).any():
            raise OptionError(
                Option("keep"),
                f" has {listing(all_names[columns[places < 0]].tolist())}, which ",
                Option("mask_var"),
                " leaves out.",
            )
        # A name stays right when a step before the selector drops genes.
        changes[option] = [k if candidates.is_repeated[k] else candidates.names[k] for k in places]
    return clone(selector).set_params(**changes) if changes else selector


def _match_to_var(names: pd.Index, var_names: pd.Index) -> np.ndarray:
    """Return each name's row of `var`. Repeated names match only if the two lists are equal."""
    if names.equals(var_names):
        return np.arange(len(names))
    rows = np.flatnonzero(~var_names.duplicated(keep=False))
    found = np.append(rows, NOT_IN_VAR)[var_names[rows].get_indexer(names)]
    found[names.duplicated(keep=False)] = NOT_IN_VAR
    return found


def _read_mask(adata: Any, use_raw: bool, mask_var: Any) -> tuple[np.ndarray, bool]:
    """Return the mask, and whether it is of the genes of `var` rather than those of `.raw`."""
    tables = {"adata.var": annotations_in_memory(adata.var)}
    if use_raw:
        tables["adata.raw.var"] = annotations_in_memory(adata.raw.var)
    if isinstance(mask_var, str):
        for place, table in tables.items():
            if mask_var in table.columns:
                return _as_booleans(table[mask_var]), place == "adata.var"
        known = [column for table in tables.values() for column in table.columns]
        raise unknown_name("mask_var", mask_var, " or ".join(tables), known)

    mask = _as_booleans(mask_var)
    fitting = [place for place, table in tables.items() if len(table) == len(mask)]
    if not fitting:
        sizes = " and ".join(f"{place} has {len(table):,}" for place, table in tables.items())
        raise OptionError(Option("mask_var"), f" has {len(mask):,} entries, but {sizes} genes.")
    if isinstance(mask_var, pd.Series) and mask_var.index.dtype.kind not in "iu":
        fitting = [place for place in fitting if mask_var.index.equals(tables[place].index)]
        if not fitting:
            raise OptionError(
                Option("mask_var"),
                f" is indexed by other genes than {' or '.join(tables)}, or in another order. "
                "Reindex it.",
            )
    if len(fitting) > 1 and not adata.var_names.equals(adata.raw.var_names):
        raise OptionError(
            Option("mask_var"),
            " fits both adata.var and adata.raw.var, whose genes differ. Give the name of a "
            "column, or a Series that is indexed by the genes.",
        )
    return mask, fitting[0] == "adata.var"


def _as_booleans(mask_var: Any) -> np.ndarray:
    mask = np.asarray(mask_var)
    if mask.dtype == object and pd.api.types.infer_dtype(mask.ravel(), skipna=False) == "boolean":
        mask = mask.astype(bool)
    if mask.dtype != bool or mask.ndim != 1:
        raise OptionError(
            Option("mask_var"),
            f" must give True or False for each gene, with none missing; got dtype {mask.dtype} "
            f"and shape {mask.shape}. For a list of genes, pass adata.var_names.isin(genes).",
        )
    return mask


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
    """Return X, a layer or `.raw`, without moving it from its store or its device."""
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


def candidate_matrix(values: Any, candidates: CandidateGenes, memory_limit: Any) -> Matrix:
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


def unknown_name(option: str, name: Any, place: str, known: Iterable[Any]) -> OptionError:
    """Return the error that says what `place` holds instead of `name`."""
    listed = ", ".join(map(repr, dict.fromkeys(known))) or "nothing"
    return OptionError(Option(option, name), f" is not in {place}, which has {listed}.")
