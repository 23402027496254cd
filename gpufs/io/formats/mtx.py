"""Matrix Market files, with the lists of genes and barcodes of 10x Genomics or STARsolo."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gpufs._utils.warnings import warn
from gpufs.io import companions
from gpufs.io.arrays import read_arrays
from gpufs.io.contents import Contents, Request
from gpufs.io.formats.mtx_entries import read_matrix
from gpufs.io.formats.tenx import IDS, SYMBOLS, TYPES, with_genes
from gpufs.io.source import Source
from gpufs.io.tables.records import split_cells

_FEATURE_COLUMNS = (IDS, SYMBOLS, TYPES, "chromosome", "start", "end")  # the last of a multiome


def matches(source: Source) -> bool:
    return source.head.startswith(b"%%MatrixMarket")


def read(source: Source, request: Request) -> Contents:
    features_file = companions.features_file(source.path)
    barcodes_file = companions.barcodes_file(source.path)
    is_10x = bool(features_file or barcodes_file)
    X = read_matrix(source, request.limit, compact=is_10x)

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
    source: Source, path: Path, shape: tuple[int, int], request: Request
) -> list[list[str]]:
    """Return the columns of a list of features or barcodes, without any quotes that R added.

    A list that does not fit has none, if it could belong to another matrix.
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
    request.limit.check_matrix(len(rows) * width, 0)  # every cell becomes a string
    return [[row[j].strip(' "') if j < len(row) else "" for row in rows] for j in range(width)]


def _find_separator(lines: Sequence[str]) -> str:
    """Return a tab, unless there is none and most lines have a spreadsheet's separator."""
    if any("\t" in line.strip() for line in lines):
        return "\t"
    counts = {mark: sum(mark in line for line in lines) for mark in ";,"}
    commonest = max(counts, key=counts.__getitem__)
    return commonest if 2 * counts[commonest] > len(lines) else "\t"
