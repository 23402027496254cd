"""PLINK's .raw files, and the ids and missing codes that its other files share with them.

A .raw file has six columns on each sample, and then its allele counts.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from gpufs._utils.names import find
from gpufs.io.cells import to_number
from gpufs.io.contents import Contents, Request, without_names
from gpufs.io.labels import LabelFile
from gpufs.io.names import plink_id, with_families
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
    contents = with_phenotype(contents, header, request)
    used = [contents.target] if request.labels is None else []
    request.notes[:] = filter(None, [without_names(note, used) for note in request.notes])
    return contents


def with_phenotype(contents: Contents, header: Sequence[str], request: Request) -> Contents:
    """Name the samples, make PLINK's "unknown" missing, and take any phenotype as the target.

    `header` names the six annotations, from the family's id to the phenotype.
    """
    family, individual, *parents_and_sex, phenotype = header
    annotations = dict(contents.annotations)
    for name in parents_and_sex:
        annotations[name] = _without(0, annotations[name])
    annotations[phenotype] = _known_phenotypes(annotations[phenotype], request)
    has_phenotype = not request.missing.issuperset(annotations[phenotype])
    return replace(
        contents,
        sample_ids=_sample_ids(annotations[family], annotations[individual], request),
        annotations=annotations,
        target=contents.target or (phenotype if has_phenotype else None),
    )


def with_unknowns_missing(labels: LabelFile, request: Request) -> LabelFile:
    """Make PLINK's codes for "unknown" missing, if the label file is a phenotype file."""
    if not labels.plink_ids:
        return labels
    variables = [j for j, name in enumerate(labels.header) if not plink_id(name)]
    targets = find(labels.target, labels.header) or variables
    columns = list(labels.columns)
    for j in variables:
        name, *cells = columns[j]
        # In a covariate, such as a stage, 0 beside 1 and 2 is a value.
        known = _known_phenotypes(cells, request) if j in targets else _without(_UNKNOWN, cells)
        columns[j] = [name, *known]
    return replace(labels, columns=columns)


def _sample_ids(
    families: Sequence[str], individuals: Sequence[str], request: Request
) -> Sequence[str]:
    """Return the IIDs, with their FIDs if an IID repeats here or in the phenotype file."""
    pairs = with_families(families, individuals)
    iid_columns = [individuals]
    if labels := request.labels:
        first_row = " ".join(labels.header).split()
        if len(first_row) > 2 and " ".join(first_row[:2]) in pairs:
            raise ValueError(
                f"{labels.name} starts with a sample's FID and IID. Put a header above it, such "
                "as 'FID IID status'."
            )
        if "FID" in labels.plink_ids:
            iid_columns.append(labels.plink_ids["IID"])
    if all(len(set(column)) == len(column) for column in iid_columns):
        return individuals
    request.notes.append("Samples are named by FID and IID, since some IIDs repeat.")
    return pairs


def _known_phenotypes(cells: Sequence[str], request: Request) -> Sequence[str]:
    """Return the cells with -9 made empty, and 0 too if they are cases and controls."""
    cells = _without(_UNKNOWN, cells)
    missing = request.missing
    values = {to_number(cell) for cell in cells if cell not in missing}
    is_case_control = 2 in values and values <= _CASE_CONTROL
    return _without(0, cells) if is_case_control else cells


def _without(code: int, cells: Sequence[str]) -> Sequence[str]:
    """Return the cells, with a code for "unknown", or PLINK 2's NONE, made empty."""
    return ["" if to_number(cell) == code or cell == "NONE" else cell for cell in cells]
