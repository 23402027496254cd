"""Meinshausen and Bühlmann's bound on the false picks of stability selection."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from gpufs import L1SVC, MRMR, QPFS, StabilitySelection
from tests import problems

X, Y = problems.study(0, 60, 100)


def fit(selector=None, **options):
    return StabilitySelection(selector or MRMR(5), n_subsamples=10, **options).fit(X, Y)


@pytest.mark.parametrize("threshold", [0.6, 0.9, 1.0])
def test_the_bound_follows_its_formula(threshold):
    found = fit(threshold=threshold)
    assert found.threshold_ == threshold
    assert found.expected_false_ == pytest.approx(25 / (100 * (2 * threshold - 1)))


def test_q_is_the_mean_size_of_a_selection():
    found = fit(L1SVC(0.2))
    sizes = [L1SVC(0.2).fit(X[rows], Y[rows]).get_support().sum() for rows, _ in found.splits_]
    assert len(set(sizes)) > 1
    assert found.expected_false_ == pytest.approx(np.mean(sizes) ** 2 / (100 * 0.2))


@pytest.mark.parametrize("options", [{"threshold": 0.5}, {"sample_fraction": 0.6}], ids=str)
def test_there_is_no_bound_outside_its_conditions(options):
    assert fit(**options).expected_false_ == np.inf


def test_a_number_of_features_takes_the_frequency_of_the_last():
    found = fit(n_features_to_select=1)
    assert found.threshold_ == found.frequencies_.max()
    assert found.expected_false_ == pytest.approx(0.25 / (2 * found.frequencies_.max() - 1))


@pytest.mark.parametrize("max_false", [0.3, 0.5, 0.7, 1, 3, 1e30])
def test_max_false_sets_the_least_threshold_that_meets_it(max_false):
    found = fit(max_false=max_false)
    assert found.threshold_ == pytest.approx((1 + 0.25 / max_false) / 2)
    assert found.expected_false_ <= max_false
    assert_array_equal(found.get_support(), found.frequencies_ >= found.threshold_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_false": 0.1}, r"even 1 gives a bound of 0.25.*fewer than 3.16 features"),
        ({"max_false": 0}, "max_false must be a positive"),
        ({"max_false": 1, "n_features_to_select": 2}, "not both"),
        ({"max_false": 1, "sample_fraction": 0.8}, "at most 0.5; got 0.8"),
    ],
)
def test_a_bound_that_cannot_be_met_is_explained(options, message):
    with pytest.raises(ValueError, match=message):
        fit(**options)


@pytest.mark.parametrize("selector", [MRMR(8), QPFS(8, measure="signed_correlation")], ids=repr)
@pytest.mark.parametrize("n_true", [0, 4])
def test_false_picks_stay_within_the_bound_on_synthetic_data(selector, n_true):
    y = np.arange(80) % 2
    true_picks, false_picks = [], []
    for seed in range(12):
        X = np.random.default_rng(seed).normal(size=(80, 200))
        X[:, :n_true] += 1.5 * y[:, None]
        stable = StabilitySelection(selector, n_subsamples=40, max_false=1, random_state=seed)
        support = stable.fit(X, y).get_support()
        true_picks.append(support[:n_true].sum())
        false_picks.append(support[n_true:].sum())
    assert np.mean(false_picks) <= 1
    assert np.mean(true_picks) >= 0.75 * n_true


def test_a_pickle_of_the_first_release_gains_the_bound():
    path = Path(__file__).parents[1] / "release" / "0.1.0" / "StabilitySelection.pickle"
    stored = pickle.loads(path.read_bytes())[0]
    assert clone(stored).max_false is None
    q, p = stored.frequencies_.sum(), stored.n_features_in_
    assert_array_equal(stored.get_support(), stored.frequencies_ >= stored.threshold_)
    assert stored.expected_false_ == pytest.approx(q**2 / (p * (2 * stored.threshold_ - 1)))
