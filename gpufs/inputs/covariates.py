"""Reading the samples' variables, such as confounders, as measurements or as categories.

A measurement becomes one column of numbers, with dates in days. Categories become indicators.
"""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs._utils.errors import Option, OptionError, OptionWarning
from gpufs._utils.names import listing
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host

LEAST_ROWS_PER_CATEGORY = 3

_MOST_CODES = 10  # distinct whole numbers that are read as categories, such as batches
_DAY = pd.Timedelta(days=1)
_ISO_DATE = r"\s*\d{4}-\d\d-\d\d"
# 03/01/2021, 1.3.21, 2021/03/01, 01-Mar-2021, 01MAR2021 and March 1, 2021
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_OTHER_DATE = re.compile(
    r"\s*(\d\d?(?P<mark>[/.-])\d\d?(?P=mark)(\d\d){1,2}|\d{4}[/.]\d\d?[/.]\d\d?"
    rf"|\d\d?[ -]?{_MONTH}[ -]?(\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}})(\s.*)?",
    re.IGNORECASE,
)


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


def letters_of(text: str) -> str:
    """Return text without its letter case, its spaces and any full stop at its end."""
    return "".join(text.casefold().split()).rstrip(".")


def _find_alike(values: Iterable[Any]) -> list[str]:
    """List the words that have the same letters as another, such as "Male" and "male"."""
    words = {value for value in values if isinstance(value, str)}
    n_spellings = Counter(map(letters_of, words))
    alike = [word for word in words if n_spellings[letters_of(word)] > 1]
    return sorted(alike, key=lambda word: (letters_of(word), word))


def warn_of_spellings(values: Any, *subject: str | Option, kinds: str = "categories") -> bool:
    """Warn of words that look alike, and tell whether there are any.

    They are not merged, since Aa and AA may be genotypes.
    """
    alike = _find_alike(values) if values.dtype.kind in "OUT" else []
    if alike:
        finding = f" look alike, but count as different {kinds}: {listing(alike)}."
        warn(OptionWarning("These ", *subject, finding))
    return bool(alike)


def are_codes(numbers: np.ndarray) -> bool:
    """Tell whether numbers are whole, few and repeated, as those of batches are.

    Adjusting for them as categories removes all that a line through them would, so it is the safe
    guess.
    """
    most = min(_MOST_CODES, len(numbers) / LEAST_ROWS_PER_CATEGORY)
    return len(np.unique(numbers)) <= most and bool((numbers == np.round(numbers)).all())


def read_measurement(cells: pd.Series) -> np.ndarray | None:
    """Return cells as float64, with dates and durations in days, or None if they are categories.

    They are a measurement if most of those present are numbers, unless they are text or dates that
    `are_codes`. A cell that is missing, or is no number, becomes NaN.
    """
    present = cells.dropna()
    numbers = as_numbers(cells)
    read = numbers[~np.isnan(numbers)]
    if 2 * len(read) <= len(present):
        _check_other_dates(present)
        return None
    are_quantities = all(isinstance(cell, Number | timedelta) for cell in present)
    return None if are_codes(read) and not are_quantities else numbers


def as_numbers(cells: pd.Series) -> np.ndarray:
    """Return float64, with dates and durations in days. Whatever is no number becomes NaN."""
    numbers = np.array([_as_number(cell) for cell in cells], np.float64)
    return _days_of_text(cells) if np.isnan(numbers).all() else numbers


def as_text(label: Any) -> str:
    """Spell a label or a category as a file would, so that 1, 1.0 and "1" are the same."""
    is_whole = isinstance(label, float | np.floating) and float(label).is_integer()
    if isinstance(label, np.datetime64 | datetime):
        return pd.Timestamp(label).isoformat().removesuffix("T00:00:00")
    return str(int(label) if is_whole else label)


def as_texts(cells: Any) -> np.ndarray:
    """Apply `as_text` to each cell. A missing one becomes None."""
    return np.array([None if pd.isna(cell) else as_text(cell) for cell in cells], object)


def indicator(values: np.ndarray, category: str) -> np.ndarray:
    """Return 1 where a value is `category`, 0 where it is another, and NaN where it is missing."""
    return np.where(pd.isna(values), np.nan, values == category)


def _check_other_dates(cells: pd.Series) -> None:
    """Ask for ISO dates in place of others, in which the day and the month can be confused."""
    dates = [cell for cell in cells if isinstance(cell, str) and _OTHER_DATE.fullmatch(cell)]
    if 2 * len(dates) <= len(cells) or are_codes(pd.factorize(cells)[0]):
        return
    finding = f"{cells.name!r} holds dates such as {dates[0]!r}"
    advice = "Write them as ISO dates, as in 2021-03-15, to have them read as days."
    if cells.is_unique:
        raise ValueError(f"{finding}, whose day and month are not guessed. {advice}")
    warn(f"{finding}, which are read as categories. {advice}")


def _as_number(cell: Any) -> float:
    if pd.isna(cell):
        return np.nan
    if isinstance(cell, timedelta | np.timedelta64):
        return pd.Timedelta(cell) / _DAY
    if isinstance(cell, pd.Period):
        cell = cell.start_time
    if isinstance(cell, date | np.datetime64):
        return pd.Timestamp(cell).timestamp() / _DAY.total_seconds()
    if isinstance(cell, str) and "_" in cell:  # Python would read the batch "1_2" as 12
        return np.nan
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def _days_of_text(cells: pd.Series) -> np.ndarray:
    """Read dates that are written as in 2021-03-15. Anything else becomes NaN."""
    text = cells.astype(str)
    dated = text.where(text.str.match(_ISO_DATE, na=False))
    dates = pd.to_datetime(dated, format="ISO8601", errors="coerce", utc=True)
    return np.array([_as_number(each) for each in dates], np.float64)
