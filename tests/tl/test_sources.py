"""Layers, .raw, masks, views, backed files and devices."""

import importlib
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gpufs.tl import select_genes
from tests.tl import cells
from tests.tl.cells import MARKERS, N_GENES, PLANTED, markers_of, panel_of

anndata = pytest.importorskip("anndata")

CONTAINERS = [np.asarray, sparse.csr_matrix, sparse.csr_array, sparse.csc_matrix]
FEW = np.isin(np.arange(N_GENES), [1, 3, 4, 20, 28])
MOST = ~np.isin(np.arange(N_GENES), [0, 1, 17, 29])


def with_raw(adata, var_genes, raw_genes):
    """Return noise in X over `var_genes`, and the values in .raw over `raw_genes`."""
    result = adata[:, var_genes].copy()
    result.X = np.random.default_rng(1).random(result.shape)
    result.raw = adata[:, raw_genes].copy()
    return result


def test_a_layer_is_read_and_a_missing_x_points_to_it(adata):
    adata.layers["log"] = adata.X
    adata.X = None
    with pytest.raises(ValueError, match=r"no X. Pass layer with one of \['log'\]"):
        select_genes(adata, "type", 3)
    select_genes(adata, "type", 3, layer="log")
    assert markers_of(adata) == MARKERS


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("mask", [FEW, MOST], ids=["few", "most"])
def test_a_mask_ranks_as_the_subset_does_and_leaves_x_alone(container, mask):
    X, y = cells.synthetic()
    subset = cells.annotated(X[:, mask], y, np.asarray)
    select_genes(subset, "type", 2)
    X[0, ~mask] = np.inf
    adata = cells.annotated(X.copy(), y, container)
    adata.var["allowed"] = pd.array(mask, "boolean")
    for mask_var in ("allowed", mask, mask.tolist(), adata.var["allowed"]):
        select_genes(adata, "type", 2, mask_var=mask_var)
        assert set(panel_of(adata)) == {"g3", "g28"}
        assert_array_equal(adata.var["gpufs_rank"][mask], subset.var["gpufs_rank"])
        assert adata.var["gpufs_rank"][~mask].isna().all()
    assert_array_equal(adata.to_df(), X)


def test_raw_in_another_order_is_matched_by_name(adata):
    adata = with_raw(adata, slice(None), slice(None, None, -1))
    select_genes(adata, "type", 3, use_raw=True)
    assert set(adata.var_names[adata.var["gpufs"]]) == set(PLANTED)
    assert markers_of(adata) == MARKERS
    with pytest.raises(ValueError, match=r"fits both adata\.var and adata\.raw\.var"):
        select_genes(adata, "type", 2, use_raw=True, mask_var=FEW)
    select_genes(adata, "type", 2, use_raw=True, mask_var=pd.Series(FEW, adata.var_names))
    assert set(panel_of(adata)) == {"g3", "g28"}


def test_a_panel_from_raw_that_var_lacks_in_part_is_whole_in_uns(adata):
    adata = with_raw(adata, MOST, slice(None))
    with pytest.warns(UserWarning, match="1 of the panel's 3 genes .* first 'g17'.* marks only 2"):
        select_genes(adata, "type", 3, use_raw=True)
    assert markers_of(adata) == MARKERS
    assert list(adata.var_names[adata.var["gpufs"]]) == ["g3", "g28"]
    assert adata.var["gpufs_rank"]["g28"] == panel_of(adata).index("g28") + 1

    select_genes(adata, "type", 3, use_raw=True, mask_var=np.ones(adata.n_vars, bool))
    assert set(adata.var_names[adata.var["gpufs"]]) == set(panel_of(adata))


def test_genes_that_raw_lacks_are_reported_and_have_no_rank(adata):
    adata = with_raw(adata, slice(None), MOST)
    with pytest.warns(UserWarning, match="4 genes of adata.var cannot be matched .* first 'g0'"):
        select_genes(adata, "type", 2, use_raw=True)
    assert_array_equal(adata.var["gpufs_rank"].notna(), MOST)
    assert set(panel_of(adata)) == {"g3", "g28"}


