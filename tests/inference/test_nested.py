"""The interval of a nested score, adjusted scores and added value. All the data is synthetic."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import KFold

import gpufs
from benchmarks import calibration
from benchmarks.calibration import Design
from gpufs import QPFS, SignatureCV

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SIGNED = QPFS(5, measure="signed_correlation")
BATCH = Design(confounder="batch", n_patients=80)


def draw(design, seed=0):
    return design.draw(np.random.default_rng(seed))


@pytest.mark.parametrize("n_repeats", [1, 3])
def test_the_interval_is_nadeau_and_bengios_and_repeats_add_no_freedom(n_repeats):
    X, y, _, _ = draw(Design("measurement", 0.5))
    result = gpufs.evaluate(SIGNED, X, y, n_repeats=n_repeats)
    error = result.scores.std(ddof=1) * np.sqrt(1 / (5 * n_repeats) + 12 / 48)
    assert result.standard_error == pytest.approx(error)
    assert result.interval == pytest.approx(stats.t.interval(0.95, 4, result.scores.mean(), error))


@pytest.mark.parametrize(("n_per_patient", "n_patients"), [(1, 40), (3, 20)])
def test_perfect_folds_get_wilsons_interval_for_the_patients(n_per_patient, n_patients):
    groups = np.arange(n_patients).repeat(n_per_patient)
    y = groups % 2
    X = np.random.default_rng(0).normal(size=(len(y), 8)) + 20 * y[:, None]
    result = gpufs.evaluate(SIGNED, X, y, groups=groups)
    assert result.standard_error == 0
    wilson = stats.binomtest(n_patients, n_patients).proportion_ci(method="wilson")
    assert result.interval == pytest.approx(tuple(wilson))


@pytest.mark.slow
def test_intervals_hold_the_true_score():
    designs = [Design(kind, signal) for kind in calibration.KINDS for signal in (0.5, 2.0)]
    covers = [calibration.interval(each, seed)[0] for each in designs for seed in range(8)]
    assert np.mean(covers) >= 0.89  # which a coverage of 95% fails once in 30 sets of seeds


def test_an_adjusted_accuracy_weighs_each_batchs_classes_by_their_overlap():
    X, y, _, batch = draw(replace(BATCH, signal=1.0))
    result = gpufs.evaluate(SIGNED, X, y, confounders=batch, adjusted=True)
    shares = {name: y[batch == name].mean() for name in "ab"}
    # For two classes, P(y) / (P(y|z)·Σₖ 1/P(k|z)) is P(y) times the other class's share.
    weights = np.array([abs(label - shares[name]) for label, name in zip(y, batch, strict=True)])
    weights *= np.where(y, y.mean(), 1 - y.mean())
    expected = accuracy_score(y, result.predictions[0], sample_weight=weights)
    assert result.scores.mean() == pytest.approx(expected, abs=1e-3)
    assert result.adjusted


def test_an_adjusted_r2_is_of_predictions_without_their_batches_means():
    X, y, _, batch = draw(replace(BATCH, kind="measurement", signal=1.0))
    result = gpufs.evaluate(SIGNED, X, y, confounders=batch, adjusted=True)
    d = result.predictions[0]
    left = d - np.where(batch == "a", d[batch == "a"].mean(), d[batch == "b"].mean()) + d.mean()
    expected = [r2_score(y[test], left[test]) for _, test in result.splits[0]]
    assert result.scores[0] == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "design",
    [
        BATCH,
        replace(BATCH, confounder="one-class batches"),
        replace(BATCH, kind="survival", confounder="one-class batches"),
        replace(BATCH, n_patients=50, n_per_patient=2),
    ],
    ids=["batch", "one-class batches", "survival", "groups"],
)
def test_a_confounder_alone_earns_nothing(design):
    def score(seed, adjusted):
        X, y, groups, confounder = draw(design, seed)
        options = {"groups": groups, "confounders": confounder, "adjusted": adjusted}
        return np.nanmean(gpufs.evaluate(SIGNED, X, y, **options).scores)

    assert np.mean([score(seed, False) for seed in range(5)]) > 0.65
    assert np.mean([score(seed, True) for seed in range(20)]) == pytest.approx(0.5, abs=0.05)


@pytest.mark.slow
def test_permutations_within_batches_find_a_signal_and_not_the_batch():
    assert sum(calibration.confounded(BATCH, seed)[-1] for seed in range(10)) <= 2
    real = replace(BATCH, signal=2.0)
    assert sum(calibration.confounded(real, seed)[-1] for seed in range(5)) >= 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confounders": None}, "adjusted=True needs confounders"),
        ({"scoring": lambda model, X, y: 1.0}, "scoring must be a name"),
        ({"adjusted": "yes"}, "adjusted"),
    ],
)
def test_what_cannot_be_adjusted_is_refused(options, message):
    X, y, _, batch = draw(BATCH)
    with pytest.raises((ValueError, TypeError), match=message):
        gpufs.evaluate(SIGNED, X, y, **{"confounders": batch, "adjusted": True} | options)


def test_batches_that_never_have_every_class_are_refused():
    y, batch = np.array([[0, 1, 1, 2, 2, 0] * 10, [0, 0, 1, 1, 2, 2] * 10])
    X = np.random.default_rng(0).normal(size=(60, 10))
    with pytest.raises(ValueError, match="has samples of every class"):
        gpufs.evaluate(SIGNED, X, y, confounders=np.array([*"abc"])[batch], adjusted=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "design",
    [
        Design(n_patients=100, confounder="curved age"),
        Design("measurement", n_patients=100, confounder="age"),
        Design(n_patients=60, n_per_patient=4, confounder="age"),
    ],
    ids=["curved", "measurement", "groups"],
)
def test_added_value_finds_a_signal_and_not_a_proxy(design):
    def n_found(design, n_studies):
        studies = [draw(design, seed) for seed in range(n_studies)]
        results = [gpufs.added_value(SIGNED, X, y, age, groups=g) for X, y, g, age in studies]
        return sum(result.p_value <= 0.05 for result in results)

    assert n_found(design, 20) <= 3
    assert n_found(replace(design, signal=1.0), 10) >= 8


@pytest.mark.parametrize("selector", [SIGNED, QPFS(5), SelectKBest(k=5), SignatureCV(n_features=5)])
def test_added_value_takes_any_selector(selector):
    studies = [draw(Design(signal=3.0, n_patients=100, confounder="age"), k) for k in range(5)]
    results = [gpufs.added_value(selector, X[:, :30], y, age) for X, y, _, age in studies]
    assert np.median([result.p_value for result in results]) < 0.01
    assert np.mean([result.gain for result in results]) > 0.05
    assert results[0].to_frame().scoring.tolist() == ["accuracy"]


def test_added_value_needs_covariates():
    X, y, _, _ = draw(Design())
    with pytest.raises(ValueError, match="covariates must have a row for each sample"):
        gpufs.added_value(SIGNED, X, y, None)


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "roc_auc", "f1", "matthews_corrcoef"])
def test_a_perfect_score_with_few_cases_is_as_doubtful_as_they_are_few(scoring):
    y = 1 * (np.arange(100) < 5)
    X = np.random.default_rng(0).normal(size=(100, 8)) + 20 * y[:, None]
    low = stats.binomtest(19, 19).proportion_ci(method="wilson").low  # 4 / (1/5 + 1/95) is 19
    expected = 2 * low - 1 if scoring == "matthews_corrcoef" else low
    assert gpufs.evaluate(SIGNED, X, y, scoring=scoring).interval == pytest.approx((expected, 1))


def test_a_permutation_may_not_leave_training_rows_that_the_batch_determines():
    batch = np.arange(40) // 20
    y = np.where(np.isin(np.arange(40), [0, 19]), 1, batch)  # two rows go against their batch
    X = np.random.default_rng(0).normal(size=(40, 10))
    options = {"confounders": np.array([*"ab"])[batch], "adjusted": True, "n_permutations": 30}
    result = gpufs.evaluate(SIGNED, X, y, cv=KFold(4), **options)
    assert np.isfinite(result.permutation_scores).sum() == 30
