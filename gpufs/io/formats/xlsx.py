"""Excel workbooks. A sheet becomes tab-separated records, and is then read as text is."""

import csv
import io
import re
import zipfile
from typing import Any

from gpufs._utils.errors import Note, Option
from gpufs._utils.names import find, listing
from gpufs._utils.warnings import warn
from gpufs.io.cells import as_text
from gpufs.io.contents import FileContents, ReadRequest
from gpufs.io.formats import delimited
from gpufs.io.labels import LabelFile
from gpufs.io.source import BYTES_PER_NUMBER, SizeLimit, SourceFile
from gpufs.io.tables.records import Records

_FORMULA = rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^>]*>[^<]*</f>)'
_FORMULA_WITHOUT_VALUE = re.compile(_FORMULA + rb"(<v ?/>|<v></v>)?</c>")
_FORMULA_WITH_ZERO = re.compile(_FORMULA + rb"<v>0</v></c>")
_NEVER_CALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')


def is_xlsx(source: SourceFile) -> bool:
    archive = source.archive
    return archive is not None and any(name.startswith("xl/") for name in archive.namelist())


def read_xlsx(source: SourceFile, request: ReadRequest) -> FileContents:
    return delimited.read_records(_read_sheet(source, request, Option("sheet")), request)


def read_xlsx_labels(source: SourceFile, request: ReadRequest) -> LabelFile:
    records = _read_sheet(source, request, Option("labels_sheet"))
    return delimited.read_label_records(source.path.name, records, request)


def _read_sheet(source: SourceFile, request: ReadRequest, option: Option) -> Records:
    """Return the sheet that is asked for, or the fullest that is visible, numbered by its rows."""
    from openpyxl import load_workbook

    sheets = load_workbook(io.BytesIO(source.data), read_only=True, data_only=True).worksheets
    names = [sheet.title for sheet in sheets]
    if request.sheet is None:
        candidates = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    else:
        candidates = [sheets[k] for k in find(request.sheet, names)]
    if not candidates:
        raise ValueError(f"it has no sheet {request.sheet!r}, only {listing(names)}.")
    titled_rows = ((sheet.title, _read_rows(sheet, request.limit)) for sheet in candidates)
    title, rows = max(titled_rows, key=lambda pair: _count_filled(pair[1]))
    assert source.archive is not None
    _warn_of_unsaved_formulas(source.archive)
    if request.sheet is None and len(names) > 1:
        guess = f"Read the sheet {title!r}, of {listing(names)}"
        request.notes.append(Note(f"{guess}; else pass ", option, ".", changes_answer=True))

    width = max(map(len, rows), default=0)
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(row + [""] * (width - len(row)) for row in rows)
    return Records.split(text.getvalue().split("\n"), "\t", request.limit)


def _read_rows(sheet: Any, limit: SizeLimit) -> list[list[str]]:
    sheet.reset_dimensions()  # the recorded ones can be wrong
    rows: list[list[str]] = []
    width = 1
    n_characters = 0  # the file stores a repeated string once
    for values in sheet.iter_rows(values_only=True):
        n_characters += sum(len(value) for value in values if isinstance(value, str))
        width = max(width, len(values))
        limit.check(n_characters + BYTES_PER_NUMBER * width * (len(rows) + 1))
        rows.append([" ".join(as_text(value).splitlines()) for value in values])
    return rows


def _count_filled(rows: list[list[str]]) -> int:
    return sum(bool(cell) for row in rows for cell in row)


def _warn_of_unsaved_formulas(archive: zipfile.ZipFile) -> None:
    """Warn of formulas that a program wrote without calculating them: it saves nothing, or 0."""
    is_uncalculated = _NEVER_CALCULATED.search(archive.read("xl/workbook.xml")) is not None
    for name in archive.namelist():
        xml = archive.read(name) if name.startswith("xl/worksheets/") else b""
        if b"</f>" not in xml:
            continue
        read_as = "missing"
        found = _FORMULA_WITHOUT_VALUE.search(xml)
        if not found and is_uncalculated:
            read_as = "0"
            found = _FORMULA_WITH_ZERO.search(xml)
        if found:
            warn(
                f"Some formulas have no saved value, first in cell {found[1].decode()}, and read "
                f"as {read_as}. Open the workbook in a spreadsheet, recalculate it and save it."
            )
            return
