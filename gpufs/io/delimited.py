"""CSV, TSV and Excel sheets: finding the header."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpufs.alerts import warn
from gpufs.io.cells import MISSING, as_text, find, is_number, listing
from gpufs.io.contents import Request
from gpufs.io.grid import Grid
from gpufs.io.records import Records, guess_separator
from gpufs.io.roles import ID_NAME
from gpufs.io.source import require_size

_UNSAVED_FORMULA = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>'
)


def text_records(lines: Sequence[str], notes: list[str]) -> Records:
    return Records.split(lines, guess_separator(lines, spaces=True)).without_titles(notes)


def label_records(lines: Sequence[str], notes: list[str]) -> Records:
    """Labels may hold spaces and decimal commas, so a lone column must not be split at them."""
    filled = [line.strip() for line in lines if line.strip()]
    if filled and "," not in filled[0] and all(map(is_number, filled[1:])):
        return Records.split(lines, "\t")
    starts = {line.split()[0] for line in filled}
    return Records.split(
        lines, guess_separator(lines, spaces=len(starts) == len(filled))
    ).without_titles(notes)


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
    _warn_of_unsaved_formulas(data)
    if sheet is None and len(names) > 1:
        notes.append(f"Read the sheet {names[number]!r}, of {listing(names)}.")
    text = io.StringIO()
    padded = (
        [" ".join(cell.split("\n")) for cell in row] + [""] * (width - len(row)) for row in rows
    )
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(padded)
    return Records.split(text.getvalue().split("\n"), "\t").without_titles(notes)


def _warn_of_unsaved_formulas(data: bytes) -> None:
    archive = zipfile.ZipFile(io.BytesIO(data))
    sheets = (
        archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/")
    )
    if found := next(
        filter(None, (b"</f>" in xml and _UNSAVED_FORMULA.search(xml) for xml in sheets)), None
    ):
        warn(
            f"Some formulas have no saved value, first in cell {found[1].decode()}, and read "
            "as missing. Open the workbook in a spreadsheet and save it again."
        )


def to_grid(records: Records, request: Request) -> Grid:
    first = records.header()
    if request.header is not False:
        grid = Grid.of_records(first, records[1:], request.decimal)
        if request.header or len(first) != records.widths[0] or _has_names(grid, request):
            return grid
        if _has_numbers_for_names(grid, request):
            request.notes.append(
                f"Line {records.lines[0]} is taken as the header; else pass --header no."
            )
            return grid
        request.notes.append(f"Line {records.lines[0]} is taken as data; else pass --header yes.")
    numbered = [str(number) for number in range(1, len(first) + 1)]
    return replace(Grid.of_records(numbered, records, request.decimal), has_header=False)


def _above_numbers(grid: Grid) -> list[str]:
    numeric = grid.is_word.mean(axis=0) < 0.5
    return [cell for cell, holds_numbers in zip(grid.header, numeric, strict=True) if holds_numbers]


def _has_names(grid: Grid, request: Request) -> bool:
    above, target = _above_numbers(grid), request.target
    if not above or any(cell not in MISSING and not is_number(cell) for cell in above):
        return True
    names_target = target and not is_number(target) and find(target, grid.header)
    return bool(names_target or ID_NAME.fullmatch(grid.header[0]))


def _has_numbers_for_names(grid: Grid, request: Request) -> bool:
    """They count, or they are whole and distinct beside a word that is no id itself."""
    above, corner = _above_numbers(grid), grid.header[0]
    values = np.array([float(cell.replace(",", ".")) for cell in above if is_number(cell)])
    if request.labels and not is_number(corner) and request.labels.knows([corner]):
        return False
    if len(values) > 2 and np.array_equal(values, values[0] + np.arange(len(values))):
        return True
    is_title = not any(map(str.isdigit, corner))
    return is_title and not (values % 1).any() and len(set(values)) == len(values)
