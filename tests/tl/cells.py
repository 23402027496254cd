"""Synthetic cells whose markers are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

TYPES = ["NK", "CD4+/CD25 T Reg", "B"]
PLANTED = {"g3": "NK", "g17": "CD4+/CD25 T Reg", "g28": "B"}
MARKERS = {"NK": ["g3"], "CD4+|CD25 T Reg": ["g17"], "B": ["g28"]}
N_GENES = 30


def synthetic():
    """Return dense float32 values, half of them zero, and each cell's type."""
    rng = np.random.default_rng(0)
    y = np.array(TYPES)[np.arange(120) % 3]
    X = rng.random((120, N_GENES)) * (rng.random((120, N_GENES)) < 0.5)
    for gene, name in PLANTED.items():
        X[y == name, int(gene[1:])] += 2
    return X.astype(np.float32), y


def annotated(X, y, container=sparse.csr_matrix):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"type": pd.Categorical(y)}, index=[f"c{k}" for k in range(len(y))])
    var = pd.DataFrame(index=[f"g{k}" for k in range(X.shape[1])])
    return anndata.AnnData(container(X), obs=obs, var=var)


def panel_of(adata):
    return list(adata.uns["gpufs"]["panel"])


def markers_of(adata):
    return {name: list(genes) for name, genes in adata.uns["gpufs"]["markers"].items()}
