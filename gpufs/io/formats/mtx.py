"""Matrix Market files, with the lists of genes and barcodes of 10x Genomics or STARsolo.

SciPy parses the entries a block of lines at a time, so that neither the whole text nor a float64
copy of all the counts is ever held.
"""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse

from gpufs._utils.names import listing
from gpufs._utils.warnings import warn
from gpufs.inputs.stores import BYTES_PER_INDEX
from gpufs.io import companions
from gpufs.io.arrays import read_arrays
from gpufs.io.contents import FileContents, ReadRequest
from gpufs.io.formats.tenx import IDS, SYMBOLS, TYPES, with_genes
from gpufs.io.source import SizeLimit, SourceFile
from gpufs.io.tables.records import split_cells

_FEATURE_COLUMNS = (IDS, SYMBOLS, TYPES, "chromosome", "start", "end")  # a multiome has all six

_BYTES_AT_ONCE = 1 << 20
_BLANK_LINES = re.compile(rb"\n\s*\n")
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_NUMBER = re.compile(rb"(?i)[-+]?((0+(\.0*)?|\.0+)(e[-+]?0+)?|nan|inf(inity)?)")


def is_mtx(source: SourceFile) -> bool:
    return source.head.startswith(b"%%MatrixMarket")


def read_mtx(source: SourceFile, request: ReadRequest) -> FileContents:
    features_file = companions.features_file(source.path)
    barcodes_file = companions.barcodes_file(source.path)
    is_10x = bool(features_file or barcodes_file)
    X = _read_matrix(source, request.limit, compact=is_10x)

    arrays = {"X": X}
    features: dict[str, Sequence[str]] = {}
    if features_file and (columns := _read_list(source, features_file, X.shape, request)):
        names = _FEATURE_COLUMNS if len(columns) > 1 else [SYMBOLS]
        features = dict(zip(names, columns, strict=False))
        arrays["feature_names"] = np.array(features[SYMBOLS], object)
        request.notes.append(f"The feature names are from {features_file.name}.")
    if barcodes_file and (columns := _read_list(source, barcodes_file, X.shape, request)):
        arrays["sample_ids"] = np.array(columns[0], object)
        request.notes.append(f"The sample ids are from {barcodes_file.name}.")
    contents = read_arrays(arrays, request, usual_side="rows" if len(arrays) > 1 else None)
    if not features:
        return contents
    del X, arrays  # to free the coordinates before any features are left out
    return with_genes(replace(contents, feature_annotations=features), request)


def _read_list(
    source: SourceFile, path: Path, shape: tuple[int, int], request: ReadRequest
) -> list[list[str]]:
    """Return the columns of a list of features or barcodes, without any quotes that R added.

    A list of the wrong length is an error. If it could belong to another matrix, it only gives a
    warning, and no columns.
    """
    lines = [line for line in source.companion_lines(path) if line.strip()]
    most = len(_FEATURE_COLUMNS)
    separator = _find_separator(lines)
    if separator == "\t":
        rows = [line.split("\t", most)[:most] for line in lines]
    else:
        rows = [split_cells(line, separator)[:most] for line in lines]
        request.notes.append(f"{path.name} has no tabs, and is split at {separator!r}.")
    if len(rows) not in shape:
        misfit = (
            f"{shape[0]:,} rows and {shape[1]:,} columns, but {path.name} has {len(rows):,} lines"
        )
        remedy = "That file must be from the same run, and have no header."
        if companions.is_own_list(path, source.path):
            raise ValueError(f"it has {misfit}. {remedy}")
        warn(f"{source.path.name} has {misfit}, and so is read without it. {remedy}")
        return []
    width = max(map(len, rows), default=1)
    request.limit.check_strings(len(rows) * width)
    return [[row[j].strip(' "') if j < len(row) else "" for row in rows] for j in range(width)]


def _find_separator(lines: Sequence[str]) -> str:
    """Return a tab, or a comma or semicolon if no line has a tab and most have that."""
    if any("\t" in line.strip() for line in lines):
        return "\t"
    counts = {mark: sum(mark in line for line in lines) for mark in ";,"}
    commonest = max(counts, key=counts.__getitem__)
    return commonest if 2 * counts[commonest] > len(lines) else "\t"


