"""JMI and CMIM, and the scores of all greedy selectors."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gpufs
from gpufs.resampling.folds import Resampling
from tests import naive, problems

each_method = pytest.mark.parametrize("method", ["JMI", "CMIM"])


@each_method
@pytest.mark.parametrize(
    ("n_samples", "n_classes", "binning"),
    [(60, 3, {}), (200, 2, {"binning": "quantile", "n_bins": 5}), (70, 9, {})],
)
def test_picks_and_scores_follow_the_definition(backend, method, n_samples, n_classes, binning):
    X, y = problems.study(1, n_samples, 20, n_classes)
    selector = getattr(gpufs, method)(6, **binning).fit(X, y)
    picks, scores = naive.conditional_picks(naive.discretize(X, **binning), y, 6, method)
    assert selector.order_[:6].tolist() == picks
    assert_allclose(selector.scores_, scores, atol=1e-9)


@each_method
def test_the_levels_of_a_measurement_are_its_classes(method):
    X, y = problems.study(2, n_features=20)
    y = y + X[:, 1]
    picks, _ = naive.conditional_picks(naive.discretize(X), naive.levels(y), 5, method)
    assert getattr(gpufs, method)(5).fit(X, y).order_[:5].tolist() == picks


@each_method
def test_kept_features_are_the_first_picks(backend, method):
    X, y = problems.study(3, n_features=20)
    selector = getattr(gpufs, method)(5, keep=[7, 2]).fit(X, y)
    picks, scores = naive.conditional_picks(naive.discretize(X), y, 5, method, keep=[7, 2])
    assert selector.order_[:5].tolist() == picks
    assert_allclose(selector.scores_, scores, atol=1e-9)


@each_method
def test_a_batch_of_folds_equals_separate_fits_and_sparse_equals_dense(backend, method):
    X, y = problems.messy(0)
    y[:2] = 5  # a class that one fold lacks
    splits = [(np.r_[0:45], np.r_[45:60]), (np.r_[10:60], np.r_[0:10])]
    selector = getattr(gpufs, method)(8)
    data = Resampling.split(splits, *selector._check_data(X, y))
    (ranked,) = selector.rank_folds(data, range(2))
    for order, (train, _) in zip(ranked.order, splits, strict=True):
        assert_array_equal(order, selector.fit(sparse.csr_array(X[train]), y[train]).order_)


def test_jmi_finds_the_partner_that_mrmr_cannot_see():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (600, 200))
    X[:, 9] = rng.random(600) < 0.4
    y = X[:, 5] ^ X[:, 9]
    assert gpufs.JMI(2).fit(X, y).order_[:2].tolist() == [5, 9]
    assert 9 not in gpufs.MRMR(2).fit(X, y).order_[:2]


@pytest.mark.parametrize("criterion", ["difference", "quotient"])
def test_the_scores_of_mrmr_are_its_criterion(backend, criterion):
    X, y = problems.study(0, n_features=20)
    selector = gpufs.MRMR(5, criterion=criterion).fit(X, y)
    D, picks = naive.discretize(X), selector.order_[:5]
    Q, s = naive.information_matrix(D), naive.information(D, y)
    combine = np.subtract if criterion == "difference" else np.divide
    later = [combine(s[j], Q[j, picks[:k]].mean()) for k, j in enumerate(picks) if k]
    assert_allclose(selector.scores_, [s.max(), *later], rtol=1e-7)


@pytest.mark.parametrize("method", ["MRMR", "JMI", "CMIM"])
def test_copies_and_constants_make_up_the_number_and_have_no_score(method):
    X, y = problems.messy(0, n_features=14)
    selector = getattr(gpufs, method)(14).fit(X, y)
    assert selector.order_[-3:].tolist() == [10, 11, 13]
    assert np.isnan(selector.scores_).tolist() == [False] * 11 + [True] * 3


@pytest.mark.parametrize(
    ("sizes", "n_features"),
    [((16, 9, 1), 4200), ((17, 32), 1100), ((33, 5), 1100), ((64, 12), 4200), ((65, 12), 4300)],
)
def test_wide_data_scores_as_on_the_plain_back_end_at_every_size_of_class(sizes, n_features):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.integers(3, size=(len(y), n_features))
    found = gpufs.JMI(3).fit(X, y)
    with gpufs.use_backend("numpy"):
        expected = gpufs.JMI(3).fit(X, y)
    assert_array_equal(found.order_, expected.order_)
    assert_allclose(found.scores_, expected.scores_, rtol=0, atol=1e-14)


@each_method
def test_small_classes_rank_every_feature_of_every_fold_as_the_plain_back_end_does(method):
    X, y = problems.study(0, 50, 4500, n_classes=5)
    y[:2] = 5  # a class that one fold lacks
    splits = [(np.r_[0:45], np.r_[45:50]), (np.r_[10:50], np.r_[0:10])]
    selector = getattr(gpufs, method)(8)
    data = Resampling.split(splits, *selector._check_data(X, y))
    (found,) = selector.rank_folds(data, range(2))
    with gpufs.use_backend("numpy"):
        (expected,) = selector.rank_folds(data, range(2))
    assert_array_equal(found.order, expected.order)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sizes", "n_features"),
    [((7,) * 9, 60), ((150, 31), 40), ((300, 212), 20), ((300, 213), 20)],
    ids=["many small classes", "classes of several words", "eight words", "nine words"],
)
def test_cmim_orders_every_feature_by_its_score_against_all_the_picks(backend, sizes, n_features):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    signal = rng.normal(size=(len(sizes), 3))[y] + rng.normal(size=(len(y), 3))
    X = signal @ rng.normal(size=(3, n_features)) + rng.normal(size=(len(y), n_features))
    order = gpufs.CMIM(4).fit(X, y).order_

    D = naive.discretize(X)
    assert order[:4].tolist() == naive.conditional_picks(D, y, 4, "CMIM")[0]
    relevance = naive.information(D, y)
    given = [naive.information(D + 3 * D[:, [pick]], y) - relevance[pick] for pick in order[:4]]
    scores = np.min([relevance, *given], axis=0)
    assert np.diff(scores[order[4:]]).max() < 1e-8


@each_method
def test_permuted_targets_that_share_their_levels_rank_as_separate_fits(backend, method):
    X, y = problems.study(0, 70, 30, n_classes=3)
    permutations = np.random.default_rng(0).permuted(np.tile(np.arange(70), (3, 1)), axis=1)
    selector = getattr(gpufs, method)(4)
    data = Resampling.all_rows(*selector._check_data(X, y))
    data = replace(data, splits=data.splits * 3, permutations=tuple(permutations))
    orders = np.concatenate([ranked.order for ranked in selector.rank_folds(data, range(3))])
    for order, permutation in zip(orders, permutations, strict=True):
        assert_array_equal(order, selector.fit(X, y[permutation]).order_)
