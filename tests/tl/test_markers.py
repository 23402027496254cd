"""Each type's markers, through files and into scanpy's dot plot."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import sparse
from sklearn.feature_selection import SelectKBest

from gpufs.tl import select_genes
from tests.tl import cells
from tests.tl.cells import N_GENES, markers_of, panel_of

anndata = pytest.importorskip("anndata")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_gene_marks_the_type_with_its_highest_mean_of_present_values(container):
    X, y = cells.synthetic()
    X -= 3 * (np.arange(N_GENES) % 2).astype(np.float32)
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    X[y == "NK", 5] = np.nan
    adata = cells.annotated(X, y, container)
    select_genes(adata, "type", N_GENES)
    highest = adata.to_df().groupby(y).mean().idxmax()[panel_of(adata)]
    assert adata.uns["gpufs"]["cell_types"] == highest.tolist()
    assert markers_of(adata)["B"] == list(highest.index[highest == "B"])


def test_a_constant_or_absent_gene_marks_no_type():
    X, y = cells.synthetic()
    X = np.column_stack([X[:, 3], np.full(120, 0.1), np.zeros(120), np.full(120, np.nan)])
    adata = cells.annotated(X[1:], y[1:])
    select_genes(adata, "type", 4)
    assert adata.uns["gpufs"]["cell_types"] == ["NK", "", "", ""]
    assert markers_of(adata) == {"NK": ["g0"]}


def test_markers_follow_the_order_of_the_categories(adata):
    adata.obs["type"] = adata.obs["type"].cat.reorder_categories(cells.TYPES)
    select_genes(adata, "type", 3)
    assert list(markers_of(adata)) == ["NK", "CD4+|CD25 T Reg", "B"]


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (cells.TYPES, ["NK", "CD4+|CD25 T Reg", "B"]),
        (["a/b", "a|b", "a\\b"], ["a|b (2)", "a|b", "a|b (3)"]),
        ([".", "γδ T", "/"], ["(.)", "γδ T", "|"]),
    ],
)
def test_all_results_survive_a_file(adata, tmp_path, names, keys):
    adata.obs["type"] = pd.Categorical(names * 40, names)
    mask = np.arange(N_GENES) > 0
    select_genes(adata, "type", 3, selector=SelectKBest(), mask_var=mask)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    loaded = anndata.read_h5ad(tmp_path / "cells.h5ad")
    pd.testing.assert_frame_equal(loaded.var, adata.var)
    assert markers_of(loaded) == dict(zip(keys, [["g3"], ["g17"], ["g28"]], strict=True))
    assert set(loaded.uns["gpufs"]["cell_types"]) == set(names)
    assert panel_of(loaded) == panel_of(adata)
    np.testing.assert_equal(loaded.uns["gpufs"]["params"], adata.uns["gpufs"]["params"])


def test_scanpy_draws_real_cells_before_and_after_a_file(tmp_path):
    scanpy = pytest.importorskip("scanpy")
    adata = scanpy.datasets.pbmc68k_reduced()
    select_genes(adata, "bulk_labels", 8, use_raw=True)  # so that some of the ten types get none
    adata.write_h5ad(tmp_path / "cells.h5ad")
    for each in (adata, anndata.read_h5ad(tmp_path / "cells.h5ad")):
        markers = each.uns["gpufs"]["markers"]
        plot = scanpy.pl.dotplot(each, markers, "bulk_labels", return_fig=True)
        plot.make_figure()
        drawn = [label.get_text() for label in plot.ax_dict["mainplot_ax"].get_xticklabels()]
        pyplot.close("all")
        assert sorted(drawn) == sorted(panel_of(adata))
        darkest = plot.dot_color_df.idxmax()
        assert darkest[panel_of(each)].tolist() == list(each.uns["gpufs"]["cell_types"])
