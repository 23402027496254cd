"""What is selected, with which selector, and what is refused."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse, stats
from sklearn.feature_selection import SelectFpr, SelectFromModel, SelectKBest, VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import gpufs
from gpufs.tl import select_genes
from tests.tl import cells
from tests.tl.cells import MARKERS, N_GENES, PLANTED, markers_of, panel_of


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csc_array])
def test_the_planted_markers_are_found_and_stored(backend, container):
    adata = cells.annotated(*cells.synthetic(), container)
    assert select_genes(adata, "type", 3) is None
    assert adata.var["gpufs"].dtype == bool
    assert set(adata.var_names[adata.var["gpufs"]]) == set(PLANTED)
    assert sorted(adata.var["gpufs_rank"]) == list(range(1, N_GENES + 1))
    assert adata.var["gpufs_rank"][panel_of(adata)].tolist() == [1, 2, 3]
    assert adata.uns["gpufs"]["cell_types"] == [PLANTED[gene] for gene in panel_of(adata)]
    assert markers_of(adata) == MARKERS


def test_the_default_order_is_the_reference_order_of_signed_correlation(load):
    X, y = load("srbct")
    adata = cells.annotated(X.astype(np.float64), y)
    select_genes(adata, "type", 8)
    assert panel_of(adata) == [f"g{k}" for k in (741, 122, 1605, 1388, 1002, 1954, 508, 544)]


def test_results_go_under_the_key_and_the_options_are_recorded(adata):
    adata.layers["log"] = adata.X
    select_genes(adata, "type", 2, selector=SelectKBest(), layer="log", key_added="anova")
    assert list(adata.var) == ["anova", "anova_rank"]
    assert adata.uns["anova"]["params"] == {
        "groupby": "type",
        "n_genes": 2,
        "selector": "SelectKBest()",
        "layer": "log",
        "use_raw": False,
    }


def test_scikit_learns_selector_ranks_as_the_f_test_and_is_not_modified(adata):
    X, y = cells.synthetic()
    f = stats.f_oneway(*(X[y == name].astype(np.float64) for name in cells.TYPES)).statistic
    selector = SelectKBest()
    before = pickle.dumps(selector)
    select_genes(adata, "type", 7, selector=selector)
    assert_array_equal(adata.var["gpufs_rank"], stats.rankdata(-f))
    assert adata.var["gpufs"].sum() == 7
    assert pickle.dumps(selector) == before


@pytest.mark.parametrize(
    "selector",
    [
        gpufs.MRMR(3),
        gpufs.L1SVC(0.1),
        gpufs.StabilitySelection(gpufs.MRMR(3), n_subsamples=4),
        SelectFromModel(LogisticRegression()),
        make_pipeline(VarianceThreshold(0.2), gpufs.MRMR(3), LogisticRegression()),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_any_selector_gives_n_genes(adata, selector):
    select_genes(adata, "type", 3, selector=selector)
    assert markers_of(adata) == MARKERS


def test_genes_that_a_pipeline_drops_have_no_rank(adata):
    select_genes(adata, "type", 2, selector=make_pipeline(VarianceThreshold(0.2), SelectKBest()))
    assert set(adata.var["gpufs_rank"].dropna().index) == set(PLANTED)


def test_n_genes_overrules_the_selector_aloud_unless_it_is_none(adata):
    with pytest.warns(UserWarning, match="n_genes=5 overrules the selector's k=3"):
        select_genes(adata, "type", 5, selector=SelectKBest(k=3))
    assert len(panel_of(adata)) == 5
    select_genes(adata, "type", None, selector=SelectKBest(k=3))
    assert markers_of(adata) == MARKERS


def test_more_genes_than_there_are_keeps_all(adata):
    with pytest.warns(UserWarning, match="n_genes=50 is more than the 30 genes"):
        select_genes(adata, "type")
    assert adata.var["gpufs"].all()


def test_a_selector_keeps_a_gene_by_name_under_a_mask(adata):
    selector = gpufs.QPFS(measure="signed_correlation", keep="g9")
    select_genes(adata, "type", 4, selector=selector, mask_var=np.arange(N_GENES) > 1)
    assert panel_of(adata)[0] == "g9"
    assert set(panel_of(adata)[1:]) == set(PLANTED)


@pytest.mark.parametrize(
    ("labels", "dtype", "name"),
    [
        (["x", "y", "z"], object, "x"),
        (["x", "y", "z"], "string", "x"),
        (["x", "y", "z"], pd.CategoricalDtype(["unused", "z", "y", "x"]), "x"),
        ([10, 2, 7], np.int64, "10"),
        ([10, 2, 7], "Int32", "10"),
        ([0.5, 1.5, 2.5], "category", "0.5"),
        ([True, False, False], bool, "True"),
        ([True, False, False], "boolean", "True"),
    ],
)
def test_labels_of_any_kind(adata, labels, dtype, name):
    adata.obs["type"] = pd.Series(labels * 40, adata.obs_names).astype(dtype)
    before = adata.obs.copy()
    select_genes(adata, "type", 3)
    assert markers_of(adata)[name] == ["g3"]
    assert set(markers_of(adata)) <= set(map(str, labels))
    pd.testing.assert_frame_equal(adata.obs, before)


def test_many_small_numbered_clusters_are_classes(adata):
    adata.obs["type"] = np.arange(120) % 30
    select_genes(adata, "type", 3)
    assert set(panel_of(adata)) == set(PLANTED)


@pytest.mark.parametrize("labels", [[None, "a", "b"], ["", "a", "b"], [np.nan, 1, 2]])
def test_the_remedy_for_cells_without_a_label_works(adata, labels):
    adata.obs["type"] = labels * 40
    with pytest.raises(ValueError, match=r"40 of 120 cells have no label .* first 'c0'") as caught:
        select_genes(adata, "type", 2)
    names = {"adata": adata}
    exec(str(caught.value).split("`")[1], names)
    select_genes(names["adata"], "type", 2)
    assert set(panel_of(names["adata"])) == {"g17", "g28"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groupby": "kind"}, "'kind' is not in adata.obs, which has 'type', 'one', 'id', 'size'"),
        ({"groupby": ["type"]}, "the name of one column"),
        ({"groupby": "one"}, r"only the labels \['a'\]"),
        ({"groupby": "id"}, "a different label for each cell"),
        ({"groupby": "size"}, "holds fractions"),
        ({"layer": "logs"}, "'logs' is not in adata.layers, which has 'infinite'"),
        ({"layer": "infinite"}, "infinity in row 0, column 0"),
        ({"layer": "infinite", "use_raw": True}, "Pass layer='infinite' or use_raw=True"),
        ({"use_raw": True}, "needs adata.raw"),
        ({"n_genes": 0}, "n_genes must be a whole number"),
        ({"key_added": "a/b"}, "without a slash"),
        ({"mask_var": "hvg"}, "'hvg' is not in adata.var, which has 'gpufs', 'gpufs_rank'"),
        ({"mask_var": "gpufs_rank"}, "True or False for each gene"),
        ({"mask_var": ["g1", "g2"]}, "var_names.isin"),
        ({"mask_var": [True]}, "has 1 entries, but adata.var has 30"),
        ({"mask_var": np.zeros(N_GENES, bool)}, "leaves no gene"),
        ({"mask_var": pd.Series(True, [f"g{29 - k}" for k in range(30)])}, "in another order"),
        ({"selector": gpufs.QPFS(theta=7)}, "theta"),
        ({"selector": SelectFpr(alpha=0), "n_genes": None}, "selected no genes"),
    ],
)
def test_a_failure_says_why_and_leaves_earlier_results(adata, options, message):
    adata.obs["one"] = "a"
    adata.obs["id"] = adata.obs_names
    adata.obs["size"] = np.linspace(0, 1, 120)
    adata.layers["infinite"] = np.full(adata.shape, np.inf)
    select_genes(adata, "type", 3)
    var, uns = adata.var.copy(), repr(adata.uns)
    with pytest.raises(ValueError, match=message):
        select_genes(adata, **{"groupby": "type", "n_genes": 5, **options})
    pd.testing.assert_frame_equal(adata.var, var)
    assert repr(adata.uns) == uns


def test_what_is_no_anndata_or_no_selector_is_refused(adata):
    with pytest.raises(TypeError, match="must be an AnnData; got DataFrame"):
        select_genes(adata.to_df(), "type")
    with pytest.raises(TypeError, match="must be a feature selector"):
        select_genes(adata, "type", selector="mrmr")


def synthetic_counts(depths):
    counts = np.random.default_rng(0).poisson(np.outer(depths, np.linspace(0.1, 20, 150)))
    return counts.astype(np.float32), np.arange(len(depths)) % 2


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_raw_counts_of_unequal_depths_get_a_warning(container):
    X, y = synthetic_counts(np.linspace(1, 3, 40))
    adata = cells.annotated(X, y, container)
    totals = f"from {X.sum(axis=1).min():,.0f} to {X.sum(axis=1).max():,.0f}.*normalize_total"
    with pytest.warns(UserWarning, match=totals) as caught:
        select_genes(adata, "type", 3, mask_var=np.arange(150) < 20)
    assert caught[0].filename == __file__


def test_counts_whose_depth_is_equal_or_removed_get_no_warning():
    X, y = synthetic_counts(np.linspace(1, 3, 40))
    normalising = make_pipeline(gpufs.CountTransformer(), gpufs.MRMR(3))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        select_genes(cells.annotated(*synthetic_counts(np.ones(40))), "type", 3)
        select_genes(cells.annotated(np.log1p(X), y), "type", 3)
        select_genes(cells.annotated(X, y), "type", 3, selector=normalising)
    assert caught == []


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_pipeline_normalises_over_all_genes_and_the_markers_follow(container):
    """Type b is sequenced ten times as deep, so it has more counts of a's marker, g0."""
    y = np.resize(["a", "b"], 60)
    means = np.full((60, 120), 20.0)
    means[y == "a", 0] *= 3
    means[y == "b", 1] *= 30
    counts = np.random.default_rng(0).poisson(means * np.where(y == "b", 10, 1)[:, None])
    logs = np.log2(1 + 1e6 * counts / counts.sum(axis=1, keepdims=True))
    mask = np.arange(120) < 6

    expected = cells.annotated(logs, y)
    select_genes(expected, "type", 3, selector=SelectKBest(), mask_var=mask)
    found = cells.annotated(counts, y, container)
    pipeline = make_pipeline(gpufs.CountTransformer(), SelectKBest())
    select_genes(found, "type", 3, selector=pipeline, mask_var=mask)
    assert found.var["gpufs_rank"].equals(expected.var["gpufs_rank"])
    assert markers_of(found) == markers_of(expected)
    assert "g0" in markers_of(found)["a"]


