"""CSV, TSV and other delimited text."""

import re
from dataclasses import replace

from gpufs.io.cells import is_number
from gpufs.io.contents import FileContents, ReadRequest
from gpufs.io.labels import LabelFile
from gpufs.io.source import SourceFile
from gpufs.io.tables.header import first_row, skip_titles_and_comments
from gpufs.io.tables.layout import read_table
from gpufs.io.tables.records import Records, guess_separator
from gpufs.io.tables.roles import Role
from gpufs.io.tables.text import TextTable

_PLINK_HEADER = re.compile(r"#?(FID +)?IID ", re.IGNORECASE)  # the ids below it may recur
_OLINK_HEADER_ROWS = 10  # at most, with its titles
_OLINK_FOOTER = re.compile(
    r"(max |plate )?lod|[lu]loq|missing data freq.*|normalization|assay warning|lowest quant.*",
    re.IGNORECASE,
)


def is_delimited(source: SourceFile) -> bool:
    """Take any text that no other format has claimed."""
    return True


def read_delimited(source: SourceFile, request: ReadRequest) -> FileContents:
    separator = request.separator or guess_separator(source.lines, allow_spaces=True)
    return read_records(Records.split(source.lines, separator, request.limit), request)


def read_delimited_labels(source: SourceFile, request: ReadRequest) -> LabelFile:
    # Labels may hold spaces and decimal commas, so a lone column must not be split at them.
    filled = [line.strip() for line in source.lines if line.strip()]
    if filled and "," not in filled[0] and all(map(is_number, filled[1:])):
        separator = "\t"
    elif _mixes_spaces_and_tabs(filled):
        separator = " "
    else:
        plain = [line for line in filled if not line.startswith("#")]
        starts_with_ids = len({line.split()[0] for line in plain}) == len(plain)
        starts_with_ids |= _PLINK_HEADER.match(source.first_line()) is not None
        separator = guess_separator(source.lines, starts_with_ids, request.separator)
    records = Records.split(source.lines, separator, request.limit)
    return read_label_records(source.path.name, records, request)


def _mixes_spaces_and_tabs(lines: list[str]) -> bool:
    """Tell whether a PLINK file is a table only if any white space separates its cells."""
    if not lines or not _PLINK_HEADER.match(lines[0].expandtabs()):
        return False
    n_tabs = {line.count("\t") for line in lines}
    return len(n_tabs) > 1 and len({len(line.split()) for line in lines}) == 1


def read_records(records: Records, request: ReadRequest) -> FileContents:
    top = [records.row(k)[0].casefold() for k in range(min(len(records), _OLINK_HEADER_ROWS))]
    if "assay" in top and "olinkid" in top:
        return _read_olink(records, top, request)
    return read_table(
        TextTable.from_records(skip_titles_and_comments(records, request), request), request
    )


def _read_olink(records: Records, top: list[str], request: ReadRequest) -> FileContents:
    """Read Olink's wide export, whose samples stand between rows that describe the assays."""
    request.expect_features_in("columns", "Olink's wide export")
    header = ["SampleID", *records.row(top.index("assay"))[1:]]
    olink_ids = records.row(top.index("olinkid"))[: len(header)]
    start = 1 + max(k for k, name in enumerate(top) if name in ("assay", "olinkid", "unit"))
    below = records[start:]
    footer = [k for k, name in enumerate(below.columns([0])[0]) if _OLINK_FOOTER.fullmatch(name)]
    table = TextTable(header, below.without(footer), request)
    request.notes.append("This is Olink's wide export, and its features are named by 'Assay'.")
    declared = {j: Role.ANNOTATION for j, cell in enumerate(olink_ids) if not cell}
    return read_table(table, replace(request, features_in="columns"), declared)


def read_label_records(name: str, records: Records, request: ReadRequest) -> LabelFile:
    records = skip_titles_and_comments(records, request)
    first = first_row(records)
    body = records[1:]
    body.check_width(len(first))
    request.limit.check_strings(len(body) * len(first))
    below = body.columns(range(len(first)))
    columns = [[cell, *cells] for cell, cells in zip(first, below, strict=True)]
    columns = [column for column in columns if any(column)]
    if not columns:
        raise ValueError("it holds no table.")
    return LabelFile(name=name, columns=columns, target=request.target, id_column=request.id_column)
