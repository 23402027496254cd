"""The cells' types and batches, from columns of `obs`, and the type that each gene marks."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csgraph

from gpufs._utils.errors import Option, OptionError, OptionWarning
from gpufs._utils.names import listing
from gpufs._utils.options import bad_value
from gpufs._utils.warnings import warn
from gpufs.inference.effects import class_means
from gpufs.inputs.containers import annotations_in_memory
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes
from gpufs.tl.genes import unknown_name

_LEAST_CELLS_TO_WEIGH = 10

_NO_TYPE = -1
_SAME_MEAN = 1e-9  # relative; the means of a constant differ by rounding


def read_cell_types(obs: pd.DataFrame, groupby: Any) -> Classes:
    """Return the types that some cell has, in the order of the column's categories."""
    labels = _read_labels(obs, "groupby", groupby)
    types = labels.categories
    if len(types) < 2:
        raise OptionError(
            Option("groupby", groupby),
            f" has only the labels {types.tolist()}, but genes must tell types apart.",
        )
    classes = types.tolist() if types.dtype.kind in "biu" else [str(name) for name in types]
    return Classes(values=labels.codes.astype(np.intp), classes=np.array(classes))


def balanced_rows(types: Classes) -> np.ndarray:
    """Return about as many rows as there are cells, with equally many of each type.

    They are evenly spaced among a type's cells, which repeats a rare type and thins a common one.
    """
    if types.sizes.min() < _LEAST_CELLS_TO_WEIGH:
        scarce = types.classes[types.sizes < _LEAST_CELLS_TO_WEIGH].tolist()
        warn(
            OptionWarning(
                "Under ",
                Option("class_weight", "balanced"),
                f", the few cells of {listing(scarce)} weigh as much as any type, so genes that "
                "they express by chance may enter the panel. Drop or merge types of under "
                f"{_LEAST_CELLS_TO_WEIGH} cells.",
            )
        )
    size = -(-len(types.values) // len(types.classes))
    of_types = (np.flatnonzero(types.values == code) for code in range(len(types.classes)))
    rows = [cells[np.arange(size) * len(cells) // size] for cells in of_types]
    return np.sort(np.concatenate(rows))


def read_batches(obs: pd.DataFrame, batch_key: Any, types: Classes) -> pd.Series:
    """Return each cell's batch as a category, even if the batches are numbered."""
    batches = _read_labels(obs, "batch_key", batch_key)
    _check_types_share_batches(types, batches, Option("batch_key", batch_key))
    return pd.Series(batches, name=batch_key)


def _check_types_share_batches(types: Classes, batches: pd.Categorical, option: Option) -> None:
    """Two types can be compared only if a chain of shared batches links them."""
    n_types = len(types.classes)
    membership = coo_array((np.ones(len(batches)), (types.values, batches.codes))).tocsr()
    n_groups, groups = csgraph.connected_components(membership @ membership.T, directed=False)
    if n_groups == n_types:
        raise OptionError(
            option,
            " determines the cell types: no batch has cells of two types, so a gene of a type "
            "cannot be told from a gene of a batch. Name coarser batches, or select without them.",
        )
    if n_groups > 1:
        smallest = types.classes[groups == np.bincount(groups).argmin()].tolist()
        warn(
            OptionWarning(
                "Under ",
                option,
                f", the cells of {listing(smallest)} share no batch with any other type, so no "
                "gene is selected for telling them from the others.",
            )
        )


def _read_labels(obs: pd.DataFrame, keyword: str, key: Any) -> pd.Categorical:
    """Return the column that the option `keyword` names, without its unused categories."""
    if not isinstance(key, str):
        raise bad_value(keyword, "the name of one column of adata.obs", key)
    if key not in obs.columns:
        raise unknown_name(keyword, key, "adata.obs", obs.columns)
    column = annotations_in_memory(obs[[key]])[key]
    option = Option(keyword, key)
    if isinstance(column, pd.DataFrame):
        raise OptionError(option, " names several columns of adata.obs. Rename all but one.")
    if column.dtype.kind == "f" and (column.dropna() % 1 != 0).any():
        raise OptionError(
            option, " holds fractions, as a measurement does. Cut it into groups with pandas.cut."
        )

    labels = pd.Categorical(column).remove_unused_categories()
    _refuse_unlabeled(labels, obs.index, key)
    if len(labels) > 1 and len(labels.categories) == len(labels):
        raise OptionError(option, " has a different label for each cell, as ids do.")
    return labels


def _refuse_unlabeled(labels: pd.Categorical, cells: pd.Index, key: str) -> None:
    column = f"adata.obs[{key!r}]"
    is_unlabeled = labels.isna()
    wanted = f"{column}.notna()"
    if "" in labels.categories:
        is_unlabeled |= labels == ""
        wanted += f" & ({column} != '')"
    if is_unlabeled.any():
        raise ValueError(
            f"{is_unlabeled.sum():,} of {len(labels):,} cells have no label in {column}, first "
            f"{cells[is_unlabeled.argmax()]!r}. Label them, or drop them with "
            f"`adata = adata[{wanted}].copy()`."
        )


def find_markers(
    matrix: Matrix, panel: np.ndarray, types: Classes, batches: pd.Series | None
) -> tuple[list[str], dict[str, list[str]]]:
    """Return the type that each gene marks or "", and the genes of each type that has any.

    A gene marks the type in which its mean is highest, after adjusting for any batches.
    """
    means = class_means(matrix.narrowed(panel).loaded(), types, batches)
    marked = np.array([_marked_type(of_gene) for of_gene in means])
    names = [str(name) for name in types.classes]
    markers = {
        key: matrix.names[panel[marked == code]].tolist()
        for code, key in enumerate(_storable_keys(names))
        if code in marked  # scanpy would draw an empty list's label over its neighbour's
    }
    return ["" if code == _NO_TYPE else names[code] for code in marked], markers


def _marked_type(means: np.ndarray) -> int:
    """Return the type with a gene's highest mean, or _NO_TYPE unless at least two means differ."""
    present = means[~np.isnan(means)]
    if len(present) < 2 or np.ptp(present) <= _SAME_MEAN * np.abs(present).max():
        return _NO_TYPE
    return int(np.nanargmax(means))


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
