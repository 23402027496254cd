"""The files of GenePattern and GSEA: .gct and .res for expression, and .cls for labels.

A .gct file may be of version 1.2 or 1.3. In a .res file, each gene has a description and an
accession, and then a value and a detection call for each sample. Its first line names the samples,
the second describes them, and the third counts the genes. A .cls file holds classes or numeric
profiles.
"""

import re
from collections.abc import Sequence
from itertools import islice

from gpufs._utils.errors import Note, Option, OptionError
from gpufs._utils.names import listing
from gpufs.io.contents import FileContents, ReadRequest
from gpufs.io.labels import LabelFile
from gpufs.io.names import number_repeats
from gpufs.io.source import SourceFile
from gpufs.io.tables.header import filled_width
from gpufs.io.tables.layout import name_features
from gpufs.io.tables.records import Records
from gpufs.io.tables.text import TextTable

_GCT_NULL = re.compile(r"-666(\.0*)?")  # in the annotations of version 1.3

# The places of columns.
_RES_DESCRIPTION = 0
_RES_ACCESSION = 1
_RES_FIRST_SAMPLE = 2

_CLS_FIRST_LINE = re.compile(r"\d+\s+\d+\s+1|#\s*numeric", re.IGNORECASE)
_MOST_SAMPLES_SHOWN = 5


def is_gct(source: SourceFile) -> bool:
    return re.match(r"#1\.[23]\b", source.first_line()) is not None


def read_gct(source: SourceFile, request: ReadRequest) -> FileContents:
    request.expect_features_in("rows", "A .gct file")
    records = Records.split(source.lines, request.separator or "\t", request.limit)
    sizes = _read_sizes(records, 1, allowed_lengths=(2, 4))
    if len(sizes) == 2:  # version 1.2 has a column of descriptions, and no rows of annotations
        sizes += [1, 0]
    n_genes, n_samples, n_annotation_columns, n_annotation_rows = sizes
    if len(records) < 3:
        raise ValueError("it ends before its header.")

    header = _without_trailing_blanks(records.row(2))
    body = records[3:]
    body.check_width(len(header))
    samples = range(1 + n_annotation_columns, len(header))
    table = TextTable(header, body[n_annotation_rows:], request)
    _check_size(n_genes, table.n_rows, "genes")
    _check_size(n_samples, len(samples), "samples")
    X = table.matrix(samples).T

    rows = [body.row(i) for i in range(n_annotation_rows)]
    annotations: dict[str, Sequence[str]] = {
        name: _without_nulls(row[samples.start : samples.stop])
        for name, row in zip(number_repeats(row[0] for row in rows), rows, strict=True)
    }
    names, others = name_features(table, request, range(samples.start))
    return FileContents(
        X=X,
        feature_names=names,
        sample_ids=header[samples.start :],
        annotations=annotations,
        feature_annotations={name: _without_nulls(cells) for name, cells in others.items()},
        other_columns=header[: samples.start],
    )


def _without_nulls(cells: Sequence[str]) -> list[str]:
    return ["" if _GCT_NULL.fullmatch(cell) else cell for cell in cells]


def is_res(source: SourceFile) -> bool:
    if source.suffix == ".res":
        return True
    if len(source.lines) < 4 or not source.lines[2].strip().isdecimal():
        return False
    names = source.lines[0].split("\t")[_RES_FIRST_SAMPLE:]
    return any(names[::2]) and not any(names[1::2])


def read_res(source: SourceFile, request: ReadRequest) -> FileContents:
    request.expect_features_in("rows", "A .res file")
    separator = request.separator or "\t"
    header = Records.split(source.lines[:1], separator, request.limit).row(0)
    header = _without_trailing_blanks(header)
    if len(header) % 2:
        header.append("")  # above the last calls
    records = Records.split(source.lines[2:], separator, request.limit, first_line=3)
    (n_genes,) = _read_sizes(records, 0, allowed_lengths=(1,))
    table = TextTable(header, records[1:], request)
    _check_size(n_genes, table.n_rows, "genes")
    request.notes.append("Left out the detection calls.")
    names, others = name_features(table, request, [_RES_ACCESSION, _RES_DESCRIPTION])
    return FileContents(
        X=table.matrix(range(_RES_FIRST_SAMPLE, len(header), 2)).T,
        feature_names=names,
        sample_ids=header[_RES_FIRST_SAMPLE::2],
        feature_annotations=others,
        other_columns=header[:_RES_FIRST_SAMPLE],
    )


