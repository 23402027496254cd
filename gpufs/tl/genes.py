"""Which genes may be selected, and where each is in `adata.var`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.names import listing
from gpufs._utils.warnings import warn
from gpufs.inputs.containers import annotations_in_memory
from gpufs.inputs.kept import check_keep
from gpufs.inputs.matrix import Matrix
from gpufs.tl.names import unknown_name

NOT_IN_VAR = -1


@dataclass(frozen=True)
class Candidates:
    """The genes that the mask allows. Each array has an entry for each of them."""

    columns: np.ndarray  # in the matrix, ascending
    names: pd.Index
    var_rows: np.ndarray  # in `adata.var`, or NOT_IN_VAR for a gene that only `.raw` has
    is_repeated: np.ndarray  # whether another column of the matrix has the same name


def find_candidates(adata: Any, use_raw: bool, mask_var: Any) -> Candidates:
    names = adata.raw.var_names if use_raw else adata.var_names
    var_rows = _match(names, adata.var_names)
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
    return Candidates(
        columns=columns,
        names=names[columns].astype(str),
        var_rows=var_rows[columns],
        is_repeated=names.duplicated(keep=False)[columns],
    )


def keeping_among(selector: Any, candidates: Candidates, all_names: pd.Index) -> Any:
    """Return a selector whose `keep`, given for all the genes, is for the candidates."""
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


def _match(names: pd.Index, var_names: pd.Index) -> np.ndarray:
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
