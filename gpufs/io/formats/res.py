"""GenePattern's .res files.

After a description and an accession, each sample has a value and a detection call. The first line
names the samples, the second describes them, and the third counts the genes.
"""

from gpufs.io.contents import Contents, Request
from gpufs.io.formats.gct import check_size, read_sizes, without_trailing_blanks
from gpufs.io.source import Source
from gpufs.io.tables.layout import name_features
from gpufs.io.tables.records import Records
from gpufs.io.tables.text import TextTable

_DESCRIPTION = 0
_ACCESSION = 1
_FIRST_SAMPLE = 2


def matches(source: Source) -> bool:
    if source.suffix == ".res":
        return True
    if len(source.lines) < 4 or not source.lines[2].strip().isdecimal():
        return False
    names = source.lines[0].split("\t")[_FIRST_SAMPLE:]
    return any(names[::2]) and not any(names[1::2])


def read(source: Source, request: Request) -> Contents:
    request.expect_features_in("rows", "A .res file")
    separator = request.separator or "\t"
    header = Records.split(source.lines[:1], separator, request.limit).row(0)
    header = without_trailing_blanks(header)
    if len(header) % 2:
        header.append("")  # above the last calls
    records = Records.split(source.lines[2:], separator, request.limit, first_line=3)
    (n_genes,) = read_sizes(records, 0, allowed_lengths=(1,))
    table = TextTable(header, records[1:], request)
    check_size(n_genes, table.n_rows, "genes")
    request.notes.append("Left out the detection calls.")
    names, others = name_features(table, request, [_ACCESSION, _DESCRIPTION])
    return Contents(
        X=table.matrix(range(_FIRST_SAMPLE, len(header), 2)).T,
        feature_names=names,
        sample_ids=header[_FIRST_SAMPLE::2],
        feature_annotations=others,
        other_columns=header[:_FIRST_SAMPLE],
    )