def test_importing_it_imports_neither_anndata_nor_scanpy():
    code = "import sys, gpufs.tl; gpufs.tl.select_genes; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "gpufs.tl.select" in modules
    assert not {"anndata", "scanpy"} & set(modules)


@pytest.mark.parametrize("keep", [7, "g7"])
def test_keep_counts_all_the_genes_and_the_mask_may_not_leave_it_out(adata, keep):
    selector = gpufs.QPFS(keep=[keep])
    select_genes(adata, "type", 2, selector=selector, mask_var=np.arange(N_GENES) > 0)
    assert panel_of(adata)[0] == "g7"
    with pytest.raises(ValueError, match="keep has 'g7', which mask_var leaves out"):
        select_genes(adata, "type", 2, selector=selector, mask_var=np.arange(N_GENES) != 7)


def test_copy_and_use_raw_of_none_are_scanpys(adata):
    result = select_genes(adata, "type", 3, copy=True, use_raw=None)
    assert set(panel_of(result)) == set(PLANTED)
    assert "gpufs" not in {*adata.uns, *adata.var}
    assert result.uns["gpufs"]["params"]["use_raw"] is False
    adata.raw = adata
    select_genes(adata, "type", 3, use_raw=None)
    assert adata.uns["gpufs"]["params"]["use_raw"] is True
