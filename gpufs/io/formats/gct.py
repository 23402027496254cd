"""GenePattern's .gct files, of versions 1.2 and 1.3."""

import re
from collections.abc import Sequence

from gpufs.io.contents import Contents, Request
from gpufs.io.names import number_repeats
from gpufs.io.source import Source
from gpufs.io.tables.layout import name_features
from gpufs.io.tables.records import Records
from gpufs.io.tables.text import TextTable

_NULL = re.compile(r"-666(\.0*)?")  # in the annotations of version 1.3


def matches(source: Source) -> bool:
    return re.match(r"#1\.[23]\b", source.first_line()) is not None


def read(source: Source, request: Request) -> Contents:
    request.expect_features_in("rows", "A .gct file")
    records = Records.split(source.lines, request.separator or "\t", request.limit)
    sizes = read_sizes(records, 1, allowed_lengths=(2, 4))
    if len(sizes) == 2:  # version 1.2 has a column of descriptions, and no rows of annotations
        sizes += [1, 0]
    n_genes, n_samples, n_annotation_columns, n_annotation_rows = sizes
    if len(records) < 3:
        raise ValueError("it ends before its header.")

    header = without_trailing_blanks(records.row(2))
    body = records[3:]
    body.check_width(len(header))
    samples = range(1 + n_annotation_columns, len(header))
    table = TextTable(header, body[n_annotation_rows:], request)
    check_size(n_genes, table.n_rows, "genes")
    check_size(n_samples, len(samples), "samples")
    X = table.matrix(samples).T

    rows = [body.row(i) for i in range(n_annotation_rows)]
    annotations: dict[str, Sequence[str]] = {
        name: _without_nulls(row[samples.start : samples.stop])
        for name, row in zip(number_repeats(row[0] for row in rows), rows, strict=True)
    }
    names, others = name_features(table, request, range(samples.start))
    return Contents(
        X=X,
        feature_names=names,
        sample_ids=header[samples.start :],
        annotations=annotations,
        feature_annotations={name: _without_nulls(cells) for name, cells in others.items()},
        other_columns=header[: samples.start],
    )


def _without_nulls(cells: Sequence[str]) -> list[str]:
    return ["" if _NULL.fullmatch(cell) else cell for cell in cells]


def read_sizes(records: Records, number: int, allowed_lengths: tuple[int, ...]) -> list[int]:
    """Return the numbers in the record that declares the table's size."""
    cells = " ".join(records.row(number)).split() if number < len(records) else []
    if len(cells) not in allowed_lengths or not all(map(str.isdecimal, cells)):
        line = records.lines[min(number, len(records) - 1)]
        raise ValueError(f"line {line} should give the size of the table, and nothing else.")
    return [int(cell) for cell in cells]


def check_size(declared: int, found: int, what: str) -> None:
    if declared != found:
        raise ValueError(
            f"it declares {declared:,} {what} but holds {found:,}. It may be cut short, or edited."
        )


def without_trailing_blanks(cells: list[str]) -> list[str]:
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]
