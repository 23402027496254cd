"""A rectangle of cells under a header, before anything is known of its meaning."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.names import listing
from gpufs.io.cells import as_text, has_thousands_separator, is_number, to_number


@dataclass(frozen=True, kw_only=True)
class ParsedCells:
    """A table's cells as numbers. Both arrays have its shape, and may be sparse."""

    values: Any  # NaN for a missing value, a word, or a column that was not parsed
    is_word: Any

    @classmethod
    def missing(cls, n_rows: int, n_columns: int, dtype: type = np.float64) -> "ParsedCells":
        """Return cells that are all missing, stored by columns as pandas gives them."""
        values: np.ndarray = np.full((n_rows, n_columns), np.nan, dtype, order="F")
        return cls(values=values, is_word=np.zeros_like(values, bool))

    def fill(
        self,
        rows: slice,
        columns: Sequence[int],
        frame: pd.DataFrame,
        decimal: str,
        missing: Collection[str],
    ) -> None:
        """Copy a frame in. Only its columns that are not all numbers go cell by cell."""
        places = np.asarray(columns)
        is_numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
        numeric = frame if is_numeric.all() else frame.loc[:, is_numeric]
        block = numeric.to_numpy(self.values.dtype, na_value=np.nan)
        self.values.T[places[is_numeric], rows] = block.T
        if is_numeric.all():
            return
        cells = frame.loc[:, ~is_numeric].to_numpy(object)
        codes, different = pd.factorize(cells.ravel(), use_na_sentinel=False)
        codes = codes.reshape(cells.shape)
        texts = [as_text(cell) for cell in different]
        is_missing = np.array([text in missing for text in texts])
        values = np.array([to_number(text, decimal) for text in texts])
        values[is_missing] = np.nan
        self.values[rows, places[~is_numeric]] = values[codes]
        self.is_word[rows, places[~is_numeric]] = (np.isnan(values) & ~is_missing)[codes]


class Table(ABC):
    """A table in any format, which gives its cells as text, and chosen columns as numbers."""

    declares_text = False  # whether the format says which columns are text

    def __init__(
        self,
        header: Sequence[str],
        n_rows: int,
        lines: Sequence[int] | None = None,
        has_header: bool = True,
    ) -> None:
        if n_rows == 0:
            raise ValueError("it has a header but no rows.")
        self.header = header
        self.n_rows = n_rows
        self.has_header = has_header  # if not, the header numbers the columns
        self._lines = lines
        self._known_columns: dict[int, Sequence[str]] = {}

    @abstractmethod
    def row(self, i: int) -> Sequence[str]:
        """Return the text of a row."""

    @abstractmethod
    def parse(self, columns: Sequence[int]) -> ParsedCells:
        """Read some columns, given in ascending order, as numbers."""

    @abstractmethod
    def _read_columns(self, columns: Sequence[int]) -> Sequence[Sequence[str]]: ...

    def columns(self, columns: Sequence[int]) -> list[Sequence[str]]:
        """Return the text of some columns. That takes one pass, however many they are."""
        if new := [j for j in columns if j not in self._known_columns]:
            self._known_columns.update(zip(new, self._read_columns(new), strict=True))
        return [self._known_columns[j] for j in columns]

    def column(self, j: int) -> Sequence[str]:
        return self.columns([j])[0]

    def place(self, i: int) -> str:
        """Say where a row is in the file."""
        return f"row {i + 1}" if self._lines is None else f"line {self._lines[i]}"

    def matrix(self, columns: Sequence[int]) -> Any:
        """Return whole columns, whose cells must be finite numbers or missing."""
        return self.take(self.parse(columns), range(self.n_rows), columns)

    def take(self, numbers: ParsedCells, rows: Sequence[int], columns: Sequence[int]) -> Any:
        """Return cells that must be finite numbers or missing."""
        if len(rows) == 0 or len(columns) == 0:
            problem = "it has no numbers to select from."
            raise OptionError(f"{problem} If its cells are run together, pass ", Option("sep"), ".")
        values = _part(numbers.values, rows, columns)
        if sparse.issparse(values):  # its format declares which columns hold words
            return values.tocsr()
        is_faulty = np.isinf(values)
        if numbers.is_word.any():
            is_faulty |= _part(numbers.is_word, rows, columns)
        if is_faulty.any():
            i, j = np.unravel_index(is_faulty.argmax(), is_faulty.shape)
            raise self._fault(rows[i], columns[j], int(is_faulty.sum()))
        return values

    def _fault(self, i: int, j: int, n_faults: int) -> ValueError:
        cell = self.row(i)[j]
        others = f" (and {n_faults - 1:,} more cells)" if n_faults > 1 else ""
        problem = (
            f"{self.place(i)}, column {j + 1} ({self.header[j]!r}) has {listing([cell])}, "
            f"which is not a finite number{others}."
        )
        if has_thousands_separator(cell):
            return ValueError(f"{problem} It has a thousands separator. Remove all of them.")
        if is_number(cell):
            remedy, option = "If the decimal mark is misread, pass", "decimal"
        else:
            remedy = "Correct it or, if it stands for a missing value, write NA or name it with"
            option = "na"
        return OptionError(f"{problem} {remedy} ", Option(option), ".")


def _part(array: Any, rows: Sequence[int], columns: Sequence[int]) -> Any:
    """Return some rows and columns, both in ascending order."""
    return array.T[_as_index(columns)][:, _as_index(rows)].T


def _as_index(places: Sequence[int]) -> slice | np.ndarray:
    """Return a slice, which copies nothing, if the places have no gap."""
    if places[-1] - places[0] + 1 == len(places):
        return slice(places[0], places[-1] + 1)
    return np.asarray(places)
