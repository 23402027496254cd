"""PLINK's .raw files: six columns on each sample, and then its allele counts."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gpufs.io.cells import to_number
from gpufs.io.contents import Contents, Request
from gpufs.io.source import Source
from gpufs.io.tables.layout import read_table
from gpufs.io.tables.records import Records
from gpufs.io.tables.roles import Role
from gpufs.io.tables.text import TextTable

_HEADER = re.compile(r'#?FID"?([\s,;])\W*IID\W+PAT\W+MAT\W+SEX\W+PHENO(TYPE|1)\b')
_N_ANNOTATIONS = 6
_UNKNOWN = -9
_CASE_CONTROL = {0, 1, 2}  # in which 0 is unknown too


def matches(source: Source) -> bool:
    return _HEADER.match(source.first_line()) is not None


def read(source: Source, request: Request) -> Contents:
    request.expect_features_in("columns", "A PLINK .raw file")
    start = _HEADER.match(source.first_line())
    assert start is not None
    records = Records.split(source.lines, request.separator or start[1], request.limit)
    table = TextTable(records.row(0), records[1:], request)
    header = table.header[:_N_ANNOTATIONS]
    contents = read_table(
        table,
        replace(request, features_in="columns", id_column=header[1]),
        declared=dict.fromkeys(range(_N_ANNOTATIONS), Role.PEDIGREE),
    )
    return with_phenotype(contents, header, request)


def with_phenotype(contents: Contents, header: Sequence[str], request: Request) -> Contents:
    """Make PLINK's codes for "unknown" missing, and take any phenotype as the usual target.

    `header` names the six annotations, from the family's id to the phenotype.
    """
    _, _, *parents_and_sex, phenotype = header
    annotations = dict(contents.annotations)
    for name in parents_and_sex:
        annotations[name] = _without(0, annotations[name])
    cells = _without(_UNKNOWN, annotations[phenotype])
    values = {to_number(cell) for cell in cells if cell not in request.missing}
    is_case_control = 2 in values and values <= _CASE_CONTROL
    annotations[phenotype] = _without(0, cells) if is_case_control else cells
    target = contents.target or (phenotype if values else None)
    return replace(contents, annotations=annotations, target=target)


def _without(code: int, cells: Sequence[str]) -> Sequence[str]:
    """Return the cells, with those that hold a code for "unknown" made empty."""
    return ["" if to_number(cell) == code else cell for cell in cells]
