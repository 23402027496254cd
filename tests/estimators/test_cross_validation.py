"""QPFSCV and L1SVCCV, against scikit-learn's grid search over pipelines."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import hinge_loss, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from gpufs import L1SVC, L1SVCCV, QPFS, QPFSCV, StabilitySelection, error_curve, qpfs_path
from tests import problems

THETAS, SIZES, CS = [0.2, 0.7], [1, 4, 12], [0.1, 0.3, 2.0]


def searched(selector, estimator, grid, X, y, groups=None, **options):
    pipeline = Pipeline([("s", selector), ("e", estimator)])
    return ms.GridSearchCV(pipeline, grid, refit=False, **options).fit(X, y, groups=groups)


def qpfs_scores(estimator, X, y, **options):
    grid = [{"s__theta": [theta], "s__n_features_to_select": SIZES} for theta in THETAS]
    return searched(QPFS(), estimator, grid, X, y, **options).cv_results_


@pytest.mark.slow_on_cupy
@pytest.mark.filterwarnings("ignore:.*near-constant")
@pytest.mark.parametrize("continuous", [False, True])
def test_qpfscv_by_default_standardises_and_fits_a_linear_model(backend, continuous):
    X, y = problems.study(0)
    y = y + X[:, 1] if continuous else y
    X[::9, ::4] = np.nan
    scale = make_pipeline(StandardScaler(), SimpleImputer(strategy="constant"))
    model = Ridge() if continuous else LinearSVC(dual=True, tol=1e-8, max_iter=1_000_000)
    expected = qpfs_scores(make_pipeline(scale, model), X, y, cv=3)
    found = QPFSCV(3, thetas=THETAS, n_features=SIZES).fit(X, y).cv_results_
    for key in ("split1_test_score", "mean_test_score", "std_test_score"):
        assert_allclose(found[key], expected[key], atol=1e-9)
    assert len(pd.DataFrame(found)) == 6


def test_qpfscv_takes_any_splitter_groups_scorer_and_estimator():
    X, y = problems.study(1, n_classes=2)
    y, groups = np.array(["no", "yes"])[y], np.arange(60) // 15
    options = {"cv": ms.LeaveOneGroupOut(), "scoring": "roc_auc"}
    expected = qpfs_scores(GaussianNB(), X, y, groups=groups, **options)
    found = QPFSCV(thetas=THETAS, n_features=SIZES, estimator=GaussianNB(), **options)
    results = found.fit(X, y, groups).cv_results_
    assert_allclose(results["mean_test_score"], expected["mean_test_score"])
    assert_array_equal(results["rank_test_score"], expected["rank_test_score"])
    assert found.best_score_ == expected["mean_test_score"].max()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n_classes", "scoring"), [(2, "roc_auc"), (3, None), (3, "f1_macro")])
def test_l1svccv_scores_its_own_predictions(form, n_classes, scoring):
    X, y = problems.study(2, n_classes=n_classes)
    model = L1SVC(standardize=True)
    expected = ms.GridSearchCV(model, {"C": CS}, cv=3, scoring=scoring).fit(X, y).cv_results_
    found = L1SVCCV(3, Cs=CS, scoring=scoring, standardize=True).fit(form(X), y).cv_results_
    assert_allclose(found["mean_test_score"], expected["mean_test_score"])
    assert found["params"] == expected["params"]


def test_l1svccv_scores_a_downstream_estimator_on_the_support():
    X, y = problems.study(2)
    expected = searched(L1SVC(), GaussianNB(), {"s__C": CS}, X, y, cv=3).cv_results_
    found = L1SVCCV(3, Cs=[1e-6, *CS], estimator=GaussianNB()).fit(X, y).cv_results_
    assert_allclose(found["mean_test_score"][1:], expected["mean_test_score"])
    assert found["mean_n_features"][0] == 0
    assert found["mean_test_score"][0] <= 1 / 3


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize("thetas", [THETAS, "auto"])
def test_the_qpfs_refit_equals_a_fresh_fit(backend, thetas):
    X, y = problems.study(3)
    found = QPFSCV(3, thetas=thetas).fit(X, y)
    fresh = QPFS(found.best_params_["n_features"], theta=found.best_params_["theta"]).fit(X, y)
    for name, value in vars(fresh).items():
        if name.endswith("_"):
            assert_array_equal(getattr(found, name), value)


@pytest.mark.slow_on_cupy
def test_the_l1_refit_equals_a_fresh_fit(backend):
    X, y = problems.study(3, 30, 30)
    found = L1SVCCV(3, Cs=4).fit(X, y)
    for name, value in vars(L1SVC(found.C_).fit(X, y)).items():
        if name.endswith("_"):
            assert_array_equal(getattr(found, name), value)


@pytest.mark.parametrize(("search", "simple"), [(QPFSCV, "n_features"), (L1SVCCV, "C")])
def test_one_standard_error_takes_the_simplest_that_is_as_good(search, simple):
    X, y = problems.study(5, 45, 120)
    X += np.random.default_rng(1).normal(size=X.shape)
    best, cautious = (search(one_standard_error=rule).fit(X, y) for rule in (False, True))
    table = pd.DataFrame(best.cv_results_)
    error = table.filter(like="split").loc[table.mean_test_score.round(12).idxmax()].sem()
    as_good = table[table.mean_test_score >= best.best_score_ - error]
    assert cautious.best_params_[simple] == as_good[f"param_{simple}"].min()
    assert cautious.best_params_[simple] < best.best_params_[simple]


def test_equal_subsets_are_scored_once():
    X, y = problems.study(0, 30, 6)
    calls = []

    def scorer(model, X, y):
        calls.append(X.shape[1])
        return 0.0

    QPFSCV(3, n_features=[6], scoring=scorer).fit(X, y)
    assert calls == [6, 6, 6]  # one for each fold, not for each of its five θ values


def test_a_number_of_folds_keeps_groups_together():
    X, y = problems.study(0)
    groups = np.arange(60) // 4
    for train, test in qpfs_path(X, y, cv=3, groups=groups).splits:
        assert not set(groups[train]) & set(groups[test])


def test_groups_reach_a_nested_search_by_metadata_routing():
    X, y = problems.study(0)
    with config_context(enable_metadata_routing=True):
        inner = QPFSCV(ms.GroupKFold(2), thetas=[0.5], n_features=[5]).set_fit_request(groups=True)
        pipeline, groups = make_pipeline(inner, GaussianNB()), {"groups": np.arange(60) // 5}
        assert ms.cross_val_score(pipeline, X, y, cv=ms.GroupKFold(2), params=groups).min() > 0.4


@pytest.mark.parametrize(
    "selector",
    [
        QPFSCV(ms.GroupKFold(2), thetas=[0.5], n_features=[5]),
        L1SVCCV(ms.GroupKFold(2), Cs=[0.5]),
        StabilitySelection(QPFSCV(ms.GroupKFold(2), n_features=[5]), n_subsamples=2),
    ],
    ids=lambda each: type(each).__name__,
)
def test_routed_groups_need_no_request(selector):
    X, y = problems.study(0)
    groups = np.arange(60) // 5
    expected = clone(selector).fit(X, y, groups=groups).order_
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(clone(selector), GaussianNB()).fit(X, y, groups=groups)
    assert pipeline[0].order_.tolist() == expected.tolist()


def test_a_small_class_is_named_with_a_way_out():
    X, _ = problems.study(0, 30)
    y = np.array(["rare"] * 3 + ["a"] * 13 + ["b"] * 14)
    with pytest.warns(UserWarning, match="Class rare has only 3 .*use at most 3 folds"):
        QPFSCV(5).fit(X, y)
    y[1:3] = "a"
    for run in (QPFSCV().fit, L1SVCCV().fit, lambda X, y: error_curve(QPFS(), X, y)):
        with pytest.raises(ValueError, match=r"Class rare has only 1 .*Drop it, merge it"):
            run(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_features": [0]}, "n_features must be a whole number"),
        ({"n_features": []}, "at least one"),
        ({"scoring": "acuracy"}, "scoring"),
        ({"scoring": ["accuracy"]}, "scoring must be one name"),
        ({"scoring": lambda *_: np.nan}, "Every candidate has a score of NaN"),
        ({"cv": [(np.arange(60), [])]}, "Fold 0 of cv has no test rows"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        QPFSCV(**options).fit(*problems.study(0))


@pytest.mark.slow_on_cupy
def test_device_arrays(backend, cupy):
    X, y = problems.study(0, 30, 20)
    for search in (QPFSCV(2), L1SVCCV(2, Cs=CS)):
        expected = search.fit(X, y).cv_results_["mean_test_score"]
        assert_allclose(search.fit(cupy.asarray(X), y).cv_results_["mean_test_score"], expected)


def test_a_custom_scorer_sees_each_candidates_own_support():
    X, y = problems.study(0)
    found = L1SVCCV(3, Cs=CS, scoring=lambda model, *_: model.get_support().sum()).fit(X, y)
    sizes = [
        [L1SVC(C).fit(X[t], y[t]).n_features_ for C in CS]
        for t, _ in ms.StratifiedKFold(3).split(X, y)
    ]
    assert_allclose(found.cv_results_["mean_test_score"], np.mean(sizes, axis=0))


def test_accuracy_is_refused_for_measurements():
    X, _ = problems.study(0)
    with pytest.raises(ValueError, match="continuous"):
        QPFSCV(3, scoring="accuracy").fit(X, X[:, 1])


def test_an_empty_support_can_be_scored_by_its_margins():
    hinge = make_scorer(hinge_loss, response_method="decision_function")
    search = L1SVCCV(2, Cs=[1e-6, 1.0], estimator=LinearSVC(), scoring=hinge)
    assert search.fit(*problems.study(0, n_classes=2)).cv_results_["mean_test_score"][0] == 1


def test_fractions_declared_as_classes_score_as_classes():
    X, y = problems.study(0)
    assert (
        QPFSCV(2, target="classes").fit(X, y + 0.5).best_score_ == QPFSCV(2).fit(X, y).best_score_
    )
    curves = (error_curve(QPFS(target="classes"), X, y + shift, cv=2) for shift in (0, 0.5))
    assert_array_equal(*(curve.errors for curve in curves))


def test_impute_reaches_the_downstream_estimator():
    X, y = problems.study(0, 36, 12)
    X[::5, ::4] = np.nan
    selector = L1SVC(n_features_to_select=4, impute=True)
    curve = error_curve(selector, X, y, n_features=[4], cv=2, estimator=GaussianNB())
    assert_allclose(
        1 - curve.errors[:, 0],
        ms.cross_val_score(make_pipeline(selector, GaussianNB()), X, y, cv=2),
    )


def test_faulty_groups_are_explained():
    X, _ = problems.study(0)
    y, groups = np.where(np.arange(60) < 4, "rare", "common"), np.arange(60) // 4
    with pytest.raises(ValueError, match=r"Class rare is missing.*different groups"):
        QPFSCV(3).fit(X, y, groups)
    with pytest.raises(ValueError, match="groups has no value in row 0"):
        QPFSCV(3).fit(X, y, [None, *groups[1:]])
