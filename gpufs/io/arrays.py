"""Finding the matrix, labels and names among a file's arrays, and reading any kind of matrix."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.names import find, listing
from gpufs.inputs.lazy import LazyMatrix, loaded
from gpufs.io.cells import as_text
from gpufs.io.contents import EITHER_SIDE, FileContents, ReadRequest


def read_arrays(
    arrays: Mapping[str, Any], request: ReadRequest, usual_side: str | None
) -> FileContents:
    """Return the matrix `X`, or the only one, with any `y`, `feature_names` and `sample_ids`.

    `usual_side` is where the format has its features when nothing says otherwise.
    """
    name = _matrix_name(arrays)
    X = arrays[name]
    request.limit.check_matrix(*X.shape)
    vectors = {key: array for key, array in arrays.items() if key != name and _is_vector(array)}
    lengths = {key: max(array.shape) for key, array in vectors.items()}
    found = find(request.target or "y", list(vectors))
    target = list(vectors)[found[0]] if found else None

    if _find_side(X.shape, lengths, target, request, usual_side) == "rows":
        request.notes.append("Features are in rows.")
        X = X.T
    n_samples, n_features = X.shape
    for key, needed in (("feature_names", n_features), ("sample_ids", n_samples)):
        if lengths.get(key, needed) != needed:
            raise ValueError(f"it has {lengths[key]:,} {key}, but its matrix needs {needed:,}.")
    if target and lengths[target] != n_samples:
        raise ValueError(f"it has {lengths[target]:,} labels, but {n_samples:,} samples.")

    names = vectors.pop("feature_names", None)
    ids = vectors.pop("sample_ids", None)
    annotated = [key for key in vectors if lengths[key] == n_samples]
    described = [key for key in vectors if lengths[key] == n_features and key != target]
    request.limit.check_matrix(n_samples * len(annotated), n_features * (1 + len(described)))
    return FileContents(
        X=X.tocsr() if sparse.issparse(X) else X,
        feature_names=[str(j) for j in range(n_features)] if names is None else _texts(names),
        sample_ids=None if ids is None else _texts(ids),
        annotations={key: _texts(vectors[key]) for key in annotated},
        feature_annotations={key: _texts(vectors[key]) for key in described},
        target=target,
    )


def flatten(vector: Any) -> np.ndarray:
    """Return a row or a column, dense or sparse, as a flat array."""
    vector = loaded(vector)
    return np.ravel(vector.toarray() if sparse.issparse(vector) else vector)


def stored_values(X: Any) -> np.ndarray:
    """Return a dense matrix itself, or the entries that a sparse one stores."""
    return X.data if sparse.issparse(X) else X


def value_range(X: Any) -> tuple[Any, Any]:
    """Return the least and the greatest value of X, counting 0 as a value and ignoring NaN."""
    if isinstance(X, LazyMatrix):
        return X.survey.least, X.survey.greatest
    values = stored_values(X)
    least = np.fmin.reduce(values, axis=None, initial=0)
    return least, np.fmax.reduce(values, axis=None, initial=0)


def _matrix_name(arrays: Mapping[str, Any]) -> str:
    matrices = [name for name, array in arrays.items() if array.ndim == 2]
    if "X" in matrices:
        return "X"
    matrices = [name for name in matrices if min(arrays[name].shape) > 1] or matrices
    if len(matrices) != 1:
        held = listing(list(arrays)) or "none"
        raise ValueError(f"it needs a matrix named 'X', but holds {held}.")
    return matrices[0]


def _is_vector(array: Any) -> bool:
    return array.ndim > 0 and not sparse.issparse(array) and array.size == max(array.shape)


def _find_side(
    shape: tuple[int, int],
    lengths: Mapping[str, int],
    target: str | None,
    request: ReadRequest,
    usual_side: str | None,
) -> str:
    """Return "rows" or "columns": where the features are, by the number of labels, ids or names."""
    if request.features_in:
        return request.features_in
    n_rows, n_columns = shape
    clues = [  # whether samples could be the rows, and whether they could be the columns
        (lengths.get(target or "") == n_rows, lengths.get(target or "") == n_columns),
        (lengths.get("sample_ids") == n_rows, lengths.get("sample_ids") == n_columns),
        (lengths.get("feature_names") == n_columns, lengths.get("feature_names") == n_rows),
    ]
    if request.labels:
        clues.append((request.labels.could_list(n_rows), request.labels.could_list(n_columns)))
    for samples_in_rows, samples_in_columns in clues:
        if samples_in_rows != samples_in_columns:
            return "columns" if samples_in_rows else "rows"
    if usual_side is None:
        raise OptionError(
            f"its features could be its {n_rows:,} rows or its {n_columns:,} columns. Name a file "
            "with a label for each sample with ",
            Option("labels"),
            ", or pass ",
            EITHER_SIDE,
            ".",
            option="features_in",
        )
    return usual_side


def _texts(vector: Any) -> Sequence[str]:
    return [as_text(value) for value in vector.ravel().tolist()]
