"""GEO series matrices."""

from collections.abc import Sequence

from gpufs.io.contents import Contents, Request
from gpufs.io.grid import Grid
from gpufs.io.records import Records, split_cells


def read_series_matrix(lines: Sequence[str], request: Request) -> Contents:
    request.expect_features_in("rows", "A GEO series matrix")
    marks = [
        k
        for k, line in enumerate(lines)
        if line[:24].lstrip('"').startswith("!series_matrix_table_")
    ]
    if len(marks) != 2:
        raise ValueError("its table has no beginning or no end. The download may be cut short.")
    records = Records.split(lines[marks[0] + 1 : marks[1]], "\t", first_line=marks[0] + 2)
    if len(records) == 1:
        raise ValueError(
            "its table is empty. GEO keeps the values of such a series, as of most RNA-seq, in "
            "supplementary files."
        )
    grid = Grid.of_records(records.row(0), records[1:], request.decimal)
    ids = grid.header[1:]
    X = grid.take(range(len(grid.numbers)), range(1, len(grid.header))).T
    return Contents(X, grid.column(0), ids, _fields(lines[: marks[0]], len(ids)))


def _fields(lines: Sequence[str], n_samples: int) -> dict[str, Sequence[str]]:
    """Gather characteristics by their own keys, since a row may hold different ones."""
    characteristics: dict[str, list[str]] = {}
    others: dict[str, list[str]] = {}
    for name, *cells in (split_cells(line, "\t") for line in lines):
        if name.startswith("!Sample_") and len(cells) == n_samples:
            name = name.removeprefix("!Sample_")
            others.setdefault(name, cells)
            for sample, cell in enumerate(cells if name.startswith("characteristics") else ()):
                key, colon, value = (part.strip() for part in cell.partition(":"))
                if colon:
                    key += " (ch2)" * name.endswith("ch2")
                    characteristics.setdefault(key, [""] * n_samples)[sample] = value
    varying = {name: cells for name, cells in others.items() if len(set(cells)) > 1}
    return {**characteristics, **{k: v for k, v in varying.items() if k not in characteristics}}
