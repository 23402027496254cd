"""GEO series matrices."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from gpufs.io.contents import FileContents, ReadRequest
from gpufs.io.source import SourceFile
from gpufs.io.tables.records import Records, split_cells
from gpufs.io.tables.text import TextTable

_TABLE_MARKS = ("!series_matrix_table_", '"!series_matrix_table_')

Rows = dict[str, list[list[str]]]  # the rows of each name, with a cell for each sample


def is_geo(source: SourceFile) -> bool:
    return source.first_line().startswith(("!Series_", "!Sample_", "!series_matrix"))


def read_geo(source: SourceFile, request: ReadRequest) -> FileContents:
    request.expect_features_in("rows", "A GEO series matrix")
    lines = source.lines
    marks = [k for k, line in enumerate(lines) if line.startswith(_TABLE_MARKS)]
    if len(marks) != 2:
        raise ValueError("its table has no beginning or no end. The download may be cut short.")
    begin, end = marks
    separator = request.separator or "\t"
    records = Records.split(lines[begin + 1 : end], separator, request.limit, first_line=begin + 2)
    if len(records) == 1:
        raise ValueError(
            "its table is empty. GEO keeps the values of such a series, as of most RNA-seq, in "
            "supplementary files."
        )
    table = TextTable(records.row(0), records[1:], request)
    ids = table.header[1:]
    rows = _sample_rows(lines[:begin], separator, len(ids), request)
    return FileContents(
        X=table.matrix(range(1, len(table.header))).T,
        feature_names=table.column(0),
        sample_ids=ids,
        annotations=_annotations(rows, request),
        other_columns=table.header[:1],
    )


def _sample_rows(
    lines: Sequence[str], separator: str, n_samples: int, request: ReadRequest
) -> Rows:
    rows: Rows = defaultdict(list)
    for entry in _entries(lines):
        if not entry.lstrip('"').startswith("!Sample_"):
            continue
        name, *cells = split_cells(entry, separator)
        if len(cells) >= n_samples and not any(cells[n_samples:]):
            rows[name.removeprefix("!Sample_")].append(cells[:n_samples])
        else:
            request.notes.append(f"Left out a row {name!r}, which has no cell for each sample.")
    return rows


def _entries(lines: Sequence[str]) -> Iterator[str]:
    """Yield the entries above the table. Each starts with !, and may hold line breaks."""
    entry: list[str] = []
    for line in lines:
        if line.startswith(("!", '"!')):
            yield " ".join(entry)
            entry = []
        entry.append(line)
    yield " ".join(entry)


def _annotations(rows: Rows, request: ReadRequest) -> dict[str, Sequence[str]]:
    """Return the characteristics, and the other rows that differ among the samples."""
    found: Rows = {}
    for name, own_rows in rows.items():
        if name.startswith("characteristics"):
            channel = " (ch2)" if name.endswith("ch2") else ""
            found |= {key + channel: each for key, each in _by_key(own_rows, request).items()}
    for name, own_rows in rows.items():
        if name.startswith("characteristics") and len(own_rows) > 1:
            own_rows = [row for row in own_rows if any(cell and ":" not in cell for cell in row)]
        found[f"Sample_{name}" if name in found else name] = [
            row for row in own_rows if len(set(row)) > 1
        ]

    annotations: dict[str, Sequence[str]] = {}
    for name, own_rows in found.items():
        different = list(dict.fromkeys(map(tuple, own_rows)))
        for number, row in enumerate(different, start=1):
            annotations[name if len(different) == 1 else f"{name} ({number})"] = row
    return annotations


def _by_key(rows: Sequence[Sequence[str]], request: ReadRequest) -> Rows:
    """Gather cells of the form `key: value` by their keys, since one row may hold several."""
    n_samples = len(rows[0])
    found: Rows = defaultdict(list)
    spelling: dict[str, str] = {}
    n_rows = 0
    for sample, cells in enumerate(zip(*rows, strict=True)):
        times_seen = Counter[str]()
        for cell in cells:
            key, colon, value = cell.partition(":")
            if not colon:
                continue
            key = spelling.setdefault("".join(key.casefold().split()), key.strip())
            if times_seen[key] == len(found[key]):
                n_rows += 1
                request.limit.check_matrix(n_rows, n_samples, n_values=n_rows * n_samples)
                found[key].append([""] * n_samples)
            found[key][times_seen[key]][sample] = value.strip()
            times_seen[key] += 1
    return found
