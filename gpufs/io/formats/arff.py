"""Weka's ARFF, dense or sparse.

It is parsed here, since no library takes all that Weka does: liac-arff refuses weights, ranges,
tabs and trailing comments, and SciPy refuses sparse rows and strings.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from gpufs._utils.names import find, listing
from gpufs.io.arrays import flatten
from gpufs.io.cells import as_text, is_number, to_number
from gpufs.io.contents import FileContents, ReadRequest
from gpufs.io.source import SourceFile
from gpufs.io.tables.layout import read_table
from gpufs.io.tables.roles import Role
from gpufs.io.tables.table import ParsedCells, Table

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_BETWEEN_COMMAS = re.compile(rf"(?:{_QUOTED}|[^,\t])++")
_BETWEEN_SPACES = re.compile(rf"(?:{_QUOTED}|\S)++")
_WEIGHT = re.compile(r"[,\s]\s*\{\s*[\d.eE+-]+\s*\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_WEKA_CLASS = "@@class@@"  # which its text filters put first
_LEAST_IDS = 5  # fewer samples may each have their own class


@dataclass
class _Attribute:
    """A column. Unless it is numeric, its values are stored as their places among `levels`."""

    name: str
    kind: str  # "numeric", "nominal" or "text"
    levels: dict[str, int] = field(default_factory=dict)

    def encode(self, cell: str, missing: frozenset[str]) -> float:
        if cell == "?":
            return math.nan
        value = _unquote(cell)
        if self.kind == "text":
            return self.levels.setdefault(value, len(self.levels))
        if value in self.levels:
            return self.levels[value]
        if value in missing:
            return math.nan
        if self.kind == "nominal":
            raise ValueError(f"{self.name!r} has {value!r}, but declares {listing([*self.levels])}")
        try:
            return float(value)
        except ValueError:
            raise ValueError(f"{self.name!r} has {value[:60]!r}, which is not a number") from None

    def decode(self, values: np.ndarray) -> list[str]:
        if self.kind == "numeric":
            return [as_text(value) for value in values.tolist()]
        levels = [level.strip() for level in self.levels]
        return ["" if math.isnan(code) else levels[int(code)] for code in values.tolist()]


class _ArffTable(Table):
    declares_text = True

    def __init__(self, attributes: Sequence[_Attribute], values: Any, lines: Sequence[int]) -> None:
        super().__init__([attribute.name for attribute in attributes], len(lines), lines=lines)
        self._attributes = attributes
        self._values = values

    def is_text(self, j: int) -> bool:
        """Tell whether an attribute is text, or is nominal with a value for each sample."""
        attribute = self._attributes[j]
        if attribute.kind == "nominal" and len(attribute.levels) >= self.n_rows >= _LEAST_IDS:
            return len(set(self.column(j))) == self.n_rows
        return attribute.kind == "text"

    def row(self, i: int) -> Sequence[str]:
        return [as_text(value) for value in flatten(self._values[[i]]).tolist()]

    def _read_columns(self, columns: Sequence[int]) -> Sequence[Sequence[str]]:
        return [self._attributes[j].decode(flatten(self._values[:, [j]])) for j in columns]

    def parse(self, columns: Sequence[int]) -> ParsedCells:
        no_words = sparse.csc_array if sparse.issparse(self._values) else np.zeros
        return ParsedCells(values=self._values, is_word=no_words(self._values.shape, dtype=bool))


def is_arff(source: SourceFile) -> bool:
    return source.suffix == ".arff" or source.first_line(comments="%").lower().startswith(
        "@relation"
    )


def read_arff(source: SourceFile, request: ReadRequest) -> FileContents:
    request.expect_features_in("columns", "An ARFF file")
    lines = _without_comments(source.lines)
    attributes = _read_header(lines)
    rows = list(lines)
    if not rows:
        raise ValueError("it has no rows after @data.")
    table = _ArffTable(attributes, _read_rows(rows, attributes, request), [k for k, _ in rows])

    declared = {j: Role.TEXT for j in range(len(attributes)) if table.is_text(j)}
    named = find("class", table.header) or find(_WEKA_CLASS, table.header)
    own_class = named[0] if named else len(attributes) - 1
    target = request.target
    if request.labels is None:
        target = target or table.header[own_class]
    elif attributes[own_class].kind == "nominal" and own_class not in declared:
        declared[own_class] = Role.LABEL
    contents = read_table(table, replace(request, target=target, features_in="columns"), declared)
    return _decode_nominal(contents, attributes, request)


def _without_comments(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that holds more than a comment."""
    for number, line in enumerate(lines, start=1):
        if "%" in line and (before := _BEFORE_COMMENT.match(line)):
            line = before[0]
        if line.strip():
            yield number, line.strip()


