"""Only columns that carry the same information are copies. Those that merely bin alike are not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gpufs
from gpufs import MRMR, QPFS
from tests import naive

pytestmark = [
    pytest.mark.usefixtures("backend"),
    pytest.mark.filterwarnings("ignore:.*near-constant"),
]


def strong_markers(seed):
    """Synthetic noise, 18 × 500, with 20 added to ten columns of the class of six."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(18, 500)), np.repeat([0, 1], [12, 6])
    markers = np.sort(rng.choice(500, 10, replace=False))
    X[np.ix_(y == 1, markers)] += 20
    return X, y, markers


def small_study(seed):
    """So few rows that many columns bin alike, with copies of every kind and gaps among them."""
    rng = np.random.default_rng(seed)
    n_samples = rng.integers(8, 13)
    y = np.arange(n_samples) % 2
    measured = rng.normal(size=(n_samples, 40))
    measured[:, :6] += 8 * y[:, None]
    measured[rng.integers(n_samples, size=4), rng.integers(40, size=4)] = np.nan
    counted = rng.choice(3, (n_samples, 20), p=[0.7, 0.2, 0.1]).astype(float)
    with_a_gap = counted[:, :5].copy()
    with_a_gap[0] = np.nan
    parts = [
        measured,
        measured[:, rng.integers(40, size=15)] * rng.normal(size=15) + rng.normal(size=15),
        measured[:, :8] + 1e-3 * rng.normal(size=(n_samples, 8)),
        counted,
        (counted[:, :8] + 1) % 3,
        with_a_gap,
        3 * with_a_gap,
        np.ones((n_samples, 2)),
    ]
    return rng.permutation(np.hstack(parts), axis=1), y


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize("selector", [QPFS(10), MRMR(10), MRMR(10, criterion="quotient")], ids=repr)
@pytest.mark.parametrize("seed", range(4))
def test_all_ten_strong_markers_of_a_small_study_are_selected(selector, seed):
    X, y, markers = strong_markers(seed)
    selector.fit(X, y)
    assert_array_equal(selector.get_support(indices=True), markers)
    assert (selector.copy_of_ == -1).all()


def test_the_markers_lead_in_every_fold_and_at_any_depth():
    X, y, markers = strong_markers(0)
    for depth in (10, None):
        order = gpufs.qpfs_path(X, y, 0.7, cv=3, depth=depth).order
        assert np.sort(order[:, 0, :10]).tolist() == [markers.tolist()] * 3


def test_a_copy_of_a_marker_names_that_marker_and_ranks_last():
    X, y, markers = strong_markers(0)
    X = np.c_[X, 3 - 2 * X[:, markers[4]]]
    for selector in (QPFS(10), MRMR(10)):
        selector.fit(sparse.csr_array(X), y)
        assert selector.copy_of_.tolist() == [-1] * 500 + [markers[4]]
        assert selector.order_[-1] == 500


def test_a_column_is_no_copy_of_its_own_levels_or_of_its_ranks():
    x = np.array([0.0, 1, 2, 4, 8, 16, 32, 64, 128])
    X = np.c_[x, np.arange(9) // 3, np.arange(9), 5 - np.arange(9) // 3]
    selector = QPFS(binning="quantile").fit(X, np.arange(9) < 4)
    assert selector.copy_of_.tolist() == [-1, -1, -1, 1]
    assert selector.weights_.tolist() == [1, 0, 0, 0]


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize("binning", ["std", "quantile", "uniform"])
@pytest.mark.parametrize("seed", range(4))
def test_qpfs_follows_the_definition_where_many_columns_bin_alike(binning, seed):
    X, y = small_study(seed)
    alike_to, copy_of = naive.alike_to(X, binning=binning), naive.copy_of(X, binning=binning)
    assert 10 < (copy_of >= 0).sum() < (alike_to >= 0).sum()
    selector = QPFS(theta=0.4, binning=binning).fit(X, y)
    assert_array_equal(selector.copy_of_, copy_of)
    assert not selector.weights_[alike_to >= 0].any()

    D = naive.discretize(X, binning=binning)
    gradient = 0.6 * naive.information_matrix(D) @ selector.weights_ - 0.4 * naive.information(D, y)
    constants = np.flatnonzero(np.ptp(D, axis=0) == 0)
    last = [*np.flatnonzero(copy_of >= 0), *constants]
    assert selector.order_[-len(last) :].tolist() == last
    unweighted = selector.order_[selector.n_features_ : -len(last)]
    assert_allclose(gradient[unweighted], np.sort(gradient[unweighted]), atol=1e-7)


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize("criterion", ["difference", "quotient"])
@pytest.mark.parametrize("seed", range(4))
def test_mrmr_follows_the_definition_where_many_columns_bin_alike(criterion, seed):
    X, y = small_study(seed)
    D, copy_of = naive.discretize(X), naive.copy_of(X)
    candidates = np.flatnonzero((copy_of < 0) & (np.ptp(D, axis=0) > 0))
    Q, s = naive.information_matrix(D), naive.information(D, y)
    selector = MRMR(12, criterion=criterion).fit(X, y)
    assert_array_equal(selector.copy_of_, copy_of)
    expected = naive.mrmr_order(Q, s, candidates, 12, criterion)
    assert selector.order_[: len(candidates)].tolist() == expected


@pytest.mark.parametrize("seed", range(3))
def test_copies_are_judged_on_each_folds_training_rows(seed):
    X, y = small_study(seed)
    X[0, ::2] += 0.01  # so that some columns are copies only without this row
    path = gpufs.qpfs_path(X, y, 0.6, cv=4)
    for order, (train, _) in zip(path.order[:, 0], path.splits, strict=True):
        assert_array_equal(order, QPFS(theta=0.6).fit(X[train], y[train]).order_)
