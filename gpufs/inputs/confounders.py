"""Confounders, as columns of numbers: one for a measurement, and an indicator for each category."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.inputs.covariates import LEAST_ROWS_PER_CATEGORY, read_measurement, warn_of_spellings


def check_confounders(confounders: Any, n_samples: int, noun: str = "confounder") -> np.ndarray:
    """Validate one confounder, or a table with one in each column: float64 (samples, columns).

    Messages call each a `noun`, and the caller's argument by its plural.
    """
    table = _as_table(confounders, noun)
    if len(table) != n_samples or table.shape[1] == 0:
        raise OptionError(
            Option(f"{noun}s"),
            f" must have a row for each of the {n_samples} samples, and a column for each "
            f"{noun}; got shape {table.shape}.",
        )
    return np.column_stack(
        [_as_numbers(f"The {noun} {name!r}", column) for name, column in table.items()]
    )


def names_of_columns(confounders: Any, default: str) -> list[str]:
    """Name the confounders as they were given, for a message."""
    if confounders is None:
        return []
    if hasattr(confounders, "columns"):
        return list(map(str, confounders.columns))
    return [str(getattr(confounders, "name", None) or default)]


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


def _as_table(confounders: Any, noun: str) -> pd.DataFrame:
    if hasattr(confounders, "to_pandas"):  # polars or Arrow
        confounders = confounders.to_pandas()
    if hasattr(confounders, "to_memory"):  # the `obs` of `read_lazy`
        confounders = confounders.to_memory()
    if sparse.issparse(confounders):
        confounders = confounders.toarray()
    if np.ma.is_masked(confounders):
        confounders = np.where(confounders.mask, None, confounders.data)
    try:
        return pd.DataFrame(to_host(confounders)).infer_objects()
    except ValueError:
        raise OptionError(
            Option(f"{noun}s"),
            " must hold the values themselves, with a row for each sample; got "
            f"{type(confounders).__name__} of shape {np.shape(confounders)}.",
        ) from None


def _as_numbers(subject: str, column: pd.Series) -> np.ndarray:
    is_missing = column.isna().to_numpy()
    if column.dtype.kind == "O":  # an array of text has "nan" where a number was missing
        is_missing = is_missing | column.isin(["nan"]).to_numpy()
    if is_missing.any():
        raise ValueError(
            f"{subject} is missing in row {is_missing.argmax()}. Fill it in, or drop that row."
        )
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _as_categories(subject, column)
    if column.dtype.kind in "biuf":
        return _as_measurement(subject, column, column.to_numpy(np.float64))
    numbers = read_measurement(column)
    if numbers is None:
        return _as_categories(subject, column)
    measurement = _as_measurement(subject, column, numbers)
    if _may_be_numbered_batches(column, numbers):
        warn(
            f"{subject} is text that holds {column.nunique()} different whole "
            "numbers, and is read as a measurement. Give it as numbers if it is one, or as a "
            "categorical column if they are batches."
        )
    return measurement


def _as_measurement(subject: str, column: pd.Series, numbers: np.ndarray) -> np.ndarray:
    if np.isnan(numbers).any():
        row = np.isnan(numbers).argmax()
        raise ValueError(
            f"{subject} is mostly numbers, but has {str(column.iloc[row])!r} in row "
            f"{row}. Put a number there, or give it as a categorical column if it holds categories."
        )
    if np.isinf(numbers).any():
        raise ValueError(f"{subject} is infinite in row {np.isinf(numbers).argmax()}.")
    return numbers[:, None]


def _may_be_numbered_batches(column: pd.Series, numbers: np.ndarray) -> bool:
    are_digits = all(isinstance(cell, str) and cell.strip().isdigit() for cell in column)
    return are_digits and LEAST_ROWS_PER_CATEGORY * len(np.unique(numbers)) <= len(numbers)


def _as_categories(subject: str, column: pd.Series) -> np.ndarray:
    if column.is_unique:
        raise ValueError(
            f"{subject} has a different category in every row, so it determines the "
            "target. If it is a measurement, give it as numbers."
        )
    if LEAST_ROWS_PER_CATEGORY * column.nunique() > len(column):  # matched pairs are a real design
        warn(
            f"{subject} has {column.nunique()} categories in {len(column)} rows, so "
            "adjusting for it leaves little of the data. If it is a measurement, give it as "
            "numbers."
        )
    warn_of_spellings(column, f"values of {column.name!r}")
    return indicators(column)