def _read_header(lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    """Read the lines up to @data."""
    attributes: list[_Attribute] = []
    names = set()
    for number, line in lines:
        if line.lower().startswith("@relation"):
            continue
        if line.lower().startswith("@data") and attributes:
            return attributes
        found = _ATTRIBUTE.fullmatch(line)
        if not found:
            raise ValueError(f"line {number} should be '@attribute NAME TYPE'.")
        name = _unquote(found[1]).strip()
        kind = found[2]
        if not name or name in names:
            raise ValueError(f"line {number} needs a name of its own for its attribute.")
        names.add(name)
        if kind.startswith("{") and kind.endswith("}"):
            levels = dict.fromkeys(map(_unquote, _split(kind[1:-1])))
            attributes.append(_Attribute(name, "nominal", {v: k for k, v in enumerate(levels)}))
        elif kind.lower().startswith(("numeric", "real", "integer")):  # a range may follow
            attributes.append(_Attribute(name, "numeric"))
        elif kind.lower().startswith(("string", "date")):
            attributes.append(_Attribute(name, "text", {"": 0}))
        else:
            raise ValueError(f"line {number}: gpufs reads no attribute of the type {kind[:60]!r}.")
    raise ValueError("it has no @data line.")


def _read_rows(
    rows: Sequence[tuple[int, str]], attributes: Sequence[_Attribute], request: ReadRequest
) -> Any:
    """Return the encoded values, which are sparse if any row is."""
    missing = request.missing
    all_columns = np.arange(len(attributes))
    columns = []
    values = []
    n_values = 0
    for number, line in rows:
        if line.endswith("}"):
            line = _WEIGHT.sub("", line).rstrip(", \t")
        try:
            if line.startswith("{"):
                cells = _split_sparse(line, len(attributes))
                columns.append(np.array(list(cells), np.int64))
            else:
                cells = _split_dense(line, len(attributes))
                columns.append(all_columns)
            encoded = [attributes[j].encode(cell, missing) for j, cell in cells.items()]
        except ValueError as error:
            raise ValueError(f"line {number}: {error}.") from None
        values.append(np.array(encoded, np.float64))
        n_values += len(cells)
        request.limit.check_text(len(rows), len(attributes), n_values=n_values)
    if all(own is all_columns for own in columns):
        return np.array(values)
    starts = np.cumsum([0, *map(len, columns)])
    parts = (np.concatenate(values), np.concatenate(columns), starts)
    return sparse.csr_array(parts, shape=(len(rows), len(attributes))).tocsc()


def _split_dense(line: str, width: int) -> dict[int, str]:
    cells = _split(line)
    if len(cells) != width:
        raise ValueError(f"it has {len(cells):,} values, but there are {width:,} attributes")
    return dict(enumerate(cells))


def _split_sparse(line: str, width: int) -> dict[int, str]:
    """Return the cells of a row such as {3 0.5, 9 ill} by their columns."""
    if not line.endswith("}"):
        raise ValueError("its { is never closed")
    pairs = _split(line[1:-1].replace("\t", " ") + ",")
    cells = {}
    for pair in pairs:
        index, _, cell = pair.partition(" ")
        if not (index.isdecimal() and int(index) < width and cell) or int(index) in cells:
            raise ValueError(f"{pair[:60]!r} is not a new attribute's index and then its value")
        cells[int(index)] = cell.strip()
    return cells


def _split(text: str) -> list[str]:
    """Split at commas and tabs or, if there are none outside quotes, at spaces."""
    cells = [cell.strip() for cell in _BETWEEN_COMMAS.findall(text)]
    if cells == [text.strip()]:
        return _BETWEEN_SPACES.findall(text)
    return [cell for cell in cells if cell]


def _unquote(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1])


def _decode_nominal(
    contents: FileContents, attributes: Sequence[_Attribute], request: ReadRequest
) -> FileContents:
    """Turn each nominal feature into its numbers, or else into indicators of its values."""
    X = contents.X.tocsc() if sparse.issparse(contents.X) else contents.X
    nominal = {each.name: list(each.levels) for each in attributes if each.kind == "nominal"}
    blocks = []
    names: list[str] = []
    n_values = X.size
    start = 0  # of the columns that stay as they are
    for j, name in enumerate(contents.feature_names):
        levels = nominal.get(name, [])
        numbers = _as_numbers(levels)
        if numbers == list(range(len(levels))):  # as they are stored
            names.append(name)
            continue
        n_new = X.shape[0] * (1 if numbers else len(levels))
        request.limit.check_matrix(X.shape[0], X.shape[1], n_values=n_values + n_new)
        codes = flatten(X[:, [j]])[:, None]
        is_missing = np.isnan(codes)
        if numbers:
            block = np.array(numbers)[np.where(is_missing, 0, codes).astype(int)]
            names.append(name)
        else:
            block = codes == np.arange(len(levels))
            names += [f"{name}={level}" for level in levels]
            request.notes.append(
                f"The nominal attribute {name!r} became one feature for each of its "
                f"{len(levels)} values."
            )
        block = np.where(is_missing, np.nan, block)
        blocks += [X[:, start:j], sparse.csc_array(block) if sparse.issparse(X) else block]
        n_values += blocks[-1].size  # of a sparse block, those that it stores
        start = j + 1
    blocks.append(X[:, start:])
    X = sparse.hstack(blocks, format="csr") if sparse.issparse(X) else np.hstack(blocks)
    return replace(contents, X=X, feature_names=names)


def _as_numbers(levels: Sequence[str]) -> list[float] | None:
    """Return a number for each level of a nominal attribute, or None if it needs indicators."""
    if all(is_number(level) and "," not in level for level in levels):
        return [to_number(level) for level in levels]
    if len(levels) <= 2:
        return [float(level == levels[-1]) for level in levels]
    return None
