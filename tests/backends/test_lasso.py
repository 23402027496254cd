"""Segments of the non-negative lasso path, against scikit-learn and the optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import lars_path_gram

from gpufs import backends

pytestmark = pytest.mark.usefixtures("backend")


def segment(Q, relevance, weights, penalties, n_breakpoints):
    module = backends.current()
    arrays = (module.to_device(np.array(a, float)) for a in (Q, relevance, weights, penalties))
    found = module.walk_lasso(*arrays, n_breakpoints)
    return module.to_host(found.penalties), module.to_host(found.weights)


def whole_path(Q, relevance, n_breakpoints):
    """Return one fold's penalties and weights, from the first entry to λ = 0, in segments."""
    penalties, weights = [relevance.max()], [np.zeros(len(Q))]
    while penalties[-1] > 0:
        found = segment([Q], [relevance], weights[-1:], penalties[-1:], n_breakpoints)
        assert found[0][0, 0] < penalties[-1], "the walk has stalled"
        for penalty, weight in zip(found[0][0], found[1][0], strict=True):
            if penalty < penalties[-1]:
                penalties.append(penalty)
                weights.append(weight)
    return np.array(penalties), np.array(weights)


def cosines(X, y):
    X = X / np.linalg.norm(X, axis=0)
    return X.T @ X, X.T @ y / np.linalg.norm(y)


