"""Products with sparse columns, against dense ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gpufs import backends
from gpufs.backends.numba import transpose
from gpufs.inputs.matrix import check_matrix
from gpufs.similarity.sparse import sparse_folds

pytestmark = pytest.mark.usefixtures("backend")


def products(X, features, vectors):
    """Multiply the columns of X (folds, samples, features), as those of one unscaled matrix."""
    module = backends.current()
    n_folds, n_samples, n_features = X.shape
    matrix = check_matrix(sparse.csc_array(np.hstack(list(X))))
    columns = sparse_folds(module, matrix, [np.arange(n_samples)] * n_folds)
    scalings = np.tile([0, 2, 0, 0, -np.inf, np.inf], (n_folds, matrix.n_features, 1))
    features = features + n_features * np.arange(n_folds)[:, None]
    found = module.sparse_products(columns, *map(module.to_device, (scalings, features, vectors)))
    return module.to_host(found)


def from_empty_to_full(rng, n_folds, n_samples, n_features):
    X = rng.normal(size=(n_folds, n_samples, n_features))
    return X * (rng.random(X.shape) < np.linspace(0, 1, n_features) ** 3)


@pytest.mark.parametrize("n_vectors", [1, 2, 3, 4, 5, 7, 9, 13, 16, 17, 31, 32, 33, 300])
def test_products_with_every_column_are_the_dense_ones(n_vectors):
    rng = np.random.default_rng(n_vectors)
    X = from_empty_to_full(rng, 3, 101, 37)
    vectors = rng.normal(size=(3, 101, n_vectors))
    found = products(X, np.tile(np.arange(37), (3, 1)), vectors)
    assert_allclose(found, vectors.transpose(0, 2, 1) @ X, rtol=0, atol=1e-12)


@pytest.mark.parametrize("n_vectors", [1, 5, 15, 70])
def test_each_fold_has_its_own_features_in_any_order_and_with_repeats(n_vectors):
    rng = np.random.default_rng(0)
    X = from_empty_to_full(rng, 2, 3000, 20)
    features = rng.integers(20, size=(2, 45))
    vectors = rng.normal(size=(2, 3000, n_vectors))
    expected = [vectors[fold].T @ X[fold][:, features[fold]] for fold in range(2)]
    assert_allclose(products(X, features, vectors), expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("n_vectors", [1, 5, 70])
def test_a_matrix_without_entries_gives_zeros(n_vectors):
    found = products(np.zeros((2, 4, 3)), np.array([[0, 2], [1, 2]]), np.ones((2, 4, n_vectors)))
    assert_array_equal(found, np.zeros((2, n_vectors, 2)))


@pytest.mark.parametrize(("n_vectors", "m"), [(3, 0), (0, 3)])
def test_no_features_or_no_vectors_give_no_products(n_vectors, m):
    found = products(np.ones((2, 4, 3)), np.zeros((2, m), np.int64), np.ones((2, 4, n_vectors)))
    assert found.shape == (2, n_vectors, m)


@pytest.mark.parametrize("m", [1, 45])
def test_columns_are_the_dense_ones_clipped_centred_and_scaled(m):
    module = backends.current()
    rng = np.random.default_rng(m)
    X = from_empty_to_full(rng, 1, 3000, 20)[0]
    X[rng.random(X.shape) < 0.01] = np.nan
    columns = sparse_folds(module, check_matrix(sparse.csc_array(X)), [np.arange(3000)] * 2)
    bounds = rng.uniform(0.5, 2, size=(2, 20))
    scalings = np.stack(np.broadcast_arrays(0, 2, 0, 0.25, -bounds, bounds), axis=2)
    features = rng.integers(20, size=(2, m))
    means, factors = rng.normal(size=(2, 2, m))
    found = module.sparse_columns(
        columns, *map(module.to_device, (scalings, features, means, factors))
    )
    for fold, chosen in enumerate(features):
        clipped = np.nan_to_num(X, nan=0.25).clip(-bounds[fold], bounds[fold])[:, chosen]
        assert_allclose(module.to_host(found)[fold], (clipped - means[fold]) * factors[fold])


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("seed", range(3))
def test_rows_become_the_columns_that_scipy_gives(monkeypatch, kind, seed):
    monkeypatch.setattr(transpose, "_LEAST_ENTRIES", 0)
    rng = np.random.default_rng(seed)
    X = kind(from_empty_to_full(rng, 1, 30, rng.integers(1, 3000))[0] * (rng.random((30, 1)) < 0.8))
    found, expected = backends.current().to_csc(X), X.tocsc()
    assert type(found) is type(expected)
    for part in ("indptr", "indices", "data"):
        assert_array_equal(getattr(found, part), getattr(expected, part), strict=True)


@pytest.mark.parametrize("order", ["ascending", "shuffled", "repeated"])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_bands_of_rows_in_any_order_become_scipys_columns(monkeypatch, order, index_type):
    """There are three strips and many bands. Rows at both ends are empty, and one is full."""
    monkeypatch.setattr(transpose, "_LEAST_ENTRIES", 0)
    monkeypatch.setattr(transpose, "_ENTRIES_IN_CACHE", 1000)
    rng = np.random.default_rng(0)
    dense = rng.poisson(0.2, (700, 2500)).astype(np.int8)
    dense[:3], dense[-3:], dense[400] = 0, 0, 1
    X = sparse.csr_array(dense)
    X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    of_full_row = X.indices[X.indptr[400] : X.indptr[401]]
    if order == "shuffled":
        rng.shuffle(of_full_row)
    if order == "repeated":
        of_full_row[1] = of_full_row[0]
    X = sparse.csr_array((X.data, X.indices, X.indptr), X.shape)  # it forgets that it was sorted
    found, expected = backends.current().to_csc(X), X.tocsc()
    assert found.has_canonical_format == (order != "repeated")
    for part in ("indptr", "indices", "data"):
        assert_array_equal(getattr(found, part), getattr(expected, part))


def test_long_columns_are_summarised_and_listed_as_their_dense_values_say():
    """The columns have from no entries to many for each lane of a warp."""
    rng = np.random.default_rng(0)
    X = (3 * from_empty_to_full(rng, 1, 400, 21)[0]).round()
    train = rng.integers(400, size=350)
    module = backends.current()
    columns = sparse_folds(module, check_matrix(sparse.csc_array(X)), [train])
    summary = module.summarize_sparse(columns, 30)
    cuts = np.array([-2.5, 0.5, 3.5])
    lists = module.list_levels(columns, module.to_device(np.tile(cuts[:, None], (1, 1, 21))))
    distinct, means, deviations, starts, rows = map(
        module.to_host,
        (summary.distinct[0], summary.mean[0], summary.deviation[0], lists.starts, lists.rows),
    )
    for j, x in enumerate(X[train].T):
        assert_array_equal(np.sort(distinct[np.isfinite(distinct[:, j]), j]), np.unique(x))
        positions = (x - x.min()) / (np.ptp(x) or 1)
        assert_allclose([means[j], deviations[j]], [positions.mean(), positions.std()], atol=1e-14)
        for k, level in enumerate([0, 2, 3], start=3 * j):  # level 1 is that of zero
            expected = np.unique(train[np.digitize(x, cuts) == level])
            assert_array_equal(rows[starts[k] : starts[k + 1]], expected)
