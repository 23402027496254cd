"""One matrix in each of the places where it can stay, and limits under which it does stay."""

import warnings

import anndata
import dask.array
import numpy as np
import pandas as pd
from scipy import sparse

from gpufs.io import read

LAYOUTS = {"dense": np.asarray, "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}
KINDS = [f"{place} {layout}" for place in ("h5ad", "zarr", "dask") for layout in LAYOUTS]


def annotated(X, **obs):
    ids = [f"s{k}" for k in range(X.shape[0])]
    var = pd.DataFrame(index=[f"g{j}" for j in range(X.shape[1])])
    return anndata.AnnData(X, obs=pd.DataFrame(obs, index=ids), var=var)


def write(folder, X, kind, **obs):
    place, layout = kind.split()
    adata = annotated(LAYOUTS[layout](X), **obs)
    path = folder / f"cells.{place}"
    if place == "zarr":
        with warnings.catch_warnings(action="ignore"):  # of what Zarr may change in future
            adata.write_zarr(path, chunks=(len(X), 7) if layout == "dense" else None)
    else:
        adata.write_h5ad(path)
    return path


def stored(folder, X, kind):
    """Return X as the library of that `kind` holds it."""
    place, layout = kind.split()
    if place != "dask":
        return read(write(folder, X, kind), lazy=True).X
    chunks = {"dense": (25, 30), "csr": (25, -1), "csc": (-1, 7)}[layout]
    return dask.array.from_array(X, chunks).map_blocks(LAYOUTS[layout])
