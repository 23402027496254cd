"""Confounders, as columns of numbers: one for a measurement, and an indicator for each category."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs._utils.errors import Option, OptionError
from gpufs.backends.host import to_host


def check_confounders(confounders: Any, n_samples: int) -> np.ndarray:
    """Validate one confounder, or a table with one in each column: float64 (samples, columns)."""
    table = _as_table(confounders)
    if len(table) != n_samples or table.shape[1] == 0:
        raise OptionError(
            Option("confounders"),
            f" must have a row for each of the {n_samples} samples, and a column for each "
            f"confounder; got shape {table.shape}.",
        )
    return np.column_stack([_as_numbers(name, column) for name, column in table.items()])


def refusal_of_confounders(who: str) -> OptionError:
    """Return the error of a selector or a measure that cannot adjust."""
    return OptionError(
        f"{who} cannot take ",
        Option("confounders"),
        ". Use QPFS or mRMR with ",
        Option("measure", "signed_correlation"),
        ".",
    )


def indicators(values: Any) -> np.ndarray:
    """Return a column for each distinct value, which is 1 in the rows that have it."""
    codes, distinct = pd.factorize(values)
    return (codes[:, None] == np.arange(len(distinct))).astype(np.float64)


def _as_table(confounders: Any) -> pd.DataFrame:
    if hasattr(confounders, "to_pandas"):  # polars or Arrow
        confounders = confounders.to_pandas()
    if sparse.issparse(confounders):
        confounders = confounders.toarray()
    if np.ma.is_masked(confounders):
        confounders = np.where(confounders.mask, None, confounders.data)
    try:
        return pd.DataFrame(to_host(confounders)).infer_objects()
    except ValueError:
        raise OptionError(
            Option("confounders"),
            " must hold the values themselves, with a row for each sample; got "
            f"{type(confounders).__name__} of shape {np.shape(confounders)}.",
        ) from None


def _as_numbers(name: Any, column: pd.Series) -> np.ndarray:
    is_missing = column.isna().to_numpy()
    if is_missing.any():
        raise ValueError(
            f"The confounder {name!r} is missing in row {is_missing.argmax()}. Fill it in, or drop "
            "that row."
        )
    if column.dtype.kind in "biuf":
        numbers = column.to_numpy(np.float64)
        if np.isinf(numbers).any():
            row = np.isinf(numbers).argmax()
            raise ValueError(f"The confounder {name!r} is infinite in row {row}.")
        return numbers[:, None]
    if column.is_unique:
        raise ValueError(
            f"The confounder {name!r} has a different category in every row, so it determines the "
            "target. If it is a measurement, give it as numbers."
        )
    return indicators(column)
