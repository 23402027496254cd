"""A rectangle of cells under a header, as numbers, before anything is known of its meaning."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpufs.folds import chunks
from gpufs.io.cells import MISSING, as_text, is_number
from gpufs.io.records import Records, sample, split_cells
from gpufs.threads import thread_map

_ROWS_AT_ONCE = 2000  # a row of words slows only its own piece
_TRUTHS = {"true": "1", "false": "0"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    numbers: np.ndarray  # (rows, columns); NaN for a missing value or a word
    is_word: np.ndarray
    row: Callable[[int], Sequence[str]]  # the cells' own text
    column: Callable[[int], Sequence[str]]
    lines: Sequence[int] | None = None
    has_header: bool = True

    @classmethod
    def of_records(cls, header: Sequence[str], body: Records, decimal: str | None) -> "Grid":
        if len(body) == 0:
            raise ValueError("it has a header but no rows.")
        body.require_width(len(header))
        mark = decimal or _guess_decimal(body)
        numbers = np.empty((len(body), len(header)), order="F")  # as pandas gives them
        is_word = np.zeros_like(numbers, bool)

        def fill(rows: slice) -> None:
            _convert(_parse(body[rows], len(header), mark), mark, numbers[rows], is_word[rows])

        with warnings.catch_warnings():  # pandas changes the filters, which threads would leave so
            thread_map(fill, list(chunks(len(body), 1, _ROWS_AT_ONCE)))
        return cls(header, numbers, is_word, body.row, body.column, body.lines)

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> "Grid":
        numbers, is_word = np.empty(frame.shape), np.zeros(frame.shape, bool)
        _convert(frame, ".", numbers, is_word)
        return cls(
            [as_text(name) for name in frame.columns],
            numbers,
            is_word,
            lambda i: [as_text(cell) for cell in frame.iloc[i]],
            lambda j: [as_text(cell) for cell in frame.iloc[:, j]],
        )

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def take(self, rows: Sequence[int], columns: Sequence[int]) -> np.ndarray:
        """Return cells that must all be finite numbers or missing."""
        if len(rows) == 0 or len(columns) == 0:
            raise ValueError("it has no numbers to select from.")
        values = self.numbers.T[list(columns)].take(rows, axis=1).T
        bad = self.is_word.T[list(columns)].take(rows, axis=1).T | np.isinf(values)
        if n_bad := int(bad.sum()):
            i, j = np.unravel_index(bad.argmax(), bad.shape)
            i, j = rows[i], columns[j]
            cell, others = self.row(i)[j], f" (and {n_bad - 1:,} more cells)" * (n_bad > 1)
            hint = " If the decimal mark is misread, pass --decimal." * is_number(cell)
            raise ValueError(
                f"{self.place(i)}, column {j + 1} ({self.header[j]!r}) has {cell[:60]!r}, "
                "which is not "
                f"a finite number{others}. Correct it, or write NA for a missing value.{hint}"
            )
        return values


def _guess_decimal(body: Records) -> str:
    rows = [split_cells(text, body.separator) for text in sample(body.texts)]
    numbers = [cell for row in rows for cell in row if is_number(cell)]
    commas, points = ([number for number in numbers if mark in number] for mark in ",.")
    in_europe = body.separator == ";"
    if not (commas or (points and in_europe)):
        return "," if in_europe else "."
    mark, marked = (".", points) if len(points) > len(commas) else (",", commas)
    if all(map(_GROUPED.fullmatch, marked)) and (mark == "," or in_europe):
        columns = (list(filter(is_number, column)) for column in zip(*rows, strict=False))
        mixed = any(len({mark in number for number in column}) == 2 for column in columns)
        if mixed or not in_europe:
            raise ValueError(
                f"the {mark!r} in {marked[0]!r} could mark decimals or thousands. Pass "
                f"--decimal {mark} for decimals, or save the file without thousands separators."
            )
    return mark


def _parse(body: Records, width: int, decimal: str) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO("\n".join(body.texts).encode()),
        sep=body.separator,
        header=None,
        usecols=range(width) if max(body.widths) > width else None,
        decimal=decimal,
        na_values=MISSING,
        keep_default_na=False,
        skipinitialspace=body.separator != "\t",
        low_memory=False,
    )


def _convert(frame: pd.DataFrame, decimal: str, numbers: np.ndarray, is_word: np.ndarray) -> None:
    """Fill `numbers` and `is_word`. Only columns that are not all numbers go cell by cell."""
    plain = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    numbers.T[plain] = frame.loc[:, plain].to_numpy(np.float64, na_value=np.nan).T
    if plain.all():
        return
    codes, values = pd.factorize(
        frame.loc[:, ~plain].to_numpy(object).ravel(), use_na_sentinel=False
    )
    texts = [as_text(value) for value in values]
    marks = str.maketrans(",.\u2212", ".,-") if decimal == "," else str.maketrans("\u2212", "-")
    standard = [_TRUTHS.get(text.lower(), text).translate(marks) for text in texts]
    parsed = pd.to_numeric(np.array(standard, object), errors="coerce").astype(np.float64)
    wordy = np.isnan(parsed) & [text not in MISSING for text in texts]
    numbers[:, ~plain] = parsed[codes].reshape(len(frame), -1)
    is_word[:, ~plain] = wordy[codes].reshape(len(frame), -1)
