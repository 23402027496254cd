"""The cells' labels, from a column of `obs`."""

from typing import Any

import numpy as np
import pandas as pd

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import bad_value
from gpufs.inputs.target import Classes
from gpufs.tl.names import unknown_name


def read_cell_types(obs: pd.DataFrame, groupby: Any) -> Classes:
    """Return the types that some cell has, in the order of the column's categories."""
    if not isinstance(groupby, str):
        raise bad_value("groupby", "the name of one column of adata.obs", groupby)
    if groupby not in obs.columns:
        raise unknown_name("groupby", groupby, "adata.obs", obs.columns)
    column = obs[groupby]
    option = Option("groupby", groupby)
    if isinstance(column, pd.DataFrame):
        raise OptionError(option, " names several columns of adata.obs. Rename all but one.")
    if column.dtype.kind == "f" and (column.dropna() % 1 != 0).any():
        raise OptionError(
            option, " holds fractions, as a measurement does. Cut it into groups with pandas.cut."
        )

    labels = pd.Categorical(column).remove_unused_categories()
    _refuse_unlabeled(labels, obs.index, groupby)
    types = labels.categories
    if len(types) < 2:
        raise OptionError(
            option, f" has only the labels {types.tolist()}, but genes must tell types apart."
        )
    if len(types) == len(labels):
        raise OptionError(option, " has a different label for each cell, as ids do.")
    classes = types.tolist() if types.dtype.kind in "biu" else [str(name) for name in types]
    return Classes(values=labels.codes.astype(np.intp), classes=np.array(classes))


def _refuse_unlabeled(labels: pd.Categorical, cells: pd.Index, groupby: str) -> None:
    column = f"adata.obs[{groupby!r}]"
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
