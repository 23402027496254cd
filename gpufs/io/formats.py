"""Telling formats apart, by their contents wherever those are certain."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpufs.io import attributes, binary, delimited, genepattern, geo
from gpufs.io.contents import Contents, Request
from gpufs.io.labels import LabelFile
from gpufs.io.source import decode_lines, read_bytes
from gpufs.io.table import Table

_LIBSVM = re.compile(r"[-+]?[\d.]+\s+(qid:\d+\s+)?\d+:[-+.\d]")
_HDF5 = b"\x89HDF"


def read_contents(path: Path, request: Request) -> Contents:
    with _naming(path):
        if path.suffix.lower() == ".h5ad":  # much of it may be layers that are not read
            return binary.read_h5ad(path, request)
        data = read_bytes(path, request.max_bytes)
        if data.startswith(_HDF5):
            return binary.read_h5ad(io.BytesIO(data), request)
        if data.startswith(b"PAR1"):
            return Table(binary.parquet_grid(data, request.max_bytes), request).understand()
        if _is_workbook(data):
            records = delimited.sheet_records(data, request.sheet, request.max_bytes, request.notes)
        elif data.startswith(b"PK\x03\x04"):
            return binary.read_npz(data, request)
        else:
            lines = decode_lines(data)
            del data
            if contents := _read_special_text(path, lines, request):
                return contents
            records = delimited.text_records(lines, request.notes)
        grid = delimited.to_grid(records, request)
        return Table(grid, request).understand()


def read_labels(
    path: Path, target: str | None, sheet: str | None, max_bytes: int, notes: list[str]
) -> LabelFile:
    with _naming(path):
        data, own = read_bytes(path, max_bytes), list[str]()
        if _is_workbook(data):
            records = delimited.sheet_records(data, sheet, max_bytes, own)
        elif ".cls" in _suffixes(path):
            return LabelFile(path.name, [genepattern.read_cls(decode_lines(data))], None, True)
        else:
            records = delimited.label_records(decode_lines(data), own)
        notes.extend(f"{path.name}: {note}" for note in own)
        return LabelFile.of_records(path.name, records, target)


def _read_special_text(path: Path, lines: list[str], request: Request) -> Contents | None:
    starts = (line[:100].strip().lstrip('"') for line in lines)
    first = next((start for start in starts if start and not start.startswith("%")), "")
    suffixes = _suffixes(path)
    if ".cls" in suffixes:
        raise ValueError(
            "a .cls file holds only labels. Name the data file, and pass this one as --labels."
        )
    if first.startswith(("!Series_", "!Sample_", "!series_matrix")):
        return geo.read_series_matrix(lines, request)
    if re.match(r"#1\.[23]\b", first):
        return genepattern.read_gct(lines, request)
    if ".res" in suffixes:
        return genepattern.read_res(lines, request)
    if first.lower().startswith("@relation") or ".arff" in suffixes:
        return attributes.read_arff(lines, request)
    if _LIBSVM.match(first) or suffixes & {".libsvm", ".svm", ".svmlight"}:
        return attributes.read_libsvm(lines, request)
    return None


def _suffixes(path: Path) -> set[str]:
    return {Path(path.name.lower().removesuffix(".gz")).suffix}


def _is_workbook(data: bytes) -> bool:
    if not data.startswith(b"PK\x03\x04"):
        return False
    names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    if not any(name.endswith(".npy") or name.startswith("xl/") for name in names):
        raise ValueError("it is a zip archive, but neither .xlsx nor .npz. Unpack it first.")
    return any(name.startswith("xl/") for name in names)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Start every complaint with the file's name. Damage can make a library raise anything."""
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, PermissionError, ImportError, MemoryError):
        raise
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None
    except Exception as error:
        why = f"{type(error).__name__}: {error}"
        raise ValueError(f"{path.name}: it cannot be read, and may be damaged ({why}).") from error
