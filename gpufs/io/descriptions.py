"""What each feature is, in words: from the data file's own annotations, or from another table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.names import find, listing, unnumbered
from gpufs.io.cells import MISSING_AMONG_NUMBERS
from gpufs.io.contents import ReadRequest
from gpufs.io.dataset import Dataset
from gpufs.io.formats import read_labels
from gpufs.io.names import is_row_index, number_repeats
from gpufs.io.source import SizeLimit

# Patterns for the names of columns, the most descriptive first. A title leads, since in a table
# that has both, the description is of the probe and not of the gene.
_DESCRIPTIVE = ("title", r"descr|(\b|_)desc\b|definition", "symbol", "name|^genes?$")
_MOST_LISTED = 30


def describe_features(
    dataset: Dataset, annotate: str | None, max_size: int | str
) -> tuple[np.ndarray, str | None]:
    """Return each feature's description or None, and a note on their source if there are any.

    Parameters
    ----------
    annotate : str or None
        The name of one of `dataset.feature_annotations`, or else the path of a table that lists
        the features by name. None takes the data set's most descriptive annotation.
    max_size : int or str
        The limit on what that table becomes in memory.
    """
    names = dataset.feature_names.tolist()
    own = dataset.feature_annotations
    if annotate is None:
        column = _most_descriptive(own, names)
        if column is None:
            return np.full(len(names), None), None
    elif found := find(annotate, list(own)):
        column = list(own)[found[0]]
    elif Path(annotate).exists() and not Path(annotate).is_dir():
        return _join_table(Path(annotate), names, SizeLimit.parse(max_size))
    else:
        raise OptionError(
            Option("annotate"),
            f" names {annotate!r}, which is neither a file nor one of the data's columns that "
            f"describe features: {listing(list(own), _MOST_LISTED) or 'it has none'}.",
        )
    descriptions = _descriptions(own[column], names)
    note = f"The descriptions are the data's {column!r}."
    return descriptions, note if any(descriptions) else None


def _join_table(
    path: Path, names: Sequence[str], limit: SizeLimit
) -> tuple[np.ndarray, str | None]:
    """Return each feature's description from a table, and a note on their source.

    The table is joined by whichever of its columns holds the most feature names.
    """
    table = read_labels(path, ReadRequest(limit=limit))
    header = number_repeats(name or f"column {j + 1}" for j, name in enumerate(table.header))
    columns = dict(zip(header, table.columns, strict=True))

    plain_names = [unnumbered(name) for name in names]
    rows_by_key = {key: _find_rows(cells, names, plain_names) for key, cells in columns.items()}
    key = min(rows_by_key, key=lambda each: rows_by_key[each].count(None))
    rows = rows_by_key[key]
    n_matched = len(rows) - rows.count(None)
    if n_matched == 0:
        raise ValueError(
            f"{path.name} names none of the features, which include {listing(names, 4)}. Its first "
            f"column has {listing(table.columns[0], 4)}."
        )

    others = {
        name: [None if row is None else cells[row] for row in rows]
        for name, cells in columns.items()
        if name != key and not is_row_index(cells[0], cells[1:])
    }
    column = next(iter(others)) if len(others) == 1 else _most_descriptive(others, names)
    if column is None:
        raise ValueError(
            f"{path.name} describes none of the features in a column named like a description, a "
            f"symbol or a name. It has {listing(header, _MOST_LISTED)}. Name one 'description'."
        )
    descriptions = _descriptions(others[column], names)
    has_header = 0 not in rows
    source = f"{column!r} of {path.name}" if has_header else path.name
    note = f"The descriptions are from {source}, matching {n_matched:,} of {len(names):,} features."
    return descriptions, note if any(descriptions) else None


def _find_rows(
    cells: Sequence[str], names: Sequence[str], plain_names: Sequence[str]
) -> list[int | None]:
    """Return the row of `cells` that holds each name, or None.

    The repeats of a name take the rows with that name in turn. If there is only one such row, they
    all take it.
    """
    row_of = {cell: row for row, cell in enumerate(number_repeats(cells))}
    return [
        row_of.get(name, None if f"{plain} (2)" in row_of else row_of.get(plain))
        for name, plain in zip(names, plain_names, strict=True)
    ]


def _most_descriptive(
    columns: Mapping[str, Iterable[str | None]], names: Sequence[str]
) -> str | None:
    for pattern in _DESCRIPTIVE:
        for column, cells in columns.items():
            if re.search(pattern, column, re.IGNORECASE) and any(map(_describes, cells, names)):
                return column
    return None


def _descriptions(cells: Iterable[str | None], names: Sequence[str]) -> np.ndarray:
    pairs = zip(cells, names, strict=True)
    return np.array([cell if _describes(cell, name) else None for cell, name in pairs], object)


def _describes(cell: str | None, name: str) -> bool:
    """Tell whether a cell says more than the feature's name, or a filler such as na or ---."""
    if cell is None or cell in MISSING_AMONG_NUMBERS or not any(map(str.isalnum, cell)):
        return False
    return cell not in (name, unnumbered(name))
