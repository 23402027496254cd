"""`feature_tests`, against SciPy and against simulations. All the data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import gpufs
from benchmarks import calibration
from tests import problems


def normal_scores(X):
    return stats.norm.ppf(stats.rankdata(X, axis=0) / (len(X) + 1))


def f_test(column, design, tested, inflation):
    """Test the columns `tested` given the `design`, by two least-squares fits."""
    whole = np.column_stack([design, tested])
    without, within = (
        ((column - D @ np.linalg.lstsq(D, column)[0]) ** 2).sum() for D in (design, whole)
    )
    within = without - (without - within) / inflation
    n_tested = np.linalg.matrix_rank(whole) - np.linalg.matrix_rank(design)
    n_left = len(column) - np.linalg.matrix_rank(whole)
    return stats.f.sf((without - within) / n_tested / (within / n_left), n_tested, n_left)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_classes_get_the_analysis_of_variance_of_normal_scores(backend, form, n_classes):
    rng = np.random.default_rng(n_classes)
    y = np.arange(45) % n_classes
    X = np.round(rng.normal(size=(45, 12)) + np.outer(y, np.arange(12) < 3))  # ties and zeros
    scores = normal_scores(X)
    expected = stats.f_oneway(*(scores[y == k] for k in range(n_classes))).pvalue
    tests = gpufs.feature_tests(form(X), y)
    assert_allclose(tests.p_values, expected, rtol=1e-4)
    assert_allclose(tests.q_values, stats.false_discovery_control(expected), rtol=1e-4)


def test_a_measurement_is_tested_given_the_batches(backend):
    rng = np.random.default_rng(0)
    batch = np.arange(48) % 3
    y = rng.normal(size=48) + batch
    X = rng.normal(size=(48, 8)) + batch[:, None] + np.outer(y, np.arange(8) < 2)
    of_y = pd.Series(y).groupby(batch).var().to_numpy()
    of_X = pd.DataFrame(normal_scores(X)).groupby(batch).var().to_numpy()
    inflations = np.maximum(of_y @ of_X / of_y.mean() / of_X.sum(axis=0), 1)
    pairs = zip(normal_scores(X).T, inflations, strict=True)
    expected = [f_test(column, np.eye(3)[batch], y, inflation) for column, inflation in pairs]
    tests = gpufs.feature_tests(X, y, confounders=np.array([*"abc"])[batch])
    assert_allclose(tests.p_values, expected, rtol=1e-4)


def test_a_monotone_change_of_scale_changes_no_p_value():
    X, y = problems.study(0)
    assert_allclose(
        gpufs.feature_tests(np.exp(3 * X), y).p_values, gpufs.feature_tests(X, y).p_values
    )


def test_plain_effects_are_hardly_shrunk_and_have_the_sign_of_the_second_class():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = rng.normal(size=(400, 60)) + np.outer(y, np.resize([1.5, -1.5, 0], 60))
    spread = np.sqrt((X[y == 0].var(axis=0, ddof=1) + X[y == 1].var(axis=0, ddof=1)) / 2)
    d = (X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)) / spread
    effects = gpufs.feature_tests(X, np.array(["ill", "well"])[y]).effects
    is_real = np.arange(60) % 3 < 2
    assert_allclose(effects[is_real], d[is_real], rtol=0.02)
    assert np.abs(effects[~is_real]).mean() < np.abs(d[~is_real]).mean() / 2


def test_the_effects_of_a_measurement_and_of_survival_are_a_correlation_and_a_log_hazard(backend):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    y = X[:, 0] - X[:, 1] + rng.normal(size=300)
    expected = [np.corrcoef(X[:, j], y)[0, 1] for j in range(2)]
    assert_allclose(gpufs.feature_tests(X, y).effects[:2], expected, rtol=0.1)
    times = rng.exponential(np.exp(-X[:, 0]))
    survival = np.rec.fromarrays([np.ones(300, bool), times], names="event,time")
    assert gpufs.feature_tests(X, survival).effects[0] == pytest.approx(1, abs=0.2)


def test_constants_and_gaps_are_no_finds_and_names_are_kept(backend):
    X, y = problems.study(0, 60, 6)
    X = pd.DataFrame(X).add_prefix("g").assign(g4=7.0, g5=np.nan)
    X.iloc[::7, 0] = np.nan
    table = gpufs.feature_tests(X, y).to_frame().set_index("feature")
    assert table.loc[["g4", "g5"]].to_numpy().tolist() == [[1, 1, 0]] * 2
    assert table.notna().all(axis=None)


def test_what_cannot_be_tested_is_refused():
    X, y = problems.study(0, 30, 4)
    frame = pd.DataFrame(X).add_prefix("g").assign(stage=pd.Categorical([*"abc"] * 10))
    with pytest.raises(ValueError, match="holds categories"):
        gpufs.feature_tests(frame, y)
    with pytest.raises(ValueError, match="determine"):
        gpufs.feature_tests(X, y, confounders=np.array([*"abc"])[y])


@pytest.mark.parametrize("values", ["normal", "skewed", "sparse counts"])
def test_few_finds_are_false_with_a_rare_class(values):
    runs = [calibration.false_finds(values, 0.08, 2.0, seed) for seed in range(20)]
    false, found = np.mean(runs, axis=0)
    assert false <= 0.07
    assert found > 0.3


def test_the_best_of_many_weak_effects_are_not_exaggerated():
    seen, shrunk = np.mean([calibration.excess_effect(0.5, seed) for seed in range(10)], axis=0)
    assert seen > 0.7
    assert abs(shrunk) < 0.2


def test_a_batch_with_more_spread_and_all_the_cases_makes_no_finds():
    runs = [
        calibration.false_finds("batches of unequal spread", 0.25, 0, seed) for seed in range(20)
    ]
    assert np.sum(runs, axis=0)[0] <= 2


def test_a_feature_that_is_the_class_has_an_infinite_effect():
    X, y = problems.study(0, 30, 4, n_classes=2)
    assert gpufs.feature_tests(np.column_stack([-y, X]), y).effects[0] == -np.inf
