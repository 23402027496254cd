"""LIBSVM's sparse text. Features are named by their index in the file, from 0 or from 1."""

import io
import re
from collections.abc import Sequence
from typing import Any

from gpufs.inputs.stores import BYTES_PER_INDEX
from gpufs.io.cells import as_text
from gpufs.io.contents import FileContents, ReadRequest
from gpufs.io.source import BYTES_PER_NUMBER, SourceFile

_BYTES_PER_ENTRY = BYTES_PER_NUMBER + BYTES_PER_INDEX
_ROW = re.compile(r"\s*[-+]?[\d.]+([eE][-+]?\d+)?\s+(qid:\d+\s+)?\d+:[-+.\d]")
_NO_VALUES = re.compile(r"\s*([-+]?[\d.]+\s*)?([#%].*)?")  # a comment, or a sample of zeros


def is_libsvm(source: SourceFile) -> bool:
    if source.suffix in (".libsvm", ".svm", ".svmlight"):
        return True
    first = next((line for line in source.lines if not _NO_VALUES.fullmatch(line)), "")
    return _ROW.match(first) is not None


def read_libsvm(source: SourceFile, request: ReadRequest) -> FileContents:
    request.expect_features_in("columns", "A LIBSVM file")
    n_values = sum(line.count(":") for line in source.lines)
    request.limit.check_text(len(source.lines), 0, n_values, _BYTES_PER_ENTRY)
    try:
        X, y = _load(source.lines)
    except (ValueError, OverflowError):
        _refuse_first_faulty_line(source.lines)
        raise
    request.limit.check_text(X.shape[0], X.shape[1], n_values, _BYTES_PER_ENTRY)
    first_index = 0 if 0 in X.indices else 1
    return FileContents(
        X=X[:, first_index:],
        feature_names=[str(index) for index in range(first_index, X.shape[1])],
        annotations={"label": [as_text(label) for label in y.tolist()]},
        target=request.target or "label",
    )


def _load(lines: Sequence[str]) -> Any:
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)


def _refuse_first_faulty_line(lines: Sequence[str]) -> None:
    for number, line in enumerate(lines, start=1):
        try:
            _load([line])
        except (ValueError, OverflowError) as error:
            raise ValueError(f"line {number} is not 'label index:value ...': {error}") from None
