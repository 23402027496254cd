"""The permutation test of `evaluate`: its batches, and its p-values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score, permutation_test_score
from sklearn.pipeline import make_pipeline

from gpufs import CMIM, JMI, L1SVC, MRMR, QPFS, QPFSCV, evaluate
from gpufs.estimators.univariate import Univariate
from gpufs.evaluation.task import EvaluationTask, RepeatedFolds
from gpufs.resampling.permutations import permuted
from tests import problems
from tests.models import cox, ridge, svm

X, Y = problems.study(0, 36, 12)
N_PERMUTATIONS = 3

BATCHED = {
    "information": QPFS(3),
    "correlation": QPFS(3, measure="correlation"),
    "signed correlation": QPFS(3, measure="signed_correlation"),
    "MRMR": MRMR(3),
    "JMI": JMI(3),
}
OTHERS = {
    "sampled theta": QPFS(3, theta="sampled"),
    "its own size": QPFS(theta=0.9),
    "contribution": QPFS(3, rank_by="contribution", binning="quantile"),
    "kept": MRMR(3, keep=[7], criterion="quotient"),
    "Nystrom": QPFS(3, nystrom=0.5),
    "CMIM": CMIM(3),
    "L1SVC": L1SVC(n_features_to_select=3),
    "QPFSCV": QPFSCV(2, thetas=[0.5], n_features=[1, 3]),
    "SelectKBest": SelectKBest(k=3),
}


def assert_equals_refitting(selector, model, X, y, cv=3, **options):
    """Refit `model` by scikit-learn on the labels and the folds that the same seed draws."""
    result = evaluate(selector, X, y, cv=cv, n_permutations=N_PERMUTATIONS, **options)
    scoring = options.get("scoring")
    task = EvaluationTask.check(selector, X, y, estimator=None, scoring=scoring)
    repeats = RepeatedFolds.split(task, cv, 1, 0)
    data, numbers = permuted(repeats.each[0], repeats.first_splitter, N_PERMUTATIONS, repeats.rng)
    expected = []
    for number in range(N_PERMUTATIONS):
        folds = np.flatnonzero(numbers == number)
        labels = y[data.permutations[folds[0]]]
        splits = [data.splits[fold] for fold in folds]
        expected.append(cross_val_score(model, X, labels, cv=splits, scoring=scoring).mean())
    assert_allclose(result.permutation_scores, expected, atol=1e-7)
    n_as_good = np.sum(np.array(expected) >= result.scores.mean() - 1e-9)
    assert result.p_value == (1 + n_as_good) / (1 + N_PERMUTATIONS)


@pytest.mark.parametrize("selector", BATCHED.values(), ids=BATCHED)
def test_a_batch_of_permutations_equals_refitting(backend, selector):
    assert_equals_refitting(selector, make_pipeline(selector, svm()), X, Y)


@pytest.mark.parametrize("selector", OTHERS.values(), ids=OTHERS)
def test_any_selector_is_refitted_for_each_permutation(selector):
    assert_equals_refitting(selector, make_pipeline(selector, svm()), X, Y)


@pytest.mark.parametrize("model", [L1SVC(0.5), make_pipeline(MRMR(3), LogisticRegression())])
def test_any_model_is_refitted_for_each_permutation(model):
    assert_equals_refitting(model, model, X, Y)


@pytest.mark.parametrize("selector", BATCHED.values(), ids=BATCHED)
def test_permutations_of_measurements_and_survival_equal_refitting(selector):
    y = X[:, 0] + np.random.default_rng(0).normal(size=len(X))
    assert_equals_refitting(selector, make_pipeline(selector, ridge()), X, y)
    assert_equals_refitting(selector, make_pipeline(selector, cox()), *problems.survival(0, 45, 9))


def test_permutations_that_are_split_again_equal_refitting():
    cv = StratifiedShuffleSplit(3, test_size=9, random_state=0)
    assert_equals_refitting(QPFS(3), make_pipeline(QPFS(3), svm()), X, Y, cv=cv)


def test_a_scorer_that_is_not_batched_sees_the_permuted_labels():
    model = make_pipeline(QPFS(3), svm())
    assert_equals_refitting(QPFS(3), model, X, Y, scoring="matthews_corrcoef")


def test_permutations_fit_a_small_memory_limit():
    expected = evaluate(QPFS(3), X, Y, n_permutations=12).permutation_scores
    limited = QPFS(3, memory_limit=20_000)
    assert_allclose(evaluate(limited, X, Y, n_permutations=12).permutation_scores, expected)


def test_the_null_distribution_is_that_of_scikit_learns_test():
    result = evaluate(SelectKBest(k=3), X, Y, cv=3, n_permutations=60)
    model = make_pipeline(SelectKBest(k=3), svm())
    score, null, p_value = permutation_test_score(model, X, Y, cv=3, n_permutations=60)
    assert result.scores.mean() == pytest.approx(score)
    assert result.p_value == p_value == 1 / 61
    assert stats.mannwhitneyu(result.permutation_scores, null).pvalue > 0.05


def without_signal(kind, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 20))
    if kind == "classes":
        return X, rng.permutation(30) < 11, None
    if kind == "measurements":
        return X, rng.normal(size=30), None
    if kind == "patients":
        return problems.patients(seed, sizes=rng.integers(2, 5, 24))
    X, _, groups = problems.patients(seed, sizes=[2] * 15)
    return X, np.tile([0, 1], 15), groups


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["classes", "measurements", "patients", "pairs"])
def test_p_values_are_uniform_without_signal(kind):
    """Nine permutations give ten possible p-values. ROC AUC has few ties to raise them."""
    options = {"cv": 3, "n_permutations": 9, "scoring": None if kind[0] == "m" else "roc_auc"}
    p_values = []
    for seed in range(60):
        X, y, groups = without_signal(kind, seed)
        result = evaluate(Univariate(2), X, y, groups=groups, random_state=seed, **options)
        p_values.append(result.p_value)
    counts, _ = np.histogram(p_values, np.linspace(0.05, 1.05, 6))
    assert stats.chisquare(counts).pvalue > 0.01


def test_five_samples_against_five_can_be_significant():
    """Within five folds the labels have 32 arrangements, of which two would score perfectly."""
    y = np.arange(10) % 2
    X = np.random.default_rng(0).normal(size=(10, 2)) + 20 * y[:, None]
    assert evaluate(Univariate(1), X, y, n_permutations=199).p_value < 0.03


def test_one_patient_with_two_labels_does_not_hide_a_signal():
    X, y, groups = problems.patients(0, sizes=range(2, 14))
    y[0] = 1 - y[0]
    X[:, 0] += 8 * y
    assert evaluate(Univariate(1), X, y, cv=3, groups=groups, n_permutations=39).p_value <= 0.05
