"""Parquet, NumPy's .npz and AnnData's .h5ad. None is ever unpickled."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs.extras import optional
from gpufs.io.cells import as_text, listing
from gpufs.io.contents import Contents, Request
from gpufs.io.grid import Grid
from gpufs.io.source import require_size


def parquet_grid(data: bytes, max_bytes: int) -> Grid:
    file = optional("pyarrow.parquet", "Reading Parquet", "parquet").ParquetFile(io.BytesIO(data))
    about = file.metadata
    unpacked = sum(about.row_group(k).total_byte_size for k in range(about.num_row_groups))
    require_size(max(unpacked, 8 * about.num_rows * about.num_columns), max_bytes)
    frame = file.read().to_pandas()
    if frame.empty:
        raise ValueError("it holds no table.")
    if not (isinstance(frame.index, pd.RangeIndex) and frame.index.name is None):
        ids = frame.index.to_frame(index=False).set_axis(
            [name or "" for name in frame.index.names], axis=1
        )
        frame = pd.concat([ids, frame.reset_index(drop=True)], axis=1)
    return Grid.of_frame(frame)


def read_npz(data: bytes, request: Request) -> Contents:
    """Read `X`, or the only matrix, with any `y`, `feature_names` and `sample_ids`."""
    arrays: dict[str, Any] = {}
    with np.load(io.BytesIO(data), allow_pickle=False) as stored:
        for name in stored.files:
            try:
                arrays[name] = np.asarray(stored[name])
            except ValueError as error:
                raise ValueError(
                    f"its array {name!r} cannot be read ({error}). Python objects are never "
                    "unpickled; save text with .astype(str)."
                ) from None
    if {"format", "shape", "data"} <= set(arrays):
        arrays = {"X": sparse.load_npz(io.BytesIO(data)).tocsr()}
        arrays["X"].check_format()
    matrices = [name for name, array in arrays.items() if array.ndim == 2]
    if "X" not in matrices and len(matrices) != 1:
        raise ValueError(f"it needs a matrix named 'X', but holds {listing(list(arrays))}.")
    X = arrays.pop("X" if "X" in matrices else matrices[0])
    vectors = {
        name: _texts(a.ravel()) for name, a in arrays.items() if a.size == max(a.shape, default=0)
    }
    names, ids = vectors.pop("feature_names", None), vectors.pop("sample_ids", None)

    labels = vectors.get(request.target or "y")
    fits = [
        len(labels) == n if labels else bool(request.labels and request.labels.could_list(n))
        for n in X.shape
    ]
    if request.features_in == "rows" or (request.features_in is None and fits == [False, True]):
        request.notes.append("Features are in rows.")
        X = X.T
    for what, given, n in (("feature_names", names, X.shape[1]), ("sample_ids", ids, X.shape[0])):
        if given is not None and len(given) != n:
            raise ValueError(f"it has {len(given):,} {what}, but its matrix needs {n:,}.")
    fields = {name: cells for name, cells in vectors.items() if len(cells) == X.shape[0]}
    if labels and len(labels) != X.shape[0]:
        raise ValueError(f"it has {len(labels):,} labels, but {X.shape[0]:,} samples.")
    names = names or [str(index) for index in range(X.shape[1])]
    return Contents(X, names, ids, fields, "y" if "y" in fields else None)


def read_h5ad(source: Path | io.BytesIO, request: Request) -> Contents:
    """Read X, obs and var, and none of the layers and graphs beside them."""
    request.expect_features_in("columns", "An .h5ad file")
    read = optional("anndata.io", "Reading .h5ad", "h5ad").read_elem
    with optional("h5py", "Reading .h5ad", "h5ad").File(source) as file:
        if missing := [name for name in ("X", "obs", "var") if name not in file]:
            raise ValueError(f"it is HDF5, but lacks AnnData's {listing(missing)}.")
        parts = [file[name] for name in ("X", "obs", "var")]
        require_size(sum(map(_n_bytes, parts)), request.max_bytes)
        X, samples, features = map(read, parts)
    if sparse.issparse(X):
        X.check_format()
    samples, features = pd.DataFrame(samples), pd.DataFrame(features)
    fields = {str(name): _texts(column) for name, column in samples.items()}
    return Contents(X, _texts(features.index), _texts(samples.index), fields)


def _n_bytes(node: Any) -> int:
    return sum(map(_n_bytes, node.values())) if hasattr(node, "values") else node.nbytes


def _texts(values: Any) -> Sequence[str]:
    return [as_text(value) for value in values.tolist()]
