"""Panels under `class_weight="balanced"`, on synthetic cells."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectFdr, SelectKBest
from sklearn.model_selection import GroupKFold

import gpufs
from gpufs.tl import select_genes
from tests.tl import cells
from tests.tl.cells import N_GENES, markers_of, panel_of


def with_a_rare_type(container=sparse.csr_matrix):
    """Of 120 cells, 4 are rare, and g0 marks them. Ten genes tell the two common types apart."""
    y = np.repeat(["rare", "a", "b"], [4, 40, 76])
    X = np.random.default_rng(0).normal(size=(120, N_GENES))
    X[y == "rare", 0] += 4
    X[y == "a", 1:11] += 1
    X[y == "b", 1:11] -= 1
    return cells.annotated(X, y, container)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.filterwarnings("ignore:Under class_weight")
def test_a_rare_type_gets_its_marker(backend, container):
    adata = with_a_rare_type(container)
    select_genes(adata, "type", 3)
    assert "g0" not in panel_of(adata)
    select_genes(adata, "type", 3, class_weight="balanced")
    assert markers_of(adata)["rare"] == ["g0"]
    assert adata.uns["gpufs"]["params"]["class_weight"] == "balanced"


@pytest.mark.parametrize("options", [{}, {"batch_key": "donor"}, {"selector": SelectKBest()}])
def test_it_ranks_as_if_each_type_had_its_share_of_the_cells(options):
    X, _ = cells.synthetic()
    y = np.repeat(["rare", "a", "b"], [10, 20, 60])
    donors = np.random.default_rng(0).integers(3, size=90)
    rows = np.r_[np.repeat(np.arange(10), 3), 10:30, 10:30:2, 30:90:2]
    found, expected = cells.annotated(X[:90], y), cells.annotated(X[rows], y[rows])
    found.obs["donor"], expected.obs["donor"] = donors, donors[rows]
    select_genes(found, "type", 10, class_weight="balanced", **options)
    select_genes(expected, "type", 10, **options)
    assert found.var.equals(expected.var)


@pytest.mark.filterwarnings("ignore:Under class_weight")
def test_a_search_keeps_the_repeats_of_a_cell_in_one_fold():
    given = []

    class Recording(GroupKFold):
        def split(self, X, y=None, groups=None):
            given.append(groups)
            return super().split(X, y, groups)

    selector = gpufs.QPFSCV(cv=Recording(2))
    select_genes(with_a_rare_type(), "type", None, selector=selector, class_weight="balanced")
    assert np.bincount(given[0])[:5].tolist() == [10, 10, 10, 10, 1]


@pytest.mark.parametrize("class_weight", ["equal", True, {"NK": 2}])
def test_other_weights_are_refused(adata, class_weight):
    with pytest.raises(ValueError, match="class_weight must be one of 'balanced'"):
        select_genes(adata, "type", 3, class_weight=class_weight)


def test_repeated_cells_are_not_taken_for_evidence():
    with pytest.raises(ValueError, match="SelectFdr would select far too many"):
        select_genes(
            with_a_rare_type(), "type", None, selector=SelectFdr(), class_weight="balanced"
        )
    with pytest.warns(UserWarning, match="few cells of 'rare' weigh as much"):
        select_genes(with_a_rare_type(), "type", 5, class_weight="balanced")
