"""AnnData's .h5ad files."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from scipy import sparse

from gpufs._utils.extras import optional
from gpufs._utils.names import find, listing
from gpufs.io.arrays import value_range
from gpufs.io.cells import as_text
from gpufs.io.contents import Contents, Request
from gpufs.io.formats.hdf5 import SIGNATURE, count_bytes
from gpufs.io.source import Source

_MOST_LAYERS_SHOWN = 30


def matches(source: Source) -> bool:
    return source.path.suffix.lower() == ".h5ad" or source.head.startswith(SIGNATURE)


def read(source: Source, request: Request) -> Contents:
    request.expect_features_in("columns", "An .h5ad file")
    anndata = optional("anndata", "Reading .h5ad", "h5ad")
    with source.unpacked_path() as path, TemporaryDirectory() as folder:
        links = Path(folder, "parts.h5ad")
        others = _link_parts(path, links, request)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of old layouts, and of repeated names
            adata = anndata.read_h5ad(links)
    matrix = adata.raw if request.use_raw else adata
    X = matrix.X
    if sparse.issparse(X):
        X.check_format()
    _note_matrix(X, others, request)

    request.limit.check_matrix(matrix.var.size, 0)  # every cell becomes a string
    var = {str(name): _texts(column) for name, column in matrix.var.items()}
    var_columns = list(var)
    names = _texts(matrix.var_names)
    if X.shape != (adata.n_obs, len(names)):
        raise ValueError(
            f"its matrix has the shape {X.shape}, but it lists {adata.n_obs:,} samples and "
            f"{len(names):,} features."
        )
    if chosen := find(request.id_column, var_columns):
        var.setdefault(matrix.var_names.name or "var_names", names)
        names = var.pop(var_columns[chosen[0]])
    return Contents(
        X=X,
        feature_names=names,
        sample_ids=_texts(adata.obs_names),
        annotations={str(name): _texts(column) for name, column in adata.obs.items()},
        feature_annotations=var,
        other_columns=var_columns,
    )


def _link_parts(path: Path, links: Path, request: Request) -> str:
    """Write a file of links to obs, var and one matrix, which hides the rest from anndata.

    Return a phrase that lists the layers and any .raw.
    """
    h5py = optional("h5py", "Reading .h5ad", "h5ad")
    with h5py.File(path, "r") as file, h5py.File(links, "w") as view:
        if absent := [name for name in ("obs", "var") if name not in file]:
            raise ValueError(
                f"it is HDF5, but has no 10x matrix, and lacks AnnData's {listing(absent)}."
            )
        matrix = _find_matrix(file, request)
        parts = {"obs": "obs", "var": "var"}  # the name in the view, and that in the file
        if request.use_raw:
            raw_var = matrix.removesuffix("X") + "var"
            parts |= {matrix: matrix, raw_var: raw_var}
        else:
            parts["X"] = matrix
        is_old_layout = isinstance(file["obs"], h5py.Dataset)
        if is_old_layout and "uns" in file:  # which holds the categories
            parts["uns"] = "uns"
        request.limit.check(sum(count_bytes(file[name]) for name in parts.values()))
        request.limit.check_matrix(*_declared_shape(file[matrix]))
        view.attrs.update(file.attrs)
        for name, original in parts.items():
            view[name] = h5py.ExternalLink(str(path.resolve()), original)
        return _list_others(file)


def _find_matrix(file: Any, request: Request) -> str:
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
        main = "X (without a flag)" if "X" in file else ""
        held = " and ".join(filter(None, [main, _list_others(file)]))
        raise ValueError(f"it has no {wanted}, only {held}." if held else "it has no matrix.")
    return matrix


def _layers(file: Any) -> list[str]:
    return list(file.get("layers", ()))


def _find_raw(file: Any) -> str | None:
    return next((name for name in ("raw/X", "raw.X") if name in file), None)  # the second is old


def _list_others(file: Any) -> str:
    others = []
    if layers := _layers(file):
        others.append(f"the layers {listing(layers, _MOST_LAYERS_SHOWN)} (--layer)")
    if _find_raw(file):
        others.append(".raw (--use-raw)")
    return " and ".join(others)


def _note_matrix(X: Any, others: str, request: Request) -> None:
    """Say which matrix was read, if the file leaves a choice."""
    if request.use_raw:
        request.notes.append("The values are from .raw.")
    elif request.layer is not None:
        request.notes.append(f"The values are from the layer {request.layer!r}.")
    elif others:
        is_scaled = X.dtype.kind in "if" and value_range(X)[0] < 0
        scaled = ", and some are negative, as after scaling" if is_scaled else ""
        request.notes.append(f"The values are from X{scaled}. The file also has {others}.")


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
