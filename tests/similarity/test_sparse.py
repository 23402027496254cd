"""Sparse input gives what its dense form gives, at the cost of its stored values."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import mutual_info_score

import gpufs
from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.similarity import levels
from tests import problems

pytestmark = pytest.mark.filterwarnings("ignore:.*near-constant")

BINNINGS = [
    {},
    {"n_std": 0.1},
    {"binning": "uniform", "n_bins": 2},
    {"binning": "quantile", "n_bins": 25},
    {"binning": "discrete"},
]


def of_dense(function, X, *arguments, **options):
    with gpufs.use_backend("numba"):
        return function(X.toarray(), *arguments, **options)


@pytest.fixture(params=["lists", "planes"])
def cells(request, monkeypatch):
    """Sparse studies, held in each of the two ways."""
    if request.param == "planes":
        monkeypatch.setattr(levels, "_LEAST_SAMPLES_TO_LIST", 10**9)
    assert levels.is_listed(check_matrix(problems.cells(0)[0])) == (request.param == "lists")
    return problems.cells


@pytest.mark.parametrize("options", BINNINGS, ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_levels_and_information_are_the_dense_ones_to_the_bit(backend, cells, seed, options):
    X, y = cells(seed)
    if options.get("binning") == "discrete":
        X.data = X.data.clip(-9, 9).round()
    for function, arguments in [
        (gpufs.discretize, ()),
        (gpufs.mutual_info, (y,)),
        (gpufs.mutual_info, (y + np.linspace(0, 2, len(y)),)),
        (gpufs.mutual_info_matrix, ()),
    ]:
        expected = of_dense(function, X, *arguments, **options)
        assert_array_equal(function(X, *arguments, **options), expected)


@pytest.mark.parametrize(
    "selector",
    [
        gpufs.QPFS(),
        gpufs.QPFS(measure="correlation"),
        gpufs.QPFS(12, measure="signed_correlation", keep=[20]),
        gpufs.MRMR(12),
        gpufs.JMI(12),
        gpufs.CMIM(12, binning="uniform", n_bins=4),
    ],
    ids=repr,
)
@pytest.mark.parametrize("seed", range(2))
def test_selections_and_copies_are_the_dense_ones(backend, seed, selector):
    X, y = problems.cells(seed)
    stored = X.indices.copy()
    expected = of_dense(clone(selector).fit, X, y)
    found = clone(selector).fit(X, y)
    assert_array_equal(found.order_, expected.order_)
    assert_array_equal(found.copy_of_, expected.copy_of_)
    assert_allclose(found.relevance_, expected.relevance_, atol=1e-9)
    assert (found.copy_of_[9], found.copy_of_[15], found.copy_of_[12]) == (-1, 9, 11)
    assert_array_equal(X.indices, stored)


@pytest.mark.parametrize("at_once", [1, 100])
def test_copies_are_found_however_the_lists_are_cut_for_hashing(backend, monkeypatch, at_once):
    monkeypatch.setattr(levels, "_HASHED_AT_ONCE", at_once)
    X, y = problems.cells(0)
    expected = of_dense(gpufs.MRMR(2).fit, X, y)
    assert_array_equal(gpufs.MRMR(2).fit(X, y).copy_of_, expected.copy_of_)


@pytest.mark.parametrize(
    "options",
    [{}, {"binning": "quantile", "n_bins": 25}, {"measure": "signed_correlation", "depth": 10}],
    ids=str,
)
def test_folds_may_be_shuffled_unequal_and_repeat_rows(backend, cells, options):
    X, y = cells(1)
    rng = np.random.default_rng(0)
    trains = rng.permutation(520)[:400], rng.integers(520, size=520), np.arange(5, 200)
    cv = [(train, np.arange(1)) for train in trains]
    expected = of_dense(gpufs.qpfs_path, X, y, cv=cv, **options)
    found = gpufs.qpfs_path(X, y, cv=cv, **options)
    assert_array_equal(found.order, expected.order)
    assert_allclose(found.thetas, expected.thetas, atol=1e-9)


@pytest.mark.parametrize("selector", [gpufs.QPFS(5), gpufs.JMI(5)], ids=repr)
def test_permutations_share_the_lists_of_a_fold(backend, selector):
    X, y = problems.cells(1)
    expected = of_dense(lambda X: gpufs.evaluate(selector, X, y, cv=2, n_permutations=3), X)
    found = gpufs.evaluate(selector, X, y, cv=2, n_permutations=3)
    assert_allclose(found.scores, expected.scores)
    assert_allclose(found.permutation_scores, expected.permutation_scores)


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize(
    "dtype", [bool, np.int8, np.uint8, np.int16, np.int32, np.int64, np.float32]
)
@pytest.mark.parametrize("measure", ["mutual_info", "signed_correlation"])
def test_every_type_of_value_and_index(backend, dtype, measure):
    X, y = problems.cells(1, with_gaps=False)
    X = sparse.csc_array(abs(X.toarray()).clip(0, 100).round().astype(dtype))
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    selector = gpufs.QPFS(10, measure=measure)
    assert_array_equal(selector.fit(X, y).order_, of_dense(clone(selector).fit, X, y).order_)


@pytest.mark.parametrize("measure", ["mutual_info", "signed_correlation"])
def test_large_integers_stay_apart(measure):
    y = np.arange(30) % 3
    X = np.random.default_rng(0).poisson(0.5, (30, 6))
    X[:, 3] = 2**60 + y
    assert gpufs.QPFS(1, measure=measure).fit(sparse.csr_array(X), y).order_[0] == 3


@pytest.mark.parametrize("shape", [(600, 3), (5, 3)])
def test_a_matrix_without_entries(backend, shape):
    X = sparse.csr_array(shape)
    assert not gpufs.mutual_info_matrix(X, binning="quantile").any()
    for measure in ("mutual_info", "signed_correlation"):
        with pytest.raises(ValueError, match="No column of X varies"):
            gpufs.QPFS(measure=measure).fit(X, np.arange(shape[0]) % 2)


@pytest.mark.parametrize("selector", [gpufs.QPFS(3), gpufs.MRMR(3), gpufs.JMI(3)], ids=repr)
def test_no_column_is_made_dense_to_be_binned(selector, monkeypatch):
    monkeypatch.setattr(Matrix, "read", lambda *_, **__: pytest.fail("columns were made dense"))
    X, y = problems.cells(0)
    assert len(clone(selector).fit(X, y).order_) == 40


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize(
    "selector", [gpufs.QPFS(4, theta=0.9), gpufs.QPFS(4, measure="signed_correlation")], ids=repr
)
def test_a_shape_of_over_2_to_the_31_cells(backend, selector):
    """All the values lie in the last columns, where a 32-bit place would have wrapped."""
    n_samples, n_features = 1 << 18, 8200
    rng = np.random.default_rng(0)
    y = np.arange(n_samples) % 2
    corner = rng.poisson(0.002 + 0.02 * y[:, None] * (np.arange(12) % 3 == 0)).astype(np.int8)
    X = sparse.hstack(
        [sparse.csc_array((n_samples, n_features - 12), dtype=np.int8), sparse.csc_array(corner)]
    )
    assert X.shape[0] * X.shape[1] > 2**31
    with gpufs.use_backend("numba"):
        expected = clone(selector).fit(corner, y)
    found = clone(selector).fit(X, y)
    in_corner = found.order_ - (n_features - 12)
    assert_array_equal(in_corner[in_corner >= 0], expected.order_)
    assert in_corner[:4].min() >= 0
    assert_allclose(found.relevance_[-12:], expected.relevance_, atol=1e-9)
    if selector.measure == "mutual_info":
        assert found.relevance_[-2] == pytest.approx(mutual_info_score(corner[:, -2], y), abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("measure", ["mutual_info", "signed_correlation"])
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_narrow_values_are_never_widened_whole(container, dtype, measure):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 4, (1000, 20_000), np.int8)
    y = X[:, :5].sum(axis=1) > 10
    n_values = X.size
    X = container(X.astype(dtype))
    selector = gpufs.QPFS(5, theta=0.999 if measure == "mutual_info" else "auto", measure=measure)
    selector.fit(X[:, :30], y)
    tracemalloc.start()
    selector.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(selector.order_[:5]) == set(range(5))
    assert peak < 0.75 * 8 * n_values
