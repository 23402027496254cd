"""Panels under `batch_key`, on synthetic cells whose donors go with their types."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.pipeline import make_pipeline

import gpufs
from gpufs.tl import select_genes
from tests.tl import cells
from tests.tl.cells import MARKERS, N_GENES, PLANTED, markers_of, panel_of

DONOR_GENES = ["g0", "g1", "g2"]


def with_donors(container=sparse.csr_matrix):
    """Each donor gives four fifths of one type's cells, and has a gene of its own in all cells."""
    X, y = cells.synthetic()
    places = np.arange(len(y))
    donors = (places + (places % 10 == 0) + 2 * (places % 10 == 5)) % 3
    X[:, list(range(3, N_GENES))] += np.random.default_rng(1).random((len(y), N_GENES - 3)) * 6
    X[places, donors] += 20
    adata = cells.annotated(X, y, container)
    adata.obs["donor"] = donors
    return adata


def highest_by_least_squares(adata, gene):
    values = adata.to_df()[gene].dropna()
    obs = adata.obs.loc[values.index]
    types, donors = pd.get_dummies(obs["type"].astype(str)), pd.get_dummies(obs["donor"])
    effects = np.linalg.lstsq(np.hstack([types, donors]).astype(float), values)[0]
    return types.columns[effects[: types.shape[1]].argmax()]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_the_donors_genes_give_way_to_the_markers(backend, container):
    adata = with_donors(container)
    select_genes(adata, "type", 3)
    assert set(panel_of(adata)) == set(DONOR_GENES)
    select_genes(adata, "type", 3, batch_key="donor")
    assert markers_of(adata) == MARKERS
    assert adata.uns["gpufs"]["params"]["batch_key"] == "donor"


@pytest.mark.parametrize(
    "selector",
    [
        gpufs.MRMR(3, measure="signed_correlation"),
        gpufs.StabilitySelection(gpufs.QPFS(3, measure="signed_correlation"), n_subsamples=8),
        make_pipeline(VarianceThreshold(), gpufs.QPFS(measure="signed_correlation")),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_any_selector_that_takes_confounders_gets_the_batches(selector):
    adata = with_donors()
    select_genes(adata, "type", 3, selector=selector, batch_key="donor")
    assert not set(panel_of(adata)) & set(DONOR_GENES)


@pytest.mark.parametrize("dtype", [int, float, str, "category"])
def test_numbered_batches_are_categories_however_many(dtype):
    adata = with_donors()
    numbers = adata.obs["donor"] + 3 * (np.arange(120) // 24)
    adata.obs["run"] = numbers.astype(dtype)
    select_genes(adata, "type", 6, batch_key="run")
    selector = gpufs.QPFS(6, measure="signed_correlation")
    selector.fit(adata.X, adata.obs["type"].to_numpy(), pd.get_dummies(numbers).to_numpy())
    assert panel_of(adata) == adata.var_names[selector.order_[:6]].tolist()


def test_one_batch_changes_nothing(adata):
    select_genes(adata, "type", 10)
    expected = panel_of(adata), markers_of(adata)
    adata.obs["donor"] = pd.Categorical(["a"] * 120, ["unused", "a"])
    select_genes(adata, "type", 10, batch_key="donor")
    assert (panel_of(adata), markers_of(adata)) == expected


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_gene_marks_the_type_that_is_highest_within_the_batches(container):
    adata = with_donors(np.asarray)
    adata.X[adata.obs["donor"] == 1, 3] += 9  # NK's marker, in the donor of most T cells
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.1] = np.nan
    adata.X[adata.obs["donor"] == 2, 5] = np.nan
    adata.X[adata.obs["type"] == "B", 6] = np.nan
    assert adata.to_df()["g3"].groupby(adata.obs["type"], observed=True).mean().idxmax() != "NK"
    adata.X = container(adata.X)
    select_genes(adata, "type", N_GENES, batch_key="donor")
    expected = [highest_by_least_squares(adata, gene) for gene in panel_of(adata)]
    assert adata.uns["gpufs"]["cell_types"] == expected
    assert "g3" in markers_of(adata)["NK"]


def test_a_gene_of_the_batches_alone_marks_no_type():
    adata = with_donors(np.asarray)
    adata.X[:, 0] = 0.1 * adata.obs["donor"]
    select_genes(adata, "type", N_GENES, batch_key="donor")
    assert adata.uns["gpufs"]["cell_types"][panel_of(adata).index("g0")] == ""


@pytest.mark.filterwarnings("ignore:Class NK is determined")  # which the selector says too
def test_types_that_share_no_batch_with_the_rest_get_a_warning(adata):
    is_nk = adata.obs["type"] == "NK"
    adata.obs["donor"] = np.where(is_nk, 2, np.arange(120) % 2)
    with pytest.warns(UserWarning, match="batch_key='donor', the cells of 'NK' share no batch"):
        select_genes(adata, "type", 2, batch_key="donor")
    assert set(panel_of(adata)) == set(PLANTED) - {"g3"}
    assert adata.uns["gpufs"]["cell_types"] == [PLANTED[gene] for gene in panel_of(adata)]

    adata.obs["donor"] = np.arange(120) < 60
    adata.obs["type"] = adata.obs["type"].astype(str) + np.where(adata.obs["donor"], "", " late")
    with pytest.warns(UserWarning, match="the cells of 'B', 'CD4.*', 'NK' share no batch"):
        select_genes(adata, "type", 3, batch_key="donor")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_key": "patient"}, "batch_key='patient' is not in adata.obs, which has 'type'"),
        ({"batch_key": ["donor"]}, "batch_key must be the name of one column"),
        (
            {"batch_key": "gaps"},
            r"60 of 120 cells have no label in adata.obs\['gaps'\], first 'c1'",
        ),
        ({"batch_key": "id"}, "batch_key='id' has a different label for each cell"),
        ({"batch_key": "age"}, "batch_key='age' holds fractions"),
        ({"batch_key": "type"}, "batch_key='type' determines the cell types"),
        ({"batch_key": "sorted"}, "batch_key='sorted' determines the cell types"),
        ({"selector": SelectKBest()}, "batch_key='donor' needs a selector that takes confounders"),
        ({"selector": gpufs.QPFS()}, "this QPFS does not.*measure='signed_correlation'"),
        ({"selector": gpufs.StabilitySelection(gpufs.JMI(3))}, "needs a selector that takes"),
    ],
)
def test_a_refusal_says_why_and_stores_nothing(options, message):
    adata = with_donors()
    adata.obs["gaps"] = ["a", None] * 60
    adata.obs["id"] = adata.obs_names
    adata.obs["age"] = np.linspace(20, 80, 120)
    adata.obs["sorted"] = np.arange(120) % 6
    with pytest.raises(ValueError, match=message):
        select_genes(adata, "type", 3, **{"batch_key": "donor", **options})
    assert "gpufs" not in {*adata.uns, *adata.var}
