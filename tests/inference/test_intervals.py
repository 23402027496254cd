"""The scores of a cohort, and how often their intervals hold the true score."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from gpufs.inference.cohort_scores import score_cohort
from gpufs.inputs.target import Classes, Continuous, Survival

Z = stats.norm.ppf(0.975)


def by_name(target, decisions):
    decisions = np.asarray(decisions, float).reshape(len(decisions), -1)
    return score_cohort(target, decisions)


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
        "balanced_accuracy": metrics.balanced_accuracy_score(y, decisions > 0),
        "roc_auc": metrics.roc_auc_score(y, decisions),
        "recall_ill": ill,
        "recall_well": well,
    }
    found = by_name(classes(y), decisions)
    assert {name: each.value for name, each in found.items()} == pytest.approx(expected)
    assert all(0 < each.low < each.value < each.high < 1 for each in found.values())


@pytest.mark.parametrize("n_right", [0, 7, 20])
def test_one_class_alone_has_only_an_accuracy_with_wilsons_interval(n_right):
    scores = by_name(classes([1] * 20), np.where(np.arange(20) < n_right, 1, -1))
    found = scores["accuracy"]
    assert scores == {"accuracy": found, "recall_well": found}
    assert found.value == n_right / 20
    assert_allclose([found.low, found.high], wilson(n_right, 20), atol=1e-12)


def test_a_class_that_the_cohort_lacks_is_left_out():
    found = by_name(classes([0, 0, 2, 2], ["a", "b", "c"]), np.eye(3)[[0, 1, 2, 2]])
    values = {name: each.value for name, each in found.items()}
    assert values == {
        "accuracy": 0.75,
        "balanced_accuracy": 0.75,
        "recall_a": 0.5,
        "recall_c": 1,
    }


def test_a_perfect_or_a_reversed_rule_still_has_wide_intervals():
    y = np.arange(12) % 2
    perfect = by_name(classes(y), y - 0.5)
    for each in perfect.values():
        assert each.low < 0.85
        assert each.value == 1 == pytest.approx(each.high)
    reverse = by_name(classes(y), 0.5 - y)["roc_auc"]
    assert_allclose([reverse.low, reverse.high], [0, 1 - perfect["roc_auc"].low], atol=1e-9)


def test_a_measurements_scores_are_scikit_learns_with_an_interval_from_chi_squared():
    rng = np.random.default_rng(0)
    predicted = rng.normal(size=200)
    y = predicted + rng.uniform(-2, 2, 200)  # short tails, so there are n/2 degrees of freedom
    found = by_name(Continuous(y), predicted)
    rmse = metrics.root_mean_squared_error(y, predicted)
    assert_allclose(found["rmse"], rmse * np.sqrt([1, *100 / stats.chi2.ppf([0.975, 0.025], 100)]))
    assert found["r2"].value == pytest.approx(metrics.r2_score(y, predicted))


def test_the_auc_has_wilsons_interval_for_as_many_trials_as_its_jackknife_variance():
    y = np.arange(60) < 8
    decisions = np.random.default_rng(3).normal(size=60) * np.where(y, 3, 1) + y
    left = [metrics.roc_auc_score(np.delete(y, k), np.delete(decisions, k)) for k in range(60)]
    auc = metrics.roc_auc_score(y, decisions)
    n = auc * (1 - auc) / (59 * np.var(left))
    assert n < 12
    assert_allclose(by_name(classes(y), decisions)["roc_auc"][1:], wilson(auc * n, n))


def overconfident(n_classes, seed):
    """Return classes, log-odds that are twice the true ones, and the scores of those."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(size=(3000, n_classes)) * (np.arange(n_classes) > 0)
    y = (0.5 * log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=1)
    given = log_odds[:, 1:] if n_classes == 2 else log_odds
    return y, log_odds, score_cohort(classes(y, range(n_classes)), given, has_probabilities=True)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_have_scikit_learns_brier_score_and_slope(n_classes):
    y, log_odds, found = overconfident(n_classes, 0)
    brier = metrics.brier_score_loss(y, special.softmax(log_odds, axis=1))
    assert found["brier_score"].value == pytest.approx(brier)
    if n_classes == 2:
        slope = LogisticRegression(C=1e12, tol=1e-10).fit(log_odds[:, 1:], y).coef_.item()
        assert found["calibration_slope"].value == pytest.approx(slope, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_calibration_slopes_interval_is_narrow_and_holds_the_true_slope(n_classes):
    slopes = [overconfident(n_classes, seed)[2]["calibration_slope"] for seed in range(20)]
    assert all(each.high - each.low < 0.2 for each in slopes)
    # A coverage of 95% fails this for 3 in 1,000 sets of seeds.
    assert sum(each.low < 0.5 < each.high for each in slopes) >= 16


def survivors(rng, n):
    """A risk of ±½ ln 3, so that of two samples that differ the riskier is first 3 times in 4."""
    risks = rng.choice([-0.5, 0.5], n) * np.log(3)
    times, censored_at = rng.exponential(np.exp(-risks)), rng.exponential(20, n)
    return Survival(np.minimum(times, censored_at), times < censored_at), risks


def test_concordance_and_the_hazard_ratio_are_scikit_survivals():
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.metrics import concordance_index_censored

    target, risks = survivors(np.random.default_rng(0), 60)
    expected = concordance_index_censored(target.events, target.values, risks)[0]
    assert by_name(target, risks)["concordance"].value == pytest.approx(expected)
    cox = CoxPHSurvivalAnalysis().fit(stats.zscore(risks)[:, None], target.labels)
    assert by_name(target, risks)["hazard_ratio"].value == pytest.approx(np.exp(cox.coef_[0]))


def test_what_a_cohort_cannot_define_is_left_out():
    assert by_name(Survival(np.arange(5.0), np.zeros(5, bool)), np.arange(5)) == {}
    assert by_name(Continuous(np.ones(1)), [0.5]) == {}


def two_classes(rng):
    y = np.arange(40) < 12
    return classes(y), rng.normal(size=40) + np.where(y, 1, -1)


def measurements(rng):
    predicted = rng.normal(size=30)
    return Continuous(predicted + rng.normal(size=30)), predicted


def scattered_cases(rng):
    y = np.arange(60) < 8
    return classes(y), rng.normal(size=60) * np.where(y, 3, 1) + 2 * y


def long_tails(rng):
    predicted = rng.normal(size=25)
    return Continuous(predicted + rng.laplace(size=25) / 2**0.5), predicted


def few_events(rng):
    target, risks = survivors(rng, 50)
    end = np.sort(target.values)[7]
    return Survival(np.minimum(target.values, end), target.events & (target.values <= end)), risks


def repeated_patients(rng):
    """Each of 15 patients gave four nearly equal samples."""
    units = np.arange(60) // 4
    y = units % 2
    values = (0.95 * rng.normal(size=15)[units] + 0.0975**0.5 * rng.normal(size=60)) + 2 * y - 1
    return classes(y), values, units


RECALL = stats.norm.cdf(1)
OF_CLASSES = {"accuracy": RECALL, "balanced_accuracy": RECALL, "roc_auc": stats.norm.cdf(2**0.5)}
TRUE_SCORES = {
    two_classes: OF_CLASSES,
    scattered_cases: {"roc_auc": stats.norm.cdf(2 / 10**0.5)},
    repeated_patients: OF_CLASSES,
    measurements: {"rmse": 1, "r2": 0.5},
    long_tails: {"rmse": 1, "r2": 0.5},
    few_events: {"concordance": 5 / 8, "hazard_ratio": 3**0.5},
}


@pytest.mark.slow
@pytest.mark.parametrize("draw", TRUE_SCORES, ids=lambda draw: draw.__name__)
def test_the_intervals_hold_the_true_score_at_least_19_times_in_20(draw):
    rng = np.random.default_rng(0)
    drawn = (draw(rng) for _ in range(150))
    cohorts = [score_cohort(target, values[:, None], *units) for target, values, *units in drawn]
    for name, truth in TRUE_SCORES[draw].items():
        holds = [each[name].low <= truth <= each[name].high for each in cohorts if name in each]
        assert stats.binomtest(sum(holds), len(holds), 0.95, alternative="less").pvalue > 0.02, name