def correlated(seed, n_samples, m):
    """Shared factors make features leave the path as well as enter it."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, 8)) @ rng.normal(size=(8, m)) + rng.normal(size=(n_samples, m))
    return cosines(X, X @ rng.random(m) + rng.normal(size=n_samples))


def by_lars(Q, relevance):
    """Leave out the last point, which scikit-learn does not hold to the constraint."""
    penalties, _, weights = lars_path_gram(
        relevance, Q, n_samples=1, method="lasso", positive=True, max_iter=5000
    )
    return penalties[:-1], np.where(weights > 1e-13, weights, 0).T[:-1]


def assert_optimal(Q, relevance, penalties, weights, tolerance=1e-9):
    """Check each breakpoint, and each midpoint, which would show a missed breakpoint."""
    penalties = np.r_[penalties, (penalties[1:] + penalties[:-1]) / 2]
    weights = np.r_[weights, (weights[1:] + weights[:-1]) / 2]
    slack = penalties[:, None] + weights @ Q - relevance
    assert weights.min() >= 0
    assert slack.min() > -tolerance
    assert np.abs(slack[weights > 0]).max() < tolerance


@pytest.mark.parametrize("n_breakpoints", [1, 7, 200])
def test_the_path_is_that_of_lars_however_it_is_cut_into_legs(n_breakpoints):
    Q, relevance = correlated(0, 80, 40)
    expected_penalties, expected_weights = by_lars(Q, relevance)
    assert ((expected_weights[:-1] > 0) & (expected_weights[1:] == 0)).any(), "nothing leaves"
    penalties, weights = whole_path(Q, relevance, n_breakpoints)
    assert_allclose(penalties[:-1], expected_penalties, rtol=0, atol=1e-10)
    assert_allclose(weights[:-1], expected_weights, rtol=0, atol=1e-9)
    assert_array_equal(weights[:-1] > 0, expected_weights > 0)
    assert_optimal(Q, relevance, penalties, weights)


def test_a_leg_from_a_large_support_follows_lars():
    Q, relevance = correlated(1, 500, 420)
    penalties, weights = by_lars(Q, relevance)
    leaves = ((weights[:-1] > 0) & (weights[1:] == 0)).any(axis=1)
    start = np.flatnonzero(leaves & (np.count_nonzero(weights[1:], axis=1) > 270))[0] - 3
    found = segment([Q], [relevance], weights[[start]], penalties[[start]], 12)
    assert_allclose(found[0][0], penalties[start + 1 : start + 13], rtol=0, atol=1e-10)
    assert_allclose(found[1][0], weights[start + 1 : start + 13], rtol=0, atol=1e-9)


def test_folds_start_apart_and_one_that_ends_repeats_its_last_breakpoint():
    """With Q = I, the weights are s − λ where that is positive."""
    relevance = np.array([[0.9, 0.7, 0.5, 0.3], [0.2, -0.1, 0.6, 0], [0.5] * 4, [-0.5] * 4])
    start = np.array([0.95, 0.4, 0, 0.5])
    weights = np.maximum(relevance - start[:, None], 0)
    penalties, weights = segment([np.eye(4)] * 4, relevance, weights, start, 3)
    assert_allclose(penalties, [[0.9, 0.7, 0.5], [0.2, 0, 0], [0, 0, 0], [0, 0, 0]])
    assert_allclose(weights, np.maximum(relevance[:, None] - penalties[..., None], 0), atol=1e-15)


def test_padding_never_enters_whatever_its_rows_hold():
    Q, relevance = correlated(2, 60, 20)
    real = np.arange(20) * 2 + 1
    padded_Q = np.random.default_rng(0).normal(size=(41, 41))
    padded_Q[::4] = padded_Q[:, ::4] = 0
    padded_Q[np.ix_(real, real)] = Q
    padded_relevance = np.full(41, -np.inf)
    padded_relevance[real] = relevance
    penalties, weights = whole_path(padded_Q, padded_relevance, 8)
    assert not weights[:, ::2].any()
    assert_optimal(Q, relevance, penalties, weights[:, real])


def test_any_number_of_features_can_enter_at_one_breakpoint():
    relevance = np.r_[np.full(149, 0.08), 0.03]
    penalties, weights = segment([np.eye(150)], [relevance], np.zeros((1, 150)), [0.08], 1)
    assert_allclose(penalties, [[0.03]])
    assert_allclose(weights[0, 0], relevance - 0.03, atol=1e-15)


def test_of_repeated_features_the_first_takes_all_the_weight():
    Q, relevance = correlated(0, 80, 40)
    copies = np.tile(np.arange(40), 7)
    penalties, weights = whole_path(Q[np.ix_(copies, copies)], relevance[copies], 16)
    assert not weights[:, 40:].any()
    assert_optimal(Q, relevance, penalties, weights[:, :40])


def test_a_starting_feature_that_the_others_span_hands_over_its_weight():
    Q = [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
    penalties, weights = segment([Q], [[0.6, 0.6, 0.5]], [[0.1, 0.1, 0.1]], [0.4], 1)
    assert_array_equal(penalties, [[0]])
    assert_allclose(weights, [[[0.6, 0, 0.5]]])


@pytest.mark.parametrize("n_breakpoints", [2, 100])
@pytest.mark.parametrize("seed", range(6))
def test_the_path_is_optimal_with_exact_ties_and_a_singular_q(seed, n_breakpoints):
    rng = np.random.default_rng(seed)
    X = rng.choice([-1.0, 1.0], size=(8 + 2 * seed, 60))
    Q, relevance = cosines(X, rng.choice([-1.0, 1.0], size=len(X)))
    assert_optimal(Q, relevance, *whole_path(Q, relevance, n_breakpoints))


def test_the_path_is_optimal_with_more_features_than_samples():
    Q, relevance = correlated(3, 30, 300)
    assert_optimal(Q, relevance, *whole_path(Q, relevance, 16))


@pytest.mark.parametrize("n_breakpoints", [3, 200])
@pytest.mark.parametrize("seed", [5, 15, 34])
def test_a_near_copy_that_enters_late_does_not_make_the_weights_jump(seed, n_breakpoints):
    """A copy's pivot is near the least that is allowed, so it is barred and then let in."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(26, 50))
    Q, relevance = cosines(np.c_[X, X + 2e-5 * rng.normal(size=X.shape)], rng.normal(size=26))
    assert_optimal(Q, relevance, *whole_path(Q, relevance, n_breakpoints), tolerance=2e-6)


def test_folds_that_do_not_fit_in_one_workspace_take_turns(backend, monkeypatch):
    if backend == "cupy":
        monkeypatch.setattr(
            backends.current().solvers, "_LASSO_WORKSPACE_BYTES", 2 * 2 * np.eye(3).nbytes
        )
    relevance = np.linspace(0.1, 0.9, 15).reshape(5, 3)
    penalties, weights = segment([np.eye(3)] * 5, relevance, np.zeros((5, 3)), relevance[:, 2], 3)
    assert_allclose(penalties, np.c_[relevance[:, 1::-1], np.zeros(5)])
    assert_allclose(weights[:, -1], relevance)


@pytest.mark.parametrize("seed", [0, 3, 6])
def test_short_legs_do_not_creep_towards_a_slack_that_barely_shrinks(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(12, 20))
    Q, relevance = cosines(np.c_[X, X + 1e-7 * rng.normal(size=X.shape)], rng.normal(size=12))
    assert len(whole_path(Q, relevance, 1)[0]) <= len(whole_path(Q, relevance, 200)[0]) + 3
