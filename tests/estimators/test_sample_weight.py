"""A weight counts as that many repeats of its row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpufs import L1SVC, L1SVCCV
from tests import naive_l1, problems

X, Y = problems.study(0, 36, 12)
REPEATS = np.random.default_rng(0).integers(4, size=36)


@pytest.mark.parametrize("solver", ["parametric", "simplex", "admm"])
def test_fractional_weights_multiply_C(backend, solver):
    weights = np.random.default_rng(1).exponential(size=36) * (REPEATS > 0)
    model = L1SVC(0.7, solver=solver, class_weight={True: 2}).fit(X, Y == 0, sample_weight=weights)
    signs = np.where(Y == 0, 1.0, -1.0)
    objective, w, _ = naive_l1.solve(X, signs, 0.7 * weights * np.where(Y == 0, 2, 1))
    assert model.objective_.item() == pytest.approx(objective, rel=1e-7)
    assert_allclose(model.coef_[0], w, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_scaling_filling_and_balancing_count_the_repeats_too(form, class_weight):
    values = np.where(np.random.default_rng(2).random(X.shape) < 0.1, np.nan, X)
    options = {"standardize": True, "impute": True, "class_weight": class_weight}
    weighted = L1SVC(0.2, n_features_to_select=5, **options).fit(form(values), Y, REPEATS)
    repeated = L1SVC(0.2, n_features_to_select=5, **options).fit(
        values.repeat(REPEATS, axis=0), Y.repeat(REPEATS)
    )
    assert_allclose(
        weighted.decision_function(values), repeated.decision_function(values), atol=1e-8
    )
    assert weighted.order_[:5].tolist() == repeated.order_[:5].tolist()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": "balanced_accuracy"},
        {"estimator": GaussianNB(var_smoothing=0)},
        {"estimator": make_pipeline(StandardScaler(), GaussianNB(var_smoothing=0))},
    ],
)
def test_a_search_weighs_its_scores(options):
    def search(rows, **weights):
        splits = [(np.flatnonzero(rows % 2 == k), np.flatnonzero(rows % 2 != k)) for k in (0, 1)]
        return L1SVCCV(splits, Cs=4, **options).fit(X[rows], Y[rows], **weights).cv_results_

    weighted = search(np.arange(36), sample_weight=REPEATS)
    repeated = search(np.arange(36).repeat(REPEATS))
    for key in ("param_C", "mean_test_score"):
        assert_allclose(weighted[key], repeated[key])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(5), "a number for each of 36 rows"),
        (np.r_[np.ones(35), -1], "is -1.0 in row 35"),
        (np.r_[np.nan, np.ones(35)], "is nan in row 0"),
        (np.zeros(36), "Every sample_weight is zero"),
        (Y == 1, r"only one class \(1\) with weight"),
    ],
)
def test_bad_weights_are_explained(weights, message):
    with pytest.raises(ValueError, match=message):
        L1SVC().fit(X, Y, sample_weight=weights)


def test_an_estimator_that_would_ignore_the_weights_is_refused():
    with pytest.raises(ValueError, match=r"KNeighborsClassifier\.fit takes no sample_weight"):
        L1SVCCV(2, Cs=[1.0], estimator=KNeighborsClassifier()).fit(X, Y, sample_weight=REPEATS)


@pytest.mark.parametrize("absent", range(3))
def test_a_class_without_weight_does_not_exist(absent):
    is_kept = absent != Y
    weighted, expected = (
        L1SVC().fit(X, Y, sample_weight=is_kept),
        L1SVC().fit(X[is_kept], Y[is_kept]),
    )
    assert weighted.classes_.tolist() == expected.classes_.tolist()
    assert_allclose(weighted.decision_function(X), expected.decision_function(X), atol=1e-8)
