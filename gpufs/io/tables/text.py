"""A table of delimited text, and parsing its numbers."""

import io
import warnings
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from gpufs._utils.arrays import chunks
from gpufs._utils.errors import Option, OptionError
from gpufs._utils.threads import thread_map
from gpufs.io.cells import could_be_thousands, is_number
from gpufs.io.contents import ReadRequest
from gpufs.io.tables.header import first_row, is_header
from gpufs.io.tables.records import Records
from gpufs.io.tables.table import ParsedCells, Table

_ROWS_AT_ONCE = 2000  # so that a row of words slows the parsing of only its own piece
_USUALLY_MISSING = {"", "NA", "NaN", "nan"}

# pandas 2 crashes the process on an exponent that overflows, as in the id 82e72255267397.
_LONG_EXPONENT = 9  # characters
_IS_NUMERAL = np.isin(np.arange(256), list(b"0123456789.+-"))
_LOWER_CASE = 0x20  # the bit that puts an ASCII letter in lower case


class TextTable(Table):
    def __init__(
        self, header: Sequence[str], body: Records, request: ReadRequest, has_header: bool = True
    ) -> None:
        super().__init__(header, len(body), lines=body.lines, has_header=has_header)
        body.check_width(len(header))
        self._body = body
        self._request = request

    @classmethod
    def from_records(cls, records: Records, request: ReadRequest) -> "TextTable":
        """Return the table whose first record may or may not be a header."""
        first = first_row(records)
        if is_header(first, records, request):
            return cls(first, records[1:], request)
        numbered = [str(number) for number in range(1, len(first) + 1)]
        return cls(numbered, records, request, has_header=False)

    def row(self, i: int) -> Sequence[str]:
        return self._body.row(i)

    def _read_columns(self, columns: Sequence[int]) -> Sequence[Sequence[str]]:
        return self._body.columns(columns)

    def parse(self, columns: Sequence[int]) -> ParsedCells:
        numbers = ParsedCells.missing(self.n_rows, len(self.header))
        if len(columns) == 0:
            return numbers
        rows = self._body.sampled_rows()
        n_sampled = max(map(len, rows))
        sampled = [[row[j] for row in rows if j < len(row)] for j in columns if j < n_sampled]
        decimal = self._request.decimal or _guess_decimal(sampled, self._body.separator)
        missing = self._request.missing
        # pandas pays for each of these words in each column. The others are found afterwards.
        expected = _USUALLY_MISSING | (missing & {cell for cells in sampled for cell in cells})

        def fill(piece: slice) -> None:
            frame = _read_csv(self._body[piece], columns, decimal, expected)
            numbers.fill(piece, columns, frame, decimal, missing)

        # pandas 2 changes the warning filters, and in threads fails to restore them.
        with warnings.catch_warnings():
            thread_map(fill, list(chunks(self.n_rows, 1, _ROWS_AT_ONCE)))
        return numbers


def _guess_decimal(columns: Sequence[Sequence[str]], separator: str) -> str:
    """Return the decimal mark of some columns' cells. Raise if it could separate thousands."""
    numbers = [list(filter(is_number, cells)) for cells in columns]
    commas = [number for column in numbers for number in column if "," in number]
    points = [number for column in numbers for number in column if "." in number]
    is_european = separator == ";"
    if not (commas or points):
        return "," if is_european else "."
    mark = "." if len(points) > len(commas) else ","
    marked = points if mark == "." else commas
    if not all(map(could_be_thousands, marked)):
        return mark
    if is_european:  # either mark may group thousands, and then small numbers lack it
        is_doubtful = any(len({mark in number for number in column}) == 2 for column in numbers)
    else:
        is_doubtful = mark == ","
    if is_doubtful:
        problem = f"the {mark!r} in {marked[0]!r} could mark decimals or thousands."
        otherwise = "or save the file without thousands separators."
        raise OptionError(
            f"{problem} Pass ", Option("decimal", mark), f" for decimals, {otherwise}"
        )
    return mark


def _read_csv(
    records: Records, columns: Sequence[int], decimal: str, missing: Collection[str]
) -> pd.DataFrame:
    data = "\n".join(records.texts).encode()
    return pd.read_csv(
        io.BytesIO(_without_long_exponents(data)),
        sep=records.separator,
        header=None,
        usecols=columns,
        decimal=decimal,
        na_values=missing,
        keep_default_na=False,
        skipinitialspace=records.separator != "\t",
        low_memory=False,
    )


def _without_long_exponents(data: bytes) -> bytes:
    """Turn cells such as 82e72255267397 into words."""
    # A regular expression would take longer than all the parsing.
    characters = np.frombuffer(data + b"\n" * _LONG_EXPONENT, np.uint8)
    starts = np.flatnonzero((characters | _LOWER_CASE) == ord("e"))
    starts = starts[_IS_NUMERAL[characters[starts - 1]]]
    for offset in range(1, _LONG_EXPONENT + 1):
        starts = starts[_IS_NUMERAL[characters[starts + offset]]]
    if len(starts) == 0:
        return data
    mended = characters[: len(data)].copy()
    mended[starts] = ord("x")
    return mended.tobytes()