def is_cls(source: SourceFile) -> bool:
    if source.suffix == ".cls":
        return True
    lines = list(islice(filter(None, map(str.strip, source.lines)), 2))
    return (
        len(lines) == 2 and bool(_CLS_FIRST_LINE.fullmatch(lines[0])) and lines[1].startswith("#")
    )


def refuse_cls_as_data(source: SourceFile, request: ReadRequest) -> FileContents:
    problem = "a .cls file holds only labels."
    raise OptionError(f"{problem} Name the data file, and pass this one as ", Option("labels"), ".")


def read_cls_labels(source: SourceFile, request: ReadRequest) -> LabelFile:
    lines = [line.strip() for line in source.lines if line.strip()]
    if len(lines) < 3 or not lines[1].startswith("#"):
        raise ValueError(
            "a .cls file has three lines: counts, # and the classes' names, and labels."
        )
    if lines[0].startswith("#"):
        columns = _read_profiles(lines[1:])
    else:
        columns = [["class", *_read_classes(lines, request.notes)]]
    return LabelFile(name=source.path.name, columns=columns, target=request.target, is_table=False)


def _read_profiles(lines: Sequence[str]) -> list[list[str]]:
    """Return each profile as its name and then its values."""
    profiles: list[list[str]] = []
    for line in lines:
        if line.startswith("#") and not line.startswith("#N/A"):
            profiles.append([line[1:].strip()])
        elif profiles:
            profiles[-1] += line.split()
    if len(set(map(len, profiles))) != 1:
        sizes = ", ".join(f"{len(values):,} in {name!r}" for name, *values in profiles)
        raise ValueError(f"its profiles need the same number of values, but there are {sizes}.")
    return profiles


def _read_classes(lines: Sequence[str], notes: list[str]) -> list[str]:
    """Return the labels of a categorical .cls file, with any numbers replaced by their names."""
    counts = lines[0].split()
    names = lines[1][1:].split()
    labels = " ".join(lines[2:]).split()
    if not counts[0].isdecimal():
        raise ValueError("its first line must start with the number of samples.")
    _check_size(int(counts[0]), len(labels), "labels")
    if set(labels) <= set(names) or not all(map(str.isdecimal, labels)) or not names:
        return labels
    if len(counts) > 1 and counts[1] != str(len(names)):
        raise ValueError(
            f"it declares {counts[1]} classes but has {len(names)} names: {listing(names)}. Give "
            "each class one name, without spaces."
        )
    for first_number in (0, 1):
        name_of = {str(number): name for number, name in enumerate(names, first_number)}
        if set(labels) <= set(name_of):
            _note_order(labels, name_of, notes)
            return [name_of[label] for label in labels]
    return labels


def _note_order(labels: Sequence[str], name_of: dict[str, str], notes: list[str]) -> None:
    """Note which samples got which class name, if GenePattern and GSEA would disagree."""
    in_order_seen = list(dict.fromkeys(labels))
    if in_order_seen == list(name_of)[: len(in_order_seen)]:
        return
    classes = []
    for number in in_order_seen:
        samples = [str(k + 1) for k, label in enumerate(labels) if label == number]
        shown = ", ".join(
            [*samples[:_MOST_SAMPLES_SHOWN], "..."]
            if len(samples) > _MOST_SAMPLES_SHOWN
            else samples
        )
        classes.append(f"{number} is {name_of[number]!r} (samples {shown})")
    guess = (
        f"As in GenePattern, {' and '.join(classes)}. GSEA would give the names in order of "
        "first appearance; if that is meant, write the names in place of the numbers."
    )
    notes.append(Note(guess, changes_answer=True))


def _read_sizes(records: Records, number: int, allowed_lengths: tuple[int, ...]) -> list[int]:
    """Return the numbers in the record that declares the table's size."""
    cells = " ".join(records.row(number)).split() if number < len(records) else []
    if len(cells) not in allowed_lengths or not all(map(str.isdecimal, cells)):
        line = records.lines[min(number, len(records) - 1)]
        raise ValueError(f"line {line} should give the size of the table, and nothing else.")
    return [int(cell) for cell in cells]


def _check_size(declared: int, found: int, what: str) -> None:
    if declared != found:
        raise ValueError(
            f"it declares {declared:,} {what} but holds {found:,}. It may be cut short, or edited."
        )


def _without_trailing_blanks(cells: list[str]) -> list[str]:
    return cells[: filled_width(cells)]