def _read_matrix(source: SourceFile, limit: SizeLimit, compact: bool) -> Any:
    """Return the matrix in float64. With `compact`, a sparse one of whole numbers is int32."""
    from scipy.io import mminfo, mmread

    with source.open() as file:
        banner = _as_real(file.readline(_BYTES_AT_ONCE))
        header = banner + _read_size_line(file)
        n_rows, n_columns, n_entries, layout, _, _ = mminfo(io.BytesIO(header))
        if layout == "array":
            limit.check_matrix(n_rows, n_columns, n_values=n_rows * n_columns)
            entries = io.BytesIO(source.data[file.tell() :])
            return mmread(io.BytesIO(header + b"".join(text for text, _ in _read_lines(entries))))

        dtype = np.dtype(np.int32 if compact else np.float64)
        limit.check_matrix(n_rows, n_columns, n_entries, dtype.itemsize + BYTES_PER_INDEX)
        rows = [np.empty(0, np.int32)]
        columns = [np.empty(0, np.int32)]
        values = [np.empty(0, dtype)]
        n_stored = 0  # a symmetric matrix has more entries than it declares
        for block in _read_blocks(file, banner, (n_rows, n_columns), n_entries):
            rows.append(block.row)
            columns.append(block.col)
            values.append(_as_counts(block.data) if compact else block.data)
            dtype = np.promote_types(dtype, values[-1].dtype)
            n_stored += block.nnz
            n_values = max(n_stored, n_entries)
            limit.check_matrix(n_rows, n_columns, n_values, dtype.itemsize + BYTES_PER_INDEX)
    return sparse.coo_array(
        (
            _concatenate_and_free(values),
            (_concatenate_and_free(rows), _concatenate_and_free(columns)),
        ),
        (n_rows, n_columns),
    )


def _as_real(banner: bytes) -> bytes:
    """Declare the values real. SciPy would read the integer 1e+05 as 1, and knows no `float`."""
    return re.sub(rb"(?i)(unsigned-)?integer|float|double", b"real", banner, count=1)


def _read_size_line(file: IO[bytes]) -> bytes:
    while line := file.readline(_BYTES_AT_ONCE):
        if line.strip() and not line.lstrip().startswith(b"%"):
            return line.strip() + b"\n"
    raise ValueError("it ends before the line that gives its size.")


def _read_blocks(
    file: IO[bytes], banner: bytes, shape: tuple[int, int], n_entries: int
) -> Iterator[Any]:
    """Yield each block of lines as a matrix of the full shape."""
    from scipy.io import mmread

    n_read = 0
    for text, n_lines in _read_lines(file):
        if n_read + n_lines > n_entries:
            raise ValueError(f"it declares {n_entries:,} entries, but holds more.")
        size = f"{shape[0]} {shape[1]} {n_lines}\n".encode()
        try:
            block = mmread(io.BytesIO(banner + size + text), spmatrix=False)
        except (ValueError, OverflowError) as error:
            raise ValueError(_with_entry_number(str(error), n_read)) from None
        yield block
        n_read += n_lines
    if n_read < n_entries:
        raise ValueError(
            f"it declares {n_entries:,} entries, but holds {n_read:,}, so it may be cut short."
        )


def _read_lines(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Yield blocks of entries, each with its number of lines."""
    n_before = 0
    while text := file.read(_BYTES_AT_ONCE) + file.readline(_BYTES_AT_ONCE):
        if text := _BLANK_LINES.sub(b"\n", text).strip():
            _check_numbers(text, n_before)
            n_lines = text.count(b"\n") + 1
            yield text + b"\n", n_lines
            n_before += n_lines


def _check_numbers(text: bytes, n_before: int) -> None:
    """Refuse a value such as 0,75 or 1.5D+02, of which SciPy would read only the start."""
    if not text.translate(None, b"0123456789 \t\r\n"):
        return
    shapes = text.translate(_DIGITS_AS_ZERO).split(b"\n")  # few differ, so few are checked
    for shape in dict.fromkeys(shapes):
        if not all(map(_NUMBER.fullmatch, shape.partition(b"%")[0].split())):
            line = shapes.index(shape)
            entry = text.split(b"\n")[line].strip().decode(errors="replace")
            raise ValueError(
                f"entry {n_before + line + 1:,} is {listing([entry])}, which is not all numbers. "
                "Write decimals with a point and exponents with an e, as in 0.75 and 1.5e+02."
            )


def _with_entry_number(message: str, n_before: int) -> str:
    """Replace the line number in SciPy's message, which is within a block, by the entry's."""
    return re.sub(r"^Line (\d+)", lambda line: f"entry {n_before + int(line[1]) - 2:,}", message)


def _as_counts(values: np.ndarray) -> np.ndarray:
    """Return values as int32, if that loses nothing."""
    with np.errstate(invalid="ignore"):
        counts = values.real.astype(np.int32)
    return counts if np.array_equal(counts, values) else values


def _concatenate_and_free(blocks: list[np.ndarray]) -> np.ndarray:
    whole = np.concatenate(blocks)
    blocks.clear()
    return whole
