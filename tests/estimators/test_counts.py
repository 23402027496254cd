import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline

from gpufs import MRMR, QPFS, CountTransformer

COUNTS = np.random.default_rng(0).poisson(0.8, (12, 30)) * np.arange(1, 13)[:, None]
EXPECTED = {
    "log2": np.log2(1 + COUNTS),
    "logcpm": np.log2(1 + 1e6 * COUNTS / COUNTS.sum(axis=1, keepdims=True)),
}
methods = pytest.mark.parametrize("method", EXPECTED)


@methods
@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32, np.float64])
def test_it_follows_its_formula_and_leaves_its_input_alone(method, dtype):
    X = COUNTS.astype(dtype)
    found = CountTransformer(method).fit_transform(X)
    assert found.dtype == (np.float32 if dtype in (np.float32, np.uint8) else np.float64)
    assert_allclose(found, EXPECTED[method], rtol=10 * np.finfo(found.dtype).eps)
    assert_array_equal(X, COUNTS)


@methods
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_counts_stay_sparse(method, form):
    X = form(COUNTS.astype(float))
    found = CountTransformer(method).fit_transform(X)
    assert found.nnz == np.count_nonzero(COUNTS)
    assert_allclose(found.toarray(), EXPECTED[method])
    assert_array_equal(X.toarray(), COUNTS)


@methods
def test_a_device_array_stays_on_its_device(cupy, method):
    found = CountTransformer(method).fit_transform(cupy.asarray(COUNTS))
    assert isinstance(found, cupy.ndarray)
    assert_allclose(found.get(), EXPECTED[method])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_empty_sample_stays_zero_and_a_gap_stays_out_of_the_total(form):
    found = CountTransformer().fit_transform(form([[0.0, 0, 0], [1, np.nan, 3]]))
    expected = [[0, 0, 0], [np.log2(250_001), np.nan, np.log2(750_001)]]
    assert_allclose(sparse.csr_array(found).toarray(), expected)


def test_a_sample_does_not_depend_on_its_depth_or_on_the_others():
    fitted = CountTransformer().fit(COUNTS[5:])
    assert_allclose(fitted.transform(7 * COUNTS[:1]), EXPECTED["logcpm"][:1])


def test_a_frame_keeps_its_names():
    frame = pd.DataFrame(COUNTS, index=list("abcdefghijkl")).add_prefix("gene")
    found = CountTransformer("log2").set_output(transform="pandas").fit_transform(frame)
    pd.testing.assert_frame_equal(found, np.log2(1 + frame))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_negative_value_is_located(form):
    with pytest.raises(ValueError, match=r"row 1, column 2\..*on a log scale already"):
        CountTransformer().fit(form([[1.0, 2, 3], [0, 0, -1]]))


def test_an_unknown_method_is_refused():
    with pytest.raises(ValueError, match="method must be one of 'log2', 'logcpm'"):
        CountTransformer("cpm").fit(COUNTS)


@pytest.mark.parametrize("selector", [QPFS(6), QPFS(6, measure="signed_correlation"), MRMR(6)])
def test_xist_and_the_y_chromosome_lead_on_pickrell(data_folder, selector):
    with np.load(data_folder / "pickrell.npz") as study:
        pipeline = make_pipeline(CountTransformer(), selector).fit(study["X"], study["y"])
        first, *others = pipeline[-1].order_[:6]
        assert study["feature_names"][first] == "XIST"
        assert np.sum(study["chromosome"][others] == "Y") >= 4
