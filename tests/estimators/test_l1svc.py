"""The L1SVC estimator, and small inputs that break other implementations."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpufs import L1SVC, l1svm_bounds, l1svm_path
from tests import naive_l1, problems

Y = np.array([0, 0, 0, 0, 1, 1, 1, 1])
A, B, Z = np.array([[0, 0, 0, 1, 1, 1, 1, 1], [0, 1, 0, 0, 1, 0, 1, 1], [0, 1, 0, 1, 0, 1, 0, 1]])


@pytest.fixture(params=["parametric", "simplex", "admm", "subgradient"])
def fit(request, backend):
    max_iter = None if request.param in ("parametric", "simplex") else 300

    def fit(X, y, C=1.0, **options):
        return L1SVC(C, solver=request.param, max_iter=max_iter, **options).fit(X, y)

    return fit


@pytest.mark.parametrize(
    ("X", "C", "w", "b", "objective"),
    [([[-1], [1]], 0.4, 0, 0, 0.8), ([[-1], [1]], 1, 1, 0, 1), ([[99], [101]], 1, 1, -100, 1)],
)
def test_two_points(fit, X, C, w, b, objective):
    model = fit(X, [-1, 1], C)
    found = np.r_[model.coef_[0], model.intercept_, model.objective_]
    assert_allclose(found, [w, b, objective], rtol=1e-7, atol=0)


@pytest.mark.parametrize(
    ("C", "w", "objective"), [(0.2, 0, 0.6), (1.5, -0.2, 3.95), (5, -0.2, 12.7)]
)
def test_the_papers_equation_18(fit, C, w, objective):
    X, y, model = [[0.5], [-2], [5]], [1, -1, -1], {"loss": "absolute", "fit_intercept": False}
    found = fit(X, y, C, **model)
    assert_allclose([found.coef_.item(), found.objective_.item()], [w, objective], rtol=1e-7)
    assert l1svm_bounds(X, y, **model).C_min.item() == pytest.approx(0.4)


def test_a_tiny_weight_is_still_selected(fit):
    model = fit(1e6 * (2 * Y[:, None] - 1), Y)
    assert model.coef_.item() == pytest.approx(1e-6)
    assert model.get_support().tolist() == [True]


def test_the_first_of_two_copies_carries_the_weight(fit):
    assert_allclose(fit(np.c_[2 * Y - 1, 2 * Y - 1], Y).coef_, [[1, 0]], rtol=1e-7)


def test_copies_and_then_constants_rank_last(fit):
    assert fit(np.c_[0 * A + 1, A, A, B], Y, n_features_to_select=2).order_.tolist() == [1, 3, 2, 0]


def test_an_infinite_C_min_gives_zero_weights_and_a_warning(fit):
    X, target = load_diabetes(return_X_y=True)
    y = target <= np.quantile(target, 0.1)
    with pytest.warns(UserWarning, match="C_min is infinite.*class_weight='balanced'"):
        assert not fit(X, y, 100.0).coef_.any()
    assert fit(X, y, 100.0, class_weight="balanced").coef_.any()


def test_the_grid_and_the_bounds_survive_an_infinite_C_min():
    X, target = load_diabetes(return_X_y=True)
    y = target <= np.quantile(target, 0.1)
    with pytest.warns(UserWarning, match="C_min is infinite"):
        assert l1svm_bounds(X, y).C_min.item() == np.inf
    with pytest.warns(UserWarning, match="C_min is infinite"):
        path = l1svm_path(X, y, 4)
    assert path.coef.nnz == 0
    assert path.converged.all()


@pytest.mark.parametrize("k", [1, 7, 39])
def test_exactly_k_features_are_selected_by_order_of_entry(k):
    X, y = problems.study(0, 20, 40, 2)
    model = L1SVC(n_features_to_select=k).fit(X, y)
    assert_array_equal(model.get_support(indices=True), np.sort(l1svm_path(X, y).order[0, :k]))
    assert_array_equal(model.coef_, L1SVC().fit(X, y).coef_)


def test_without_k_the_support_is_selected():
    X, y = problems.study(0)
    model = L1SVC(0.2).fit(X, y)
    assert_array_equal(model.get_support(), model.coef_.any(axis=0))
    assert 0 < model.n_features_ < 40


def test_more_features_than_there_are_keeps_all():
    with pytest.warns(UserWarning, match="all are kept"):
        assert L1SVC(n_features_to_select=5).fit(np.c_[Z, B, A], Y).get_support().all()


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_standardize_equals_a_scaler_in_front(fit_intercept):
    X, y = problems.study(1)
    X = X * np.geomspace(1e-3, 1e3, 40) + 7
    expected = make_pipeline(StandardScaler(), L1SVC(0.3, fit_intercept=fit_intercept)).fit(X, y)
    found = L1SVC(0.3, fit_intercept=fit_intercept, standardize=True).fit(X, y)
    assert_allclose(found.decision_function(X), expected.decision_function(X), atol=1e-8)


def test_balanced_weights_balance_each_class_against_the_rest():
    X, y = problems.study(1)
    together = L1SVC(0.2, class_weight="balanced").fit(X, y)
    for label in range(3):
        alone = L1SVC(0.2, class_weight={True: 1.5, False: 0.75}).fit(X, y == label)
        assert_allclose(together.coef_[label], alone.coef_[0], atol=1e-9)


@pytest.mark.parametrize("form", [pd.DataFrame, sparse.csr_matrix, np.asfortranarray, np.float32])
def test_any_container_and_labels_give_the_same_model(form):
    X, y = problems.study(2, n_classes=2)
    X, names = (8 * X).round(), np.array(["healthy", "ill"])
    expected, found = L1SVC(0.02).fit(X, y), L1SVC(0.02).fit(form(X), names[y])
    assert_allclose(found.coef_, expected.coef_, atol=1e-10)
    is_ill = X @ expected.coef_[0] + expected.intercept_ > 0
    assert_array_equal(found.predict(form(X)) == "ill", is_ill)


def test_device_arrays_stay_on_the_device(backend, cupy):
    X, y = problems.study(0, 30, 20)
    expected, on_device = L1SVC(solver="simplex").fit(X, y), cupy.asarray(X)
    found = L1SVC().fit(on_device, cupy.asarray(y))
    assert_allclose(found.coef_, expected.coef_, atol=1e-6)
    assert_array_equal(found.predict(on_device).get(), found.predict(X))
    assert found.score(on_device, cupy.asarray(y)) == found.score(X, y)


def test_stopping_early_is_marked():
    with pytest.warns(ConvergenceWarning, match="finish=True"):
        model = L1SVC(solver="admm", finish=False, max_iter=2).fit(*problems.study(0))
    assert not model.converged_
    assert model.dual_gap_.max() > model.tol


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"C": C}, "C must be a positive number") for C in (0, -1.0, np.nan, "1", [1])),
        ({"loss": "squared"}, "loss must be one of 'hinge', 'absolute'"),
        ({"solver": "smo"}, "solver must be one of"),
        ({"standardize": "no"}, "standardize must be True or False"),
        ({"class_weight": {2: 1.0}}, r"class_weight has 2, but the classes of y are \[0, 1\]"),
        ({"class_weight": {1: -1}}, r"class_weight\[1\] must be a positive"),
        ({"class_weight": {1: 1e-12}}, "class_weight may vary by a factor of 1e.07"),
        ({"C": 1e308}, "The hard margin is C=inf"),
        ({"class_weight": "auto"}, "class_weight must be None, 'balanced' or a dict"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        L1SVC(**options).fit(np.c_[A, B], Y)


@pytest.mark.parametrize("Cs", [0, [1.0, 0.0], [np.nan], [], [[1.0]], "auto", True])
def test_a_bad_grid_is_named(Cs):
    with pytest.raises(ValueError, match="Cs must be"):
        l1svm_path(np.c_[A, B], Y, Cs)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (pd.DataFrame({"a": A, "b": np.where(B, 1, np.nan)}), Y, r"NaN in row 0, column 1 \('b'\)"),
        (np.c_[A, B], 0 * Y, "only one class"),
        (np.c_[A, B], Y + 0.5, "a classifier needs classes"),
        (np.ones((8, 2)), Y, "No column of X varies"),
    ],
)
def test_bad_data_is_explained(X, y, message):
    with pytest.raises(ValueError, match=message):
        L1SVC().fit(X, y)


@pytest.mark.parametrize(("C", "loss"), [(1e5, "hinge"), (np.inf, "hinge"), (1e6, "absolute")])
def test_raw_measurements_on_mixed_scales_are_certified(C, loss):
    X, y = load_breast_cancer(return_X_y=True)
    model = L1SVC(C, loss=loss).fit(X, y)
    assert model.converged_
    expected = naive_l1.solve(X, 2.0 * y - 1, min(C, 1e6), loss)[0]
    assert model.objective_.item() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_tied_optima_still_give_a_vertex(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 2)) @ rng.normal(size=(2, 2))
    X = np.c_[X, X @ rng.dirichlet([1, 1], 20).T]
    assert L1SVC(solver="admm").fit(X, X[:, 2] > 0).n_features_ <= 2


def test_balancing_is_suggested_only_where_it_could_help():
    with pytest.warns(UserWarning, match=r"w = 0 at every C\.$") as caught:
        L1SVC().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert caught[0].filename == __file__
