"""AnnData's .h5ad files, and its .zarr folders, which have the same parts.

Only obs, var and one matrix are read, part by part. Building an `AnnData` would load all the rest,
and warn of old layouts and repeated names, which do no harm here.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs._utils.errors import Note, Option, OptionError
from gpufs._utils.extras import optional
from gpufs._utils.names import find, listing
from gpufs.inputs.lazy import LazyMatrix
from gpufs.inputs.stores import ArrayStore, refuse_lost_chunks
from gpufs.io.arrays import value_range
from gpufs.io.cells import as_text
from gpufs.io.contents import FileContents, ReadRequest
from gpufs.io.source import BYTES_PER_STRING, SourceFile

_MOST_LAYERS_SHOWN = 30

HDF5_SIGNATURE = b"\x89HDF"


def is_h5ad(source: SourceFile) -> bool:
    return source.path.suffix.lower() == ".h5ad" or source.head.startswith(HDF5_SIGNATURE)


def read_h5ad(source: SourceFile, request: ReadRequest) -> FileContents:
    request.expect_features_in("columns", "An .h5ad file")
    with _open_anndata(source) as file:
        if absent := [name for name in ("obs", "var") if name not in file]:
            kind = "Zarr, but" if source.path.is_dir() else "HDF5, but has no 10x matrix, and"
            raise ValueError(f"it is {kind} lacks AnnData's {listing(absent)}.")
        matrix = _find_matrix(file, request)
        var_name = matrix.removesuffix("X") + "var" if request.use_raw else "var"
        stays_on_disk = request.lazy and source.is_plain()
        in_memory = ["obs", var_name] if stays_on_disk else ["obs", var_name, matrix]
        request.limit.check(sum(count_bytes(file[name]) for name in in_memory))
        request.limit.check_matrix(*_declared_shape(file[matrix]))
        if source.path.is_dir() and not hasattr(file[matrix], "dtype"):
            refuse_lost_chunks(file[matrix], "it")
        if stays_on_disk:
            X = LazyMatrix.of(ArrayStore(file[matrix]), request.limit.max_bytes)
        else:
            X = _read_matrix(file[matrix])
        _note_matrix(X, _list_other_matrices(file), request)
        _, ids, obs = _read_frame(file["obs"], request)
        index_name, names, var = _read_frame(file[var_name], request)

    request.limit.check_strings(len(names) * len(var))
    if X.shape != (len(ids), len(names)):
        raise ValueError(
            f"its matrix has the shape {X.shape}, but it lists {len(ids):,} samples and "
            f"{len(names):,} features."
        )
    var_columns = list(var)
    if chosen := find(request.id_column, var_columns):
        var.setdefault("var_names" if index_name == "_index" else index_name, names)
        names = var.pop(var_columns[chosen[0]])
    return FileContents(
        X=X,
        feature_names=names,
        sample_ids=ids,
        annotations=obs,
        feature_annotations=var,
        other_columns=var_columns,
    )


@contextmanager
def _open_anndata(source: SourceFile) -> Iterator[Any]:
    if source.path.is_dir():
        yield optional("zarr", "Reading .zarr", "h5ad").open_group(source.path, mode="r")
        return
    with open_hdf5(source, "Reading .h5ad") as file:
        yield file


def _read_matrix(node: Any) -> Any:
    if hasattr(node, "dtype"):
        return node[()]
    layout = as_text(node.attrs.get("encoding-type", node.attrs.get("h5sparse_format")))
    kind = {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix}[layout.removesuffix("_matrix")]
    X = kind((node["data"][()], node["indices"][()], node["indptr"][()]), _declared_shape(node))
    X.check_format()  # before any routine follows its indices
    return X


def _read_frame(
    node: Any, request: ReadRequest
) -> tuple[str, Sequence[str], dict[str, Sequence[str]]]:
    """Return the name of the index of obs or var, the index and the other columns."""
    if hasattr(node, "dtype"):  # before anndata 0.7, it is one array of records
        names = node.dtype.names
    else:
        names = [as_text(node.attrs["_index"]), *map(str, node.attrs["column-order"])]
    index, *columns = (_read_column(node, name, request) for name in names)
    if any(len(column) != len(index) for column in columns):
        raise ValueError(f"the columns of {node.name!r} differ in length.")
    return names[0], index, dict(zip(names[1:], columns, strict=True))


def _read_column(frame: Any, name: str, request: ReadRequest) -> Sequence[str]:
    column = frame[name]
    if not hasattr(column, "dtype"):  # since anndata 0.8, a group holds categories or a mask
        return _texts(optional("anndata.io", "Reading .h5ad", "h5ad").read_elem(column))
    if hasattr(frame, "dtype"):
        place = f"uns/{name}_categories" if column.dtype.kind in "iu" else None
    else:
        place = column.attrs.get("categories")
    categories = frame.file.get(place) if place and hasattr(frame, "file") else None
    if categories is None:
        return _texts(column[()])
    request.limit.check(count_bytes(categories))
    words = [*_texts(np.atleast_1d(categories[()])), ""]  # the code -1 is a missing value
    codes = column[()]
    if codes.max(initial=0) >= len(words) - 1:  # the categories are those of another column
        return _texts(codes)
    return [words[code] for code in codes.tolist()]


def _find_matrix(file: Any, request: ReadRequest) -> str:
    """Return the place in the file of the matrix that is asked for."""
    if request.use_raw:
        matrix = _find_raw(file)
        wanted = ".raw"
    elif request.layer is not None:
        matrix = f"layers/{request.layer}" if request.layer in _layers(file) else None
        wanted = f"layer {request.layer!r}"
    else:
        matrix = "X" if "X" in file else None
        wanted = "X"
    if matrix is None:
        held = _list_other_matrices(file)
        if "X" in file:
            held = ["X (the default)", " and ", *held] if held else ["X (the default)"]
        if not held:
            raise ValueError("it has no matrix.")
        raise OptionError(f"it has no {wanted}, only ", *held, ".")
    return matrix


def _layers(file: Any) -> list[str]:
    return list(file.get("layers", ()))


def _find_raw(file: Any) -> str | None:
    return next((name for name in ("raw/X", "raw.X") if name in file), None)  # the second is old


def _list_other_matrices(file: Any) -> list[str | Option]:
    """Return the parts of a phrase that lists the layers and any .raw."""
    parts: list[str | Option] = []
    if layers := _layers(file):
        parts += [f"the layers {listing(layers, _MOST_LAYERS_SHOWN)} (", Option("layer"), ")"]
    if _find_raw(file):
        parts += [" and .raw (" if layers else ".raw (", Option("use_raw", True), ")"]
    return parts


def _note_matrix(X: Any, others: Sequence[str | Option], request: ReadRequest) -> None:
    """Say which matrix was read, if the file leaves a choice."""
    if request.use_raw:
        request.notes.append("The values are from .raw.")
    elif request.layer is not None:
        request.notes.append(f"The values are from the layer {request.layer!r}.")
    elif others:
        is_scaled = X.dtype.kind in "if" and value_range(X)[0] < 0
        scaled = ", and some are negative, as after scaling" if is_scaled else ""
        request.notes.append(
            Note(f"The values are from X{scaled}. The file also has ", *others, ".")
        )


def _declared_shape(X: Any) -> tuple[int, int]:
    shape = getattr(X, "shape", X.attrs.get("shape", X.attrs.get("h5sparse_shape")))
    if shape is None or len(shape) != 2:
        raise ValueError("what it holds as its matrix is not one.")
    return int(shape[0]), int(shape[1])


def _texts(values: Any) -> Sequence[str]:
    """Return a column as text. Equal values share one string."""
    codes, different = pd.factorize(values, use_na_sentinel=False)
    texts = [as_text(value) for value in different.tolist()]
    return [texts[code] for code in codes.tolist()]


@contextmanager
def open_hdf5(source: SourceFile, purpose: str) -> Iterator[Any]:
    """Open a file with h5py. If that is not installed, the error says that `purpose` needs it."""
    h5py = optional("h5py", purpose, "h5ad")
    with source.unpacked_path() as path, h5py.File(path, "r") as file:
        yield file


def count_bytes(node: Any) -> int:
    """Return what a dataset, or all in a group, would take in memory."""
    if not hasattr(node, "dtype"):
        return sum(count_bytes(node[name]) for name in node)
    n_bytes = node.nbytes if node.shape is not None else 0
    if node.dtype.kind in "OSTUV":
        n_bytes += BYTES_PER_STRING * (node.size or 0)
    return n_bytes
