import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mutual_info_score

import gpufs
from gpufs import backends
from gpufs.backends.numba import many_samples
from gpufs.inputs.matrix import check_matrix
from gpufs.inputs.samples import Samples
from gpufs.inputs.target_checks import check_target
from gpufs.resampling.folds import Resampling
from gpufs.similarity.binning import Binning
from gpufs.similarity.measure import Measure
from tests import naive, problems


@pytest.mark.parametrize("n_samples", [2, 63, 64, 65, 255, 256, 257, 1100])
@pytest.mark.parametrize("options", [{}, {"binning": "quantile", "n_bins": 6}], ids=str)
def test_information_matches_scikit_learn(backend, n_samples, options):
    X, y = problems.messy(n_samples, n_samples, 14)
    D = naive.discretize(X, **options)
    assert_allclose(gpufs.mutual_info(X, y, **options), naive.information(D, y), atol=1e-10)
    expected = [naive.information(D, column) for column in D.T[:6]]
    assert_allclose(gpufs.mutual_info_matrix(X, **options)[:6], expected, atol=2e-7)


@pytest.mark.parametrize("n_features", [1, 63, 64, 65, 256, 530])
def test_the_matrix_is_right_across_tiles_and_exactly_symmetric(backend, n_features):
    X, _ = problems.study(0, 40, n_features)
    Q = gpufs.mutual_info_matrix(X)
    assert Q.dtype == np.float32
    assert_array_equal(Q, Q.T)
    assert_allclose(Q, naive.information_matrix(naive.discretize(X)), atol=1e-7)
    with gpufs.use_backend("numpy"):
        assert_array_equal(Q, gpufs.mutual_info_matrix(X))


@pytest.mark.parametrize("half", [4, 32, 128, 60_000])
def test_an_even_split_has_ln_2(backend, half):
    x = np.repeat([2, 5], half)
    assert gpufs.mutual_info(x[:, None], x) == pytest.approx(np.log(2), abs=1e-11)
    assert gpufs.mutual_info_matrix(x[:, None]) == pytest.approx(np.log(2), abs=1e-7)


def test_millions_of_rows_do_not_overflow(backend):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=3_000_000, dtype=np.int8)
    x = np.where(rng.random(len(y)) < 0.9, y, 0)
    assert gpufs.mutual_info(x[:, None], y) == pytest.approx(mutual_info_score(x, y), abs=1e-10)


def test_many_levels_and_many_classes(backend):
    rng = np.random.default_rng(0)
    X, y = rng.integers([2, 64, 9], size=(3000, 3)), np.arange(3000) % 300
    found = gpufs.mutual_info(X, y, binning="discrete")
    assert_allclose(found, naive.information(X, y), atol=1e-8)
    assert_allclose(
        gpufs.mutual_info_matrix(X, binning="discrete"), naive.information_matrix(X), atol=3e-7
    )


def test_blocks_of_columns_may_differ_in_their_levels(backend, monkeypatch):
    monkeypatch.setattr(backends.current(), "TILE_BYTES", 1)
    X = np.random.default_rng(0).integers(np.repeat([2, 7, 4], 16), size=(70, 48))
    found = gpufs.mutual_info_matrix(X, binning="discrete")
    assert_allclose(found, naive.information_matrix(X), atol=2e-7)


@pytest.mark.parametrize("binning", ["std", "quantile", "discrete"])
def test_a_continuous_target_is_binned_like_a_feature(backend, binning):
    X, _ = problems.study(0, 100)
    X, y = X.round(), X[:, 0] + X[:, 1]
    cut = naive.levels(y, "std" if binning == "discrete" else binning)
    expected = naive.information(naive.discretize(X, binning=binning), cut)
    assert_allclose(gpufs.mutual_info(X, y, binning=binning), expected, atol=1e-10)


def test_a_matrix_that_cannot_fit_is_refused_before_any_work(backend):
    X = np.zeros((2, 3_000_000), np.uint8)
    tracemalloc.start()
    with pytest.raises(MemoryError, match=r"needs 36,000\.0 GB.*QPFS.*without forming it"):
        gpufs.mutual_info_matrix(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


def test_published_relevances_of_colon(backend, load):
    bits = gpufs.mutual_info(*load("colon_discrete")) / np.log(2)
    assert np.argsort(-bits)[:3].tolist() == [764, 1422, 512]
    assert_allclose(bits[[764, 1422, 512]], [0.375, 0.337, 0.321], atol=5e-4)


@pytest.mark.parametrize("n_levels", [3, 4, 5])
def test_tall_data_is_the_same_on_every_back_end(backend, n_levels, monkeypatch):
    monkeypatch.setattr(many_samples, "_LEAST_WORDS", 32)
    monkeypatch.setattr(many_samples, "_LEAST_FEATURES", 8)
    X, y = problems.messy(n_levels, 2100, 21)
    options = {"binning": "quantile", "n_bins": n_levels}
    D = naive.discretize(X, **options)
    Q, s = naive.information_matrix(D), naive.information(D, y)
    assert_allclose(gpufs.mutual_info_matrix(X, **options), Q, atol=2e-7)

    varies = Q.diagonal() > 0
    mean = Q[np.ix_(varies, varies)].mean()
    fitted = gpufs.QPFS(1, **options).fit(X, y)
    assert fitted.theta_ == pytest.approx(mean / (mean + s[varies].mean()), abs=1e-9)
    assert (
        naive.violation(
            Q[np.ix_(varies, varies)], s[varies], fitted.theta_, fitted.weights_[varies]
        )
        < 1e-7
    )


def test_rows_of_tall_data_equal_the_matrix(backend):
    X, y = problems.study(0, 4200, 60)
    data = Resampling.split(2, check_matrix(X), Samples(check_target(y, 4200, "auto")))
    ((_, similarity),) = Measure("mutual_info", Binning()).fit_folds(data, range(2), 0, 1 << 30)
    for wanted in (np.arange(9), np.arange(40)):  # computed alone, then taken from the whole
        rows = similarity.rows(backends.current().to_device(np.array([wanted, wanted[::-1]])))
        expected = gpufs.mutual_info_matrix(X[data.splits[1][0]])[wanted[::-1]]
        assert_array_equal(backends.current().to_host(rows)[1], expected)