def test_a_mask_may_be_of_raws_own_genes(adata):
    adata.var["few"] = FEW
    adata = with_raw(adata, MOST, slice(None))
    del adata.var["few"]
    for mask_var in ("few", FEW):
        select_genes(adata, "type", 2, use_raw=True, mask_var=mask_var)
        assert list(adata.var["gpufs_rank"].dropna().index) == ["g3", "g4", "g20", "g28"]


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_repeated_names_are_told_apart_by_position(adata):
    adata.var_names = ["g17" if name == "g2" else name for name in adata.var_names]
    with pytest.warns(UserWarning, match="share a name with another gene, first 'g17'"):
        select_genes(adata, "type", 3)
    assert np.flatnonzero(adata.var["gpufs"]).tolist() == [3, 17, 28]


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_a_name_that_raw_repeats_is_not_guessed(adata):
    adata.var_names = ["g17" if name == "g2" else name for name in adata.var_names]
    adata = with_raw(adata, np.arange(N_GENES) != 17, slice(None))
    with pytest.warns(UserWarning, match="cannot be matched|share a name") as caught:
        select_genes(adata, "type", 3, use_raw=True)
    assert len(caught) == 3
    assert list(adata.var_names[adata.var["gpufs"]]) == ["g3", "g28"]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("mask_var", [None, FEW, MOST], ids=["all", "few", "most"])
def test_a_view_becomes_a_copy_and_its_parent_is_left(container, mask_var):
    adata = cells.annotated(*cells.synthetic(), container)
    view = adata[:90]
    with pytest.warns(anndata.ImplicitModificationWarning):
        select_genes(view, "type", 3, mask_var=mask_var)
    assert {"g3", "g28"} <= set(view.var_names[view.var["gpufs"]]) == set(panel_of(view))
    assert list(adata.var) == list(adata.uns) == []
    assert_array_equal(adata.to_df(), cells.synthetic()[0])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("use_raw", [False, True])
def test_a_backed_file_is_read_but_a_view_of_it_is_refused(tmp_path, container, use_raw):
    adata = cells.annotated(*cells.synthetic(), container)
    adata.raw = adata.copy()
    adata.write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    with pytest.raises(ValueError, match="to_memory"):
        select_genes(backed[:90], "type", 3)
    select_genes(backed, "type", 3, use_raw=use_raw)
    assert backed.isbacked
    backed.file.close()
    assert markers_of(backed) == MARKERS


def test_a_dask_array_is_read():
    adata = cells.annotated(*cells.synthetic(), pytest.importorskip("dask.array").from_array)
    select_genes(adata, "type", 3)
    assert markers_of(adata) == MARKERS


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("mask_var", [None, np.arange(120) > 1], ids=["all", "masked"])
def test_counts_on_the_device(backend, cupy, is_sparse, mask_var):
    X, y = cells.synthetic()
    X = np.round(5 * np.column_stack([X, np.ones((120, 90), np.float32)]))
    X[:, N_GENES:] *= 1 + np.arange(120)[:, None] // 60
    adata = cells.annotated(X, y)
    upload = importlib.import_module("cupyx.scipy.sparse").csr_matrix
    adata._X = upload(adata.X) if is_sparse else cupy.asarray(X)  # anndata refuses the stand-in
    with pytest.warns(UserWarning, match="look like counts"):
        select_genes(adata, "type", 3, mask_var=mask_var)
    assert markers_of(adata) == MARKERS


@pytest.mark.slow
@pytest.mark.parametrize("share", [1, 0.95, 0.45])
def test_a_sparse_matrix_is_copied_about_once(share):
    rng = np.random.default_rng(0)
    X = sparse.random_array((20_000, 2000), density=0.15, format="csr", dtype=np.float32, rng=rng)
    adata = cells.annotated(X, np.arange(20_000) % 4)
    mask_var = np.arange(2000) < 2000 * share
    select_genes(adata[:500].copy(), "type", 10)  # so that compiling is not measured
    tracemalloc.start()
    try:
        select_genes(adata, "type", 10, mask_var=mask_var)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.75 * (X.data.nbytes + X.indices.nbytes)
