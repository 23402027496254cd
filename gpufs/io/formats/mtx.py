"""Matrix Market files, with the lists of genes and barcodes that 10x Genomics puts beside them."""

import io
import re
from pathlib import Path

import numpy as np

from gpufs.io.arrays import read_arrays
from gpufs.io.contents import Contents, Request
from gpufs.io.source import Source

# For each list: the files that may hold it, and the column to take if there are several.
_LISTS = {"feature_names": (("features", "genes"), 1), "sample_ids": (("barcodes",), 0)}


def matches(source: Source) -> bool:
    return source.data.startswith(b"%%MatrixMarket")


def read(source: Source, request: Request) -> Contents:
    from scipy.io import mminfo, mmread

    data = source.data if source.data.endswith(b"\n") else source.data + b"\n"
    n_rows, n_columns, n_values, layout, field, _ = mminfo(io.BytesIO(data))
    if layout == "array":
        n_values = n_rows * n_columns
    request.limit.check_matrix(n_rows, n_columns, n_values=n_values)
    if field == "integer":  # as which SciPy would read 1e+05 as 1
        data = re.sub(rb"(?i)integer", b"real", data, count=1)
    arrays = {"X": mmread(io.BytesIO(data), spmatrix=False)}

    for key, (stems, column) in _LISTS.items():
        if path := _find_list(source.path, stems):
            lines = Source(path, request.limit, request.notes).lines
            rows = [line.split("\t") for line in lines if line.strip()]
            arrays[key] = np.array([row[min(column, len(row) - 1)] for row in rows], object)
            request.notes.append(f"The {key.replace('_', ' ')} are from {path.name}.")
    return read_arrays(arrays, request, usual_side="rows" if len(arrays) > 1 else None)


def _find_list(matrix: Path, stems: tuple[str, ...]) -> Path | None:
    """Return a file such as GSM1_barcodes.tsv.gz, for GSM1_matrix.mtx.gz."""
    prefix, found, _ = matrix.name.rpartition("matrix.mtx")
    if not found:
        return None
    names = (f"{prefix}{stem}{suffix}" for stem in stems for suffix in (".tsv", ".tsv.gz"))
    return next((path for path in map(matrix.with_name, names) if path.is_file()), None)
