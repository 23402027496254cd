"""Signed correlation, and its exact order of entry."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_selection import f_classif

import gpufs
from gpufs import MRMR, QPFS, QPFSCV, qpfs_path
from gpufs.qpfs import entry
from tests import naive, problems

SIGNED = {"measure": "signed_correlation"}
REFERENCE = {
    "colon": (
        [248, 764, 492, 1771, 376, 1581, 1869, 1324, 1041, 1345, 1152, 1643, 638, 1023, 626],
        0.651399,
    ),
    "srbct": (
        [741, 122, 1605, 1388, 1002, 1954, 508, 544, 334, 845, 245, 254, 782, 1931, 1385],
        0.918607,
    ),
    "gcm_desouto_1363": (
        [1113, 465, 992, 364, 835, 1047, 1034, 120, 1172, 452, 242, 459, 288, 127, 1137],
        0.924534,
    ),
}


@pytest.fixture
def small_segments(monkeypatch):
    """Working sets so small that segments often miss a feature."""
    monkeypatch.setattr(entry, "_LEAST_ADDED", 2)
    monkeypatch.setattr(entry, "BREAKPOINTS_PER_SEGMENT", 7)


def assert_order_at_the_end(X, y, entered, betas):
    """The features that still have weight lead those that have left, each in order of entry."""
    order = QPFS(**SIGNED).fit(X, y).order_
    expected = sorted(entered, key=lambda feature: betas[-1][feature] <= 1e-9)
    assert order[np.isin(order, entered)].tolist() == expected
    assert QPFS(len(entered), **SIGNED).fit(X, y).order_[: len(entered)].tolist() == entered


@pytest.mark.parametrize("name", REFERENCE)
def test_the_reference_orders(load, backend, name):
    selector = QPFS(15, **SIGNED).fit(*load(name))
    order, greatest = REFERENCE[name]
    assert selector.order_[:15].tolist() == order
    assert selector.relevance_.max() == pytest.approx(greatest, abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_the_order_of_entry_is_that_of_lars(small_segments, seed):
    X, y = problems.study(seed, 30 + 5 * seed, 90, n_classes=2 + seed % 3)
    y = y + X[:, 1] if seed % 4 == 3 else y
    Q, s = naive.signed_correlations(X, y, continuous=seed % 4 == 3)
    expected, betas = naive.order_of_entry(Q, s)
    for k in (1, 9, 22):
        selector = QPFS(k, **SIGNED).fit(X, y)
        assert selector.order_[:k].tolist() == expected[:k]
        beta = next(beta for beta in betas if beta[expected[k - 1]] > 1e-12)
        assert selector.theta_ == pytest.approx(1 / (1 + beta.sum()))
        assert_allclose(selector.weights_, beta / beta.sum(), atol=1e-9)
        assert selector.objective_ == pytest.approx(
            naive.objective(Q, s, selector.theta_, selector.weights_)
        )
        assert (np.diff((Q @ beta - s)[selector.order_[k:]]) > -1e-9).all()
    assert_order_at_the_end(X, y, expected, betas)


def test_folds_in_a_batch_equal_lars_in_each(backend, small_segments):
    X, y = problems.study(3, 47, 70)
    path = qpfs_path(X, y, cv=3, depth=12, **SIGNED)
    assert path.converged.all()
    for order, (train, _) in zip(path.order[:, 0], path.splits, strict=True):
        expected, _ = naive.order_of_entry(*naive.signed_correlations(X[train], y[train]))
        assert order.tolist() == expected[:12]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(8))
def test_the_bound_on_a_segment_clears_no_feature_that_enters(monkeypatch, seed, n_classes):
    """With few samples and long segments, a slack can dip below 0 and recover within one."""
    monkeypatch.setattr(entry, "_LEAST_ADDED", 30)
    X, y = problems.study(seed, 24, 500, n_classes=n_classes)
    expected, betas = naive.order_of_entry(*naive.signed_correlations(X, y))
    assert_order_at_the_end(X, y, expected, betas)


def test_segments_without_suspects_grow_and_give_the_same_path(backend, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.random((2000, 300)) * (rng.random((2000, 300)) < 0.2)
    y = np.arange(2000) % 4
    expected, _ = naive.order_of_entry(*naive.signed_correlations(X, y))
    segments = []
    advance = entry._LassoPath.advance
    monkeypatch.setattr(entry._LassoPath, "advance", lambda path: segments.append(advance(path)))
    assert QPFS(130, **SIGNED).fit(sparse.csc_array(X), y).order_[:130].tolist() == expected[:130]
    assert len(segments) < 130 / entry.BREAKPOINTS_PER_SEGMENT


@pytest.mark.parametrize("seed", range(4))
def test_a_lengthened_segment_that_is_dropped_leaves_the_same_path(monkeypatch, seed):
    monkeypatch.setattr(entry, "BREAKPOINTS_PER_SEGMENT", 2)
    monkeypatch.setattr(entry, "_LEAST_ADDED", 30)
    monkeypatch.setattr(entry, "_MOST_SUSPECTS", 0)
    X, y = problems.study(seed, 60, 300, n_classes=3)
    expected, _ = naive.order_of_entry(*naive.signed_correlations(X, y))
    assert QPFS(60, **SIGNED).fit(X, y).order_[:60].tolist() == expected[:60]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_small_tiles_give_the_same_path(backend, small_segments, monkeypatch, container, n_classes):
    X, y = problems.study(0, 70, 120, n_classes=n_classes)
    expected, _ = naive.order_of_entry(*naive.signed_correlations(X, y))
    monkeypatch.setattr(gpufs.backends.current(), "TILE_BYTES", 2000)
    assert QPFS(45, **SIGNED).fit(container(X), y).order_[:45].tolist() == expected[:45]


@pytest.mark.parametrize("seed", range(10))
def test_a_depth_lists_the_head_of_the_whole_order_through_ties(seed):
    X = np.random.default_rng(seed).integers(2, size=(12, 80))
    y = np.arange(12) % 2
    for depth in (1, 5, 40):
        expected = QPFS(depth, **SIGNED).fit(X, y).order_[:depth]
        assert_array_equal(qpfs_path(X, y, depth=depth, **SIGNED).order[0, 0], expected)


@pytest.mark.parametrize(("dtype", "most_copies"), [(np.float64, 0.5), (np.int8, 3)])
def test_folds_share_X_in_its_own_type(dtype, most_copies):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(1000, 8000)).astype(dtype)
    y = X[:, :20].sum(axis=1) > 20
    qpfs_path(X[:, :300], y, cv=3, depth=20, **SIGNED)  # compiling is not the subject
    tracemalloc.start()
    qpfs_path(X, y, cv=3, depth=20, **SIGNED)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < most_copies * X.nbytes


def test_a_numeric_theta_reaches_the_global_optimum(backend):
    X, y = problems.study(1, 80, 30)
    Q, s = naive.signed_correlations(X, y)
    selector = QPFS(theta=0.3, **SIGNED).fit(X, y)
    assert_allclose(selector.relevance_, s)
    assert_allclose(selector.weights_, naive.solve(Q, s, 0.3), atol=1e-6)
    assert (np.diff(selector.weights_[selector.order_]) <= 0).all()


def test_relevance_is_the_correlation_ratio_of_the_f_test():
    X, y = problems.study(0)
    X = np.sign(X + 0.1) + np.random.default_rng(0).uniform(-0.1, 0.1, X.shape)  # nothing to clip
    F = f_classif(X, y)[0] * 2 / 57
    assert_allclose(QPFS(1, **SIGNED).fit(X, y).relevance_, np.sqrt(F / (1 + F)))


def test_without_a_number_it_keeps_what_has_weight_at_the_end_of_the_path():
    X, y = problems.study(2, 25, 120, n_classes=2)
    Q, s = naive.signed_correlations(X, y)
    selector = QPFS(**SIGNED).fit(X, y)
    gradient = (1 - selector.theta_) * Q @ selector.weights_ - selector.theta_ * s
    assert_allclose(gradient[selector.weights_ > 0], 0, atol=1e-10)
    assert_array_equal(selector.get_support(), selector.weights_ > 0)
    assert set(selector.order_[: selector.n_features_]) == set(np.flatnonzero(selector.weights_))
    options = {"n_subsamples": 2, "sample_fraction": 1.0}
    stable = gpufs.StabilitySelection(QPFS(**SIGNED), **options).fit(X, y)
    assert_array_equal(stable.get_support(), selector.get_support())


@pytest.mark.parametrize("make", [QPFS, MRMR])
def test_exactly_k_come_back_past_the_rank_of_X(backend, make):
    X, y = problems.study(0, 8, 150, n_classes=2)
    selector = make(100, **SIGNED).fit(X, y)
    assert selector.transform(X).shape == (8, 100)
    assert sorted(selector.order_) == list(range(150))
    with gpufs.use_backend("numpy"):
        assert_array_equal(make(100, **SIGNED).fit(X, y).order_, selector.order_)


@pytest.mark.parametrize("seed", range(25))
def test_the_path_is_optimal_through_ties(small_segments, seed):
    rng = np.random.default_rng(seed)
    n_samples = rng.integers(6, 20)
    X = rng.integers(rng.integers(2, 4), size=(n_samples, 150))
    y = np.arange(n_samples) % rng.integers(2, 4)
    Q, s = naive.signed_correlations(X, y)
    for k in (1, 4, None):
        selector = QPFS(k, **SIGNED).fit(X, y)
        gradient = (1 - selector.theta_) * Q @ selector.weights_ - selector.theta_ * s
        assert gradient[selector.weights_ > 0].max() < gradient[s > 0].min() + 1e-8
        assert selector.weights_.sum() == pytest.approx(1)
    assert gradient.min() > -1e-8


@pytest.mark.parametrize("measure", ["correlation", "signed_correlation"])
@pytest.mark.parametrize("memory_limit", [None, 1])
def test_sparse_equals_dense(backend, measure, memory_limit):
    X, y = problems.messy(4)
    X[:, 14] += 1e9
    X[:, 15] = np.where(np.arange(60) % 30 == 0, 0, X[:, 15] - 50)  # whose zeros are clipped
    X[:, 20:] *= np.random.default_rng(0).random((60, 20)) < 0.3
    X[:, 21] = 0
    splits = [(np.r_[0:40, 3, 3], np.r_[40:60]), (np.r_[59:10:-1], np.r_[0:10])]
    options = {"measure": measure, "cv": splits, "memory_limit": memory_limit}
    dense = qpfs_path(X, y, **options)
    found = qpfs_path(sparse.csr_array(X), y, **options)
    assert_array_equal(found.order, dense.order)
    assert_allclose(found.weights.toarray(), dense.weights.toarray(), atol=1e-7)


@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_gaps_copies_and_constants(backend, container):
    X, y = problems.messy(0)
    selector = QPFS(5, **SIGNED).fit(container(X), y)
    assert_allclose(selector.relevance_, naive.signed_correlations(X, y)[1], atol=1e-12)
    assert selector.copy_of_[10] == 0
    assert selector.order_[-3:].tolist() == [10, 11, 13]


def test_a_feature_without_relevance_takes_no_part():
    X = np.array([[0, 0, 1.0], [0, 1, 2], [1, 0, 4], [1, 1, 0]] * 3)
    y = X[:, 0] != X[:, 1]
    selector = QPFS(2, theta=0.01, **SIGNED).fit(X, y)
    assert selector.weights_.tolist() == [0, 0, 1]
    assert QPFS(2, **SIGNED).fit(X[:, :2], y).order_.tolist() == [0, 1]
    with pytest.raises(ValueError, match="correlated with the target"):
        QPFS(2, theta=0.5, **SIGNED).fit(X[:, :2], y)


def test_mrmr_takes_the_measure(backend):
    X, y = problems.study(5)
    Q, s = naive.signed_correlations(X, y)
    order = MRMR(8, **SIGNED).fit(X, y).order_
    assert order[:8].tolist() == naive.mrmr_order(Q, s, range(40), 8, "difference")[:8]


def test_mrmr_refuses_to_divide_by_a_redundancy_that_can_be_negative():
    with pytest.raises(ValueError, match=r"criterion='quotient' divides.*zero or negative"):
        MRMR(8, criterion="quotient", **SIGNED).fit(*problems.study(5))


@pytest.mark.parametrize("noise", [1e-3, 1e-4, 1e-5])
@pytest.mark.parametrize("seed", range(10))
def test_past_the_end_near_copies_leave_no_order_to_rounding_or_position(seed, noise):
    X, y = problems.study(seed, 12 + seed % 3 * 6, 80, n_classes=2)
    rng = np.random.default_rng(seed)
    X = np.c_[X, X + noise * rng.normal(size=X.shape)]
    selector = QPFS(120, **SIGNED)
    order = selector.fit(X, y).order_
    assert_array_equal(selector.fit(sparse.csr_array(X), y).order_, order)
    shuffled = rng.permutation(160)
    assert_array_equal(shuffled[selector.fit(X[:, shuffled], y).order_] % 80, order % 80)


def test_the_exact_path_has_no_limit_on_steps():
    X, y = problems.study(0)
    expected, _ = naive.order_of_entry(*naive.signed_correlations(X, y))
    assert QPFS(12, max_iter=1, **SIGNED).fit(X, y).order_[:12].tolist() == expected[:12]


def test_the_automatic_search_tries_only_sizes_and_refits_as_qpfs():
    X, y = problems.study(0)
    search = QPFSCV(3, thetas="auto", n_features=[2, 6, 12], **SIGNED).fit(X, y)
    assert search.cv_results_["param_n_features"].tolist() == [2, 6, 12]
    fresh = QPFS(search.n_features_, **SIGNED).fit(X, y)
    assert_array_equal(search.order_, fresh.order_)
    assert search.theta_ == fresh.theta_


@pytest.mark.parametrize(
    "option", [{"solver": "qp"}, {"nystrom": 0.5}, {"rank_by": "contribution"}]
)
def test_options_that_the_path_would_ignore_are_refused(option):
    with pytest.raises(ValueError, match="needs a number for theta"):
        QPFS(3, **option, **SIGNED).fit(*problems.study(0))
    assert QPFS(3, theta=0.5, **option, **SIGNED).fit(*problems.study(0)).converged_


@pytest.mark.parametrize("selector", [QPFS(**SIGNED), gpufs.JMI(1), gpufs.CMIM(1)])
def test_shuffled_labels_give_chance(selector):
    X, y = problems.study(0, 60, 300, n_classes=2)
    options = {"n_features": [10], "cv": 5, "shuffle_labels": True}
    errors = [gpufs.error_curve(selector, X, y, random_state=k, **options).mean for k in range(12)]
    assert np.mean(errors) == pytest.approx(0.5, abs=0.07)
