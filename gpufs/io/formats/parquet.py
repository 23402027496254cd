"""Parquet tables."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.extras import optional
from gpufs._utils.names import find, listing
from gpufs.io.cells import as_text, is_faulty_number, is_word
from gpufs.io.contents import FileContents, ReadRequest
from gpufs.io.labels import LabelFile
from gpufs.io.source import BYTES_PER_NUMBER, BYTES_PER_STRING, SizeLimit, SourceFile
from gpufs.io.tables.layout import read_table
from gpufs.io.tables.roles import Role
from gpufs.io.tables.table import ParsedCells, Table

_MOST_ROWS_AT_ONCE = 1 << 16
_NARROW_TYPES = {"int8", "uint8", "int16", "uint16", "float"}  # which are parsed in float32


class _FrameTable(Table):
    def __init__(self, frame: pd.DataFrame, request: ReadRequest) -> None:
        super().__init__([as_text(name) for name in frame.columns], len(frame))
        self._frame = frame
        self._request = request
        self._dtypes = list(frame.dtypes)
        self._parsed: Sequence[int] = ()

    def row(self, i: int) -> Sequence[str]:
        return [as_text(cell) for cell in self._frame.iloc[[i]].to_numpy(object)[0]]

    def _read_columns(self, columns: Sequence[int]) -> Sequence[Sequence[str]]:
        return [[as_text(cell) for cell in self._frame.iloc[:, j].tolist()] for j in columns]

    def parse(self, columns: Sequence[int]) -> ParsedCells:
        """Parse in float32 if most columns fit it. `take` parses again if it needs a wider one."""
        self._parsed = columns
        n_narrow = sum(_fits_float32(self._dtypes[j]) for j in columns)
        with np.errstate(over="ignore"):
            return self._parse(columns, np.float32 if 2 * n_narrow >= len(columns) else np.float64)

    def take(self, numbers: ParsedCells, rows: Sequence[int], columns: Sequence[int]) -> Any:
        """Return cells in their own type, if that is narrower than float64."""
        dtypes = {self._dtypes[j] for j in columns}
        if not all(map(_fits_float32, dtypes)):
            if numbers.values.dtype != np.float64:
                numbers = self._parse(self._parsed, np.float64)
        elif dtypes and all(isinstance(each, np.dtype) and each.kind in "iu" for each in dtypes):
            integers = self._frame.iloc[:, list(columns)].to_numpy()
            return integers if len(rows) == self.n_rows else integers[list(rows)]
        return super().take(numbers, rows, columns)

    def _parse(self, columns: Sequence[int], dtype: type) -> ParsedCells:
        numbers = ParsedCells.missing(self.n_rows, len(self.header), dtype)
        if columns:
            frame = self._frame.iloc[:, list(columns)]
            decimal = self._request.decimal or "."
            numbers.fill(slice(None), columns, frame, decimal, self._request.missing)
        return numbers


def _fits_float32(dtype: Any) -> bool:
    most_bytes = 4 if dtype.kind == "f" else 2
    return dtype.kind in "biuf" and dtype.itemsize <= most_bytes


def is_parquet(source: SourceFile) -> bool:
    # A table may begin with the gene PAR1.
    return source.data.startswith(b"PAR1") and source.data.endswith(b"PAR1")


def read_parquet(source: SourceFile, request: ReadRequest) -> FileContents:
    frame, nested = _read_frame(source, request.limit)
    ignored = {nested[k] for name in request.ignore for k in find(name, nested)}
    if unreadable := [name for name in nested if name not in ignored]:
        problem = (
            f"its column {listing(unreadable)} holds lists or records, not one value in a cell."
        )
        remedy = "Give each feature a column of its own, or leave this one out with "
        raise OptionError(f"{problem} {remedy}", Option("ignore"), ".")
    for name in nested:
        frame[name] = None
    declared = {j: Role.TEXT for j, dtype in enumerate(frame.dtypes) if _has_words(dtype, request)}
    return read_table(_FrameTable(frame, request), request, declared)


def _has_words(dtype: Any, request: ReadRequest) -> bool:
    """Tell whether a column is declared to hold categories, and some of those are words."""
    levels = map(as_text, getattr(dtype, "categories", ()))
    return any(is_word(level, request.missing) and not is_faulty_number(level) for level in levels)


def read_parquet_labels(source: SourceFile, request: ReadRequest) -> LabelFile:
    frame, nested = _read_frame(source, request.limit)
    if nested:
        request.notes.append(f"Left out {listing(nested)}, for holding lists or records.")
    request.limit.check_strings(frame.size)
    table = _FrameTable(frame, request)
    return LabelFile(
        name=source.path.name,
        columns=[[name, *table.column(j)] for j, name in enumerate(table.header)],
        target=request.target,
        id_column=request.id_column,
    )


def _read_frame(source: SourceFile, limit: SizeLimit) -> tuple[pd.DataFrame, list[str]]:
    """Return the plain columns, led by any index, and the names of the nested ones."""
    parquet = optional("pyarrow.parquet", "Reading Parquet", "parquet")
    file = parquet.ParquetFile(io.BytesIO(source.data))
    nested = [field.name for field in file.schema_arrow if field.type.num_fields > 0]
    _check_size(file, nested, limit)
    plain = [name for name in file.schema_arrow.names if name not in nested] if nested else None
    frame = file.read(plain).to_pandas()
    if frame.empty and not nested:
        raise ValueError("it holds no table.")
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None:
        names = [name or "" for name in frame.index.names]
        ids = frame.index.to_frame(index=False).set_axis(names, axis=1)
        frame = pd.concat([ids, frame.reset_index(drop=True)], axis=1)
    return frame, nested


def _check_size(file: Any, nested: Sequence[str], limit: SizeLimit) -> None:
    """Check the size that the table will have in memory, where each repeated string is a copy."""
    metadata = file.metadata
    groups = [metadata.row_group(k) for k in range(metadata.num_row_groups)]
    n_rows = max(metadata.num_rows, sum(group.num_rows for group in groups))
    limit.check(sum(group.total_byte_size for group in groups))
    n_narrow = sum(str(kind) in _NARROW_TYPES for kind in file.schema_arrow.types)
    bytes_per_row = 4 * n_narrow + BYTES_PER_NUMBER * (metadata.num_columns - n_narrow)
    limit.check_matrix(n_rows, metadata.num_columns, n_rows, bytes_per_row)

    flat = set(file.schema_arrow.names) - set(nested)
    texts = {
        j: column.path
        for j, column in enumerate(file.schema)
        if column.physical_type.endswith("BYTE_ARRAY") and column.path in flat
    }
    if not (texts and groups):
        return
    # No row's strings are longer than all that its group stores, so a batch stays in the limit.
    longest = max(sum(group.column(j).total_uncompressed_size for j in texts) for group in groups)
    rows_at_once = min(max(limit.max_bytes // max(longest, 1), 1), _MOST_ROWS_AT_ONCE)
    n_bytes = BYTES_PER_STRING * n_rows * len(texts)
    for batch in file.iter_batches(rows_at_once, columns=list(texts.values())):
        for column in batch.columns:
            is_encoded = hasattr(column, "dictionary_decode")
            n_bytes += column.dictionary_decode().nbytes if is_encoded else column.nbytes
        limit.check(n_bytes)
