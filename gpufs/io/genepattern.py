"""GenePattern's .gct, .res and .cls files."""

from collections.abc import Sequence

from gpufs.io.contents import Contents, Request
from gpufs.io.grid import Grid
from gpufs.io.records import Records


def read_gct(lines: Sequence[str], request: Request) -> Contents:
    request.expect_features_in("rows", "A .gct file")
    records = Records.split(lines, "\t")
    counts = _counts(records, 1, (2, 4))
    n_genes, n_samples, n_about_genes, n_about_samples = (*counts, 1, 0)[:4]  # 1.2 has two counts
    if len(records) < 3:
        raise ValueError("it ends before its header.")
    grid = Grid.of_records(_trimmed(records.row(2)), records[3:], request.decimal)
    rows, columns = (
        range(n_about_samples, len(grid.numbers)),
        range(1 + n_about_genes, len(grid.header)),
    )
    _require_counts(n_genes, len(rows), "genes")
    _require_counts(n_samples, len(columns), "samples")
    fields = {grid.row(i)[0]: grid.row(i)[columns.start : columns.stop] for i in range(rows.start)}
    ids = grid.header[columns.start :]
    return Contents(grid.take(rows, columns).T, grid.column(0)[rows.start :], ids, fields)


def read_res(lines: Sequence[str], request: Request) -> Contents:
    """After a description and an accession, each sample has a value and a detection call."""
    request.expect_features_in("rows", "A .res file")
    header = _trimmed(Records.split(lines[:1], "\t").row(0))
    records = Records.split(lines[2:], "\t", first_line=3)  # the second line describes the samples
    (n_genes,) = _counts(records, 0, (1,))
    grid = Grid.of_records(header + [""] * (len(header) % 2), records[1:], request.decimal)
    _require_counts(n_genes, len(grid.numbers), "genes")
    request.notes.append("Left out the descriptions and the detection calls.")
    X = grid.take(range(n_genes), range(2, len(header), 2)).T
    return Contents(X, grid.column(1), header[2::2])


def read_cls(lines: Sequence[str]) -> list[str]:
    rows = [line.split() for line in lines if line.strip()]
    if len(rows) < 3 or not rows[1][0].startswith("#"):
        raise ValueError(
            "a .cls file has three lines: counts, # and the classes' names, and labels."
        )
    labels = [label for row in rows[2:] for label in row]
    if rows[0][0].startswith("#"):  # "#numeric"
        return labels
    if not rows[0][0].isdigit():
        raise ValueError("its first line must start with the number of samples.")
    _require_counts(int(rows[0][0]), len(labels), "labels")
    names = " ".join(rows[1])[1:].split()
    for first in (0, 1):
        name_of = {str(number): name for number, name in enumerate(names, first)}
        if set(labels) <= set(name_of) and not set(labels) <= set(names):
            return [name_of[label] for label in labels]
    return labels


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell), default=0)]


def _counts(records: Records, number: int, allowed: tuple[int, ...]) -> list[int]:
    cells = " ".join(records.row(number)).split() if number < len(records) else []
    if len(cells) not in allowed or not all(map(str.isdigit, cells)):
        line = records.lines[min(number, len(records) - 1)]
        raise ValueError(f"line {line} should give the size of the table, and nothing else.")
    return [int(cell) for cell in cells]


def _require_counts(declared: int, found: int, what: str) -> None:
    if declared != found:
        raise ValueError(
            f"it declares {declared:,} {what} but holds {found:,}. It may be cut short, or edited."
        )
