"""AnnData's .h5ad files."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from scipy import sparse

from gpufs._utils.extras import optional
from gpufs.io.cells import as_text
from gpufs.io.contents import Contents, Request
from gpufs.io.limits import BYTES_PER_STRING, Limit
from gpufs.io.names import find, listing
from gpufs.io.source import Source

_PARTS = ("X", "obs", "var")


def matches(source: Source) -> bool:
    return _is_named_h5ad(source) or source.data.startswith(b"\x89HDF")


def read(source: Source, request: Request) -> Contents:
    request.expect_features_in("columns", "An .h5ad file")
    with TemporaryDirectory() as folder:
        path = source.path
        if not _is_named_h5ad(source):  # it may be gzipped, or a pipe
            path = Path(folder, "whole.h5ad")
            path.write_bytes(source.data)
        adata = _read_anndata(path, Path(folder, "parts.h5ad"), request.limit)
    if sparse.issparse(adata.X):
        adata.X.check_format()

    request.limit.check_matrix(adata.var.size, 0)  # every cell becomes a string
    var = {str(name): _texts(column) for name, column in adata.var.items()}
    var_columns = list(var)
    names = _texts(adata.var_names)
    if chosen := find(request.id_column, var_columns):
        var.setdefault(adata.var_names.name or "var_names", names)
        names = var.pop(var_columns[chosen[0]])
    return Contents(
        X=adata.X,
        feature_names=names,
        sample_ids=_texts(adata.obs_names),
        annotations={str(name): _texts(column) for name, column in adata.obs.items()},
        feature_annotations=var,
        other_columns=var_columns,
    )


def _is_named_h5ad(source: Source) -> bool:
    """Tell whether the file can be opened in place. Much of it may be layers that are not read."""
    return source.path.suffix.lower() == ".h5ad"


def _read_anndata(path: Path, links: Path, limit: Limit) -> Any:
    """Read X, obs and var, through a file of links that hides the layers and graphs beside them."""
    anndata = optional("anndata", "Reading .h5ad", "h5ad")
    h5py = optional("h5py", "Reading .h5ad", "h5ad")
    path.stat()  # for the usual message, if there is no such file
    with h5py.File(path, "r") as file, h5py.File(links, "w") as view:
        _check_parts(file)
        is_old_layout = isinstance(file["obs"], h5py.Dataset)
        parts = list(_PARTS)
        if is_old_layout and "uns" in file:  # which holds the categories
            parts.append("uns")
        limit.check(sum(_count_bytes(file[name]) for name in parts))
        limit.check_matrix(*_declared_shape(file["X"]))
        view.attrs.update(file.attrs)
        for name in parts:
            view[name] = h5py.ExternalLink(str(path.resolve()), name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of old layouts, and of repeated names, which get a note
        return anndata.read_h5ad(links)


def _check_parts(file: Any) -> None:
    absent = [name for name in _PARTS if name not in file]
    if absent == ["X"] and (layers := list(file.get("layers", ()))):
        raise ValueError(
            f"it has no X, only the layers {listing(layers)}. Save it again with one of them as "
            f"X: adata.X = adata.layers[{layers[0]!r}]."
        )
    if absent:
        raise ValueError(f"it is HDF5, but lacks AnnData's {listing(absent)}.")


def _declared_shape(X: Any) -> tuple[int, int]:
    shape = getattr(X, "shape", X.attrs.get("shape", X.attrs.get("h5sparse_shape")))
    if shape is None or len(shape) != 2:
        raise ValueError("its X is not a matrix.")
    return int(shape[0]), int(shape[1])


def _count_bytes(node: Any) -> int:
    if hasattr(node, "values"):
        return sum(map(_count_bytes, node.values()))
    n_bytes = node.nbytes if node.shape is not None else 0
    if node.dtype.kind in "OSV":
        n_bytes += BYTES_PER_STRING * (node.size or 0)
    return n_bytes


def _texts(values: Any) -> Sequence[str]:
    """Return a column as text. Equal values share one string."""
    codes, different = pd.factorize(values, use_na_sentinel=False)
    texts = [as_text(value) for value in different.tolist()]
    return [texts[code] for code in codes.tolist()]
