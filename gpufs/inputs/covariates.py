"""What all variables of the samples share: their spelling, and telling numbers from categories."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from gpufs._utils.errors import Option, OptionWarning
from gpufs._utils.names import listing
from gpufs._utils.warnings import warn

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


def warn_of_missing_kept(name: str, values: Any) -> None:
    """Warn of the gaps in a kept variable, which every model uses."""
    if n_missing := int(pd.isna(values).sum()):
        warn(
            f"The kept variable {name!r} is missing for {n_missing:,} of {len(values):,} samples. "
            "A model fills in its training mean for them."
        )


def are_codes(numbers: np.ndarray) -> bool:
    """Tell whether numbers are whole, few and repeated, as those of batches are.

    Categories take out all that a line through their codes would, so they are the safe guess.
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


def as_features(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Return numbers as they are, and text as indicators named "stage=II" for all but the first."""
    if values.dtype != object:
        return {name: values}
    warn_of_spellings(values, f"values of {name!r}")
    categories = sorted(set(values[~pd.isna(values)]))
    return {f"{name}={each}": indicator(values, each) for each in categories[1:] or categories}


def indicator(values: np.ndarray, category: str) -> np.ndarray:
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
