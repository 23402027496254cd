"""Telling a measurement from categories, in a variable that is not held as plain numbers."""

from datetime import date, datetime, timedelta
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

LEAST_ROWS_PER_CATEGORY = 3

_MOST_CODES = 10  # distinct whole numbers that are read as categories, such as batches
_DAY = pd.Timedelta(days=1)
_ISO_DATE = r"\s*\d{4}-\d\d-\d\d"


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
    categories = sorted(set(values[~pd.isna(values)]))
    return {f"{name}={each}": indicator(values, each) for each in categories[1:] or categories}


def indicator(values: np.ndarray, category: str) -> np.ndarray:
    return np.where(pd.isna(values), np.nan, values == category)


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
