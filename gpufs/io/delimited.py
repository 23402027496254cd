"""CSV, TSV and Excel sheets: finding the header."""

import csv
import io
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpufs.io.cells import MISSING, as_text, find, is_number, listing
from gpufs.io.grid import Grid
from gpufs.io.records import Records, guess_separator
from gpufs.io.source import require_size


def text_records(lines: Sequence[str], notes: list[str], spaces: bool) -> Records:
    return Records.split(lines, guess_separator(lines, spaces)).without_titles(notes)


def sheet_records(data: bytes, sheet: str | None, max_bytes: int, notes: list[str]) -> Records:
    """Write a sheet as tab-separated records, numbered by its own rows."""
    from openpyxl import load_workbook

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of styles and other things that are not read
        book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        names = [each.title for each in book.worksheets]
        chosen = range(len(names)) if sheet is None else find(sheet, names)
        if not chosen:
            raise ValueError(f"it has no sheet {sheet!r}, only {listing(names)}.")
        filled = []
        for number in chosen:
            page, rows, width = book.worksheets[number], [], 0
            page.reset_dimensions()  # the recorded ones can be wrong
            for row in page.iter_rows(values_only=True):
                rows.append([as_text(cell) for cell in row])
                width = max(width, len(row))
                require_size(8 * width * len(rows), max_bytes)
            filled.append((sum(bool(cell) for row in rows for cell in row), number, rows, width))
    _, number, rows, width = max(filled, key=lambda each: each[0])
    if sheet is None and len(names) > 1:
        notes.append(
            f"Read the sheet {names[number]!r}, of {listing(names)}; --sheet names another."
        )
    text = io.StringIO()
    padded = (
        [" ".join(cell.split("\n")) for cell in row] + [""] * (width - len(row)) for row in rows
    )
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(padded)
    return Records.split(text.getvalue().split("\n"), "\t").without_titles(notes)


def to_grid(records: Records, target: str | None, decimal: str | None, notes: list[str]) -> Grid:
    first = records.header()
    grid = Grid.of_records(first, records[1:], decimal)
    if len(first) != records.widths[0] or _is_header(grid, target):
        return grid
    notes.append(f"Line {records.lines[0]} is taken as data, so columns are named by number.")
    numbered = [str(number) for number in range(1, len(first) + 1)]
    return replace(Grid.of_records(numbered, records, decimal), has_header=False)


def _is_header(grid: Grid, target: str | None) -> bool:
    """A header has a name above some numbers, or numbers that can only be names."""
    cells = grid.header
    numeric = ~grid.is_word.any(axis=0) | (grid.is_word.mean(axis=0) < 0.5)
    above = [cell for cell, holds_numbers in zip(cells, numeric, strict=True) if holds_numbers]
    if any(cell not in MISSING and not is_number(cell) for cell in above):
        return True
    if not above or not cells[0] or (target and not is_number(target) and find(target, cells)):
        return True
    values = np.array([float(cell.replace(",", ".")) for cell in above if is_number(cell)])
    if np.array_equal(values, values[:1] + np.arange(len(values))):
        return True
    # Sample numbers are whole and distinct, and stand beside a title for the features' names.
    return bool(not numeric[0] and not (values % 1).any() and len(set(values)) == len(values))
