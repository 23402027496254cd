"""The scores of a cohort, and how often their intervals hold the true score."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics

from gpufs.inference.intervals import score_cohort
from gpufs.inputs.target import Classes, Continuous, Survival

Z = stats.norm.ppf(0.975)


def by_name(target, decisions):
    decisions = np.asarray(decisions, float).reshape(len(decisions), -1)
    return {each.name: each for each in score_cohort(target, decisions)}


def classes(y, names=("ill", "well")):
    return Classes(np.asarray(y, np.intp), np.array(names))


def wilson(n_right, n):
    reach = Z * np.sqrt(n_right * (n - n_right) / n + Z**2 / 4)
    return (n_right + Z**2 / 2 + np.array([-reach, reach])) / (n + Z**2)


def test_the_scores_of_classes_are_scikit_learns():
    rng = np.random.default_rng(0)
    y = (np.arange(50) < 15).astype(int)
    decisions = (rng.normal(size=50) + y - 0.5).round(1)
    ill, well = metrics.recall_score(y, decisions > 0, average=None)
    expected = {
        "accuracy": metrics.accuracy_score(y, decisions > 0),
        "balanced accuracy": metrics.balanced_accuracy_score(y, decisions > 0),
        "ROC AUC": metrics.roc_auc_score(y, decisions),
        "recall of ill": ill,
        "recall of well": well,
    }
    found = by_name(classes(y), decisions)
    assert {name: each.value for name, each in found.items()} == pytest.approx(expected)
    assert all(0 < each.low < each.value < each.high < 1 for each in found.values())


@pytest.mark.parametrize("n_right", [0, 7, 20])
def test_one_class_alone_has_only_an_accuracy_with_wilsons_interval(n_right):
    (found,) = by_name(classes([1] * 20), np.where(np.arange(20) < n_right, 1, -1)).values()
    assert (found.name, found.value) == ("accuracy", n_right / 20)
    assert_allclose([found.low, found.high], wilson(n_right, 20), atol=1e-12)


def test_a_class_that_the_cohort_lacks_is_left_out():
    found = by_name(classes([0, 0, 2, 2], ["a", "b", "c"]), np.eye(3)[[0, 1, 2, 2]])
    values = {name: each.value for name, each in found.items()}
    assert values == {
        "accuracy": 0.75,
        "balanced accuracy": 0.75,
        "recall of a": 0.5,
        "recall of c": 1,
    }


def test_a_perfect_or_a_reversed_rule_still_has_wide_intervals():
    y = np.arange(12) % 2
    perfect = by_name(classes(y), y - 0.5)
    for each in perfect.values():
        assert each.low < 0.85
        assert each.value == 1 == pytest.approx(each.high)
    reverse = by_name(classes(y), 0.5 - y)["ROC AUC"]
    assert_allclose([reverse.low, reverse.high], [0, 1 - perfect["ROC AUC"].low], atol=1e-9)


def test_a_measurements_scores_and_intervals_are_near_scipys_bootstrap():
    rng = np.random.default_rng(0)
    predicted = rng.normal(size=200)
    y = predicted + rng.normal(size=200)
    found = by_name(Continuous(y), predicted)
    scores = {"root mean squared error": metrics.root_mean_squared_error, "R²": metrics.r2_score}
    for name, score in scores.items():
        assert found[name].value == pytest.approx(score(y, predicted))
        options = {"paired": True, "method": "percentile", "n_resamples": 1000, "random_state": 0}
        low, high = stats.bootstrap((y, predicted), score, **options).confidence_interval
        assert_allclose([found[name].low, found[name].high], [low, high], atol=0.1 * (high - low))


def survivors(rng, n):
    """A risk of ±½ ln 3, so that of two samples that differ the riskier is first 3 times in 4."""
    risks = rng.choice([-0.5, 0.5], n) * np.log(3)
    times, censored_at = rng.exponential(np.exp(-risks)), rng.exponential(20, n)
    return Survival(np.minimum(times, censored_at), times < censored_at), risks


def test_concordance_is_scikit_survivals():
    from sksurv.metrics import concordance_index_censored

    target, risks = survivors(np.random.default_rng(0), 60)
    expected = concordance_index_censored(target.events, target.values, risks)[0]
    assert by_name(target, risks)["concordance"].value == pytest.approx(expected)


def test_what_a_cohort_cannot_define_is_left_out():
    assert by_name(Survival(np.arange(5.0), np.zeros(5, bool)), np.arange(5)) == {}
    assert by_name(Continuous(np.ones(1)), [0.5]) == {}


def two_classes(rng):
    y = np.arange(40) < 12
    return classes(y), rng.normal(size=40) + np.where(y, 1, -1)


def measurements(rng):
    predicted = rng.normal(size=30)
    return Continuous(predicted + rng.normal(size=30)), predicted


RECALL = stats.norm.cdf(1)
TRUE_SCORES = {
    two_classes: {
        "accuracy": RECALL,
        "balanced accuracy": RECALL,
        "ROC AUC": stats.norm.cdf(2**0.5),
    },
    measurements: {"root mean squared error": 1, "R²": 0.5},
    lambda rng: survivors(rng, 24): {"concordance": 5 / 8},
}


@pytest.mark.parametrize("draw", TRUE_SCORES, ids=["classes", "measurements", "survival"])
def test_the_intervals_hold_the_true_score_about_19_times_in_20(draw):
    rng = np.random.default_rng(0)
    cohorts = [by_name(*draw(rng)) for _ in range(150)]
    for name, truth in TRUE_SCORES[draw].items():
        n_held = sum(each[name].low <= truth <= each[name].high for each in cohorts)
        assert stats.binomtest(n_held, 150, 0.95).pvalue > 0.01, name
