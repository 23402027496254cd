"""The two text formats of machine learning, ARFF and LIBSVM."""

import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file

from gpufs.io.cells import as_text, find, is_number, listing
from gpufs.io.contents import Contents, Request
from gpufs.io.source import require_size

_INTEGER = re.compile(
    r"(?i)^(\s*@attribute\s.*\s)integer\s*$"
)  # the library would cut off fractions
_DATE = re.compile(r"(?i)^(\s*@attribute\s+(?:'[^']*'|\S+)\s+)date\b.*")
_BYTES_PER_FEATURE = 100  # for its name, even if it has no value


def read_arff(lines: Sequence[str], request: Request) -> Contents:
    import arff

    request.expect_features_in("columns", "An ARFF file")
    try:
        parsed = arff.load(_DATE.sub(r"\1string", _INTEGER.sub(r"\1real", line)) for line in lines)
    except arff.ArffException as error:
        raise ValueError(re.sub(r"(line -?\d+):.*", r"\1.", str(error), flags=re.DOTALL)) from None
    names, kinds = zip(*parsed["attributes"], strict=True)
    if not parsed["data"]:
        raise ValueError("it has no rows after @data.")
    cells = np.array(parsed["data"], object)
    found = find(request.target or "class", names) or ([] if request.target else [len(names) - 1])
    if not found:
        raise ValueError(
            f"it has no attribute {request.target!r}. Its last are {listing(names[::-1])}."
        )

    features: list[tuple[str, np.ndarray]] = []
    for j, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        if j != found[0]:
            features += _encode(name, kind, cells[:, j], request.notes)
    if not features:
        raise ValueError("it has no numbers to select from.")
    feature_names, columns = zip(*features, strict=True)
    target = {names[found[0]]: [as_text(cell) for cell in cells[:, found[0]]]}
    return Contents(np.column_stack(columns), feature_names, None, dict(target), names[found[0]])


def _encode(
    name: str, kind: Any, cells: np.ndarray, notes: list[str]
) -> list[tuple[str, np.ndarray]]:
    if kind == "STRING":
        notes.append(f"Left out the attribute {name!r}, which is text.")
        return []
    if not isinstance(kind, list) or all(is_number(level) and "," not in level for level in kind):
        return [(name, cells.astype(np.float64))]
    missing = np.array([cell is None for cell in cells])
    indicators = [(f"{name}={level}", np.where(missing, np.nan, cells == level)) for level in kind]
    if len(kind) <= 2:
        return [(name, indicators[-1][1])]
    notes.append(
        f"The nominal attribute {name!r} became one feature for each of its {len(kind)} values."
    )
    return indicators


def read_libsvm(lines: Sequence[str], request: Request) -> Contents:
    """Features are named by their index in the file, which may count from 0 or from 1."""
    request.expect_features_in("columns", "A LIBSVM file")
    try:
        X, y = _load(lines)
    except (ValueError, OverflowError):
        for number, line in enumerate(lines, start=1):
            try:
                _load([line])
            except (ValueError, OverflowError) as error:
                raise ValueError(f"line {number} is not 'label index:value ...': {error}") from None
        raise
    require_size(_BYTES_PER_FEATURE * X.shape[1], request.max_bytes)
    first = int(0 not in X.indices)
    names = [str(index) for index in range(first, X.shape[1])]
    return Contents(X[:, first:], names, None, {"label": [as_text(v) for v in y.tolist()]}, "label")


def _load(lines: Sequence[str]) -> Any:
    return load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
