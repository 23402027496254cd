"""`evaluate` and `error_curve`, against scikit-learn's cross-validation of explicit pipelines."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import cohen_kappa_score, make_scorer
from sklearn.model_selection import (
    KFold,
    LeaveOneOut,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler

from gpufs import L1SVC, L1SVCCV, MRMR, QPFS, QPFSCV, error_curve, evaluate, use_backend
from tests import problems
from tests.models import cox, ridge, svm

X, Y = problems.study(0, 45, 16)
X2, Y2 = problems.study(1, 50, 16, n_classes=2)
RARE = np.where(Y == 0, "case", "control")
MEASURED = X[:, 0] - X[:, 5] + np.random.default_rng(0).normal(size=len(X))
X_SURVIVAL, SURVIVAL = problems.survival(0, 60, 12)

SEARCH = QPFSCV(2, thetas=[0.3, 0.8], n_features=[2, 5])
SIGNED = QPFS(3, measure="signed_correlation")
CLASS_SELECTORS = {
    "QPFS": QPFS(4),
    "QPFS of its own size": QPFS(),
    "signed QPFS of its own size": QPFS(measure="signed_correlation"),
    "QPFSCV": SEARCH,
    "MRMR": MRMR(4),
    "L1SVC with a size": L1SVC(n_features_to_select=4),
    "SelectKBest": SelectKBest(k=4),
    "pipeline": make_pipeline(RobustScaler(), SelectKBest(k=8), MRMR(3)),
}


def assert_equals_cross_validation(result, model, X, y, scoring=None, method="decision_function"):
    cv = list(result.splits[0])
    assert_allclose(result.scores[0], cross_val_score(model, X, y, cv=cv, scoring=scoring), 1e-6)
    decisions = cross_val_predict(model, X, y, cv=cv, method=method)
    assert_allclose(result.decisions[0], decisions, atol=1e-5)
    if method == "predict":
        assert_allclose(result.predictions[0], decisions, atol=1e-5)
    else:
        assert_array_equal(result.predictions[0], cross_val_predict(model, X, y, cv=cv))


@pytest.mark.parametrize("selector", CLASS_SELECTORS.values(), ids=CLASS_SELECTORS)
def test_classes_equal_the_cross_validation_of_a_pipeline(selector):
    y = np.array(["c", "a", "b"])[Y]
    result = evaluate(selector, X, y, cv=3)
    assert_equals_cross_validation(result, make_pipeline(selector, svm()), X, y)
    assert result.scoring == "accuracy"


def test_every_back_end_gives_the_pipelines_decisions(backend):
    result = evaluate(QPFS(3), X2, Y2, cv=3)
    assert_equals_cross_validation(result, make_pipeline(QPFS(3), svm()), X2, Y2)


@pytest.mark.parametrize("model", [L1SVC(0.3), L1SVCCV(2, Cs=[0.1, 1.0])], ids=repr)
@pytest.mark.parametrize(("X", "y"), [(X, Y), (X2, Y2)], ids=["three classes", "two classes"])
def test_the_discriminant_predicts_by_its_own_rule(model, X, y):
    result = evaluate(model, pd.DataFrame(X).add_prefix("gene"), y, cv=3)
    assert_equals_cross_validation(result, model, X, y)
    fits = cross_validate(model, X, y, cv=3, return_estimator=True)["estimator"]
    assert result.n_features[0].tolist() == [fit.coef_.any(axis=0).sum() for fit in fits]


@pytest.mark.parametrize(
    "selector",
    [SIGNED, SEARCH, MRMR(3), SelectKBest(f_regression, k=3)],
    ids=lambda selector: type(selector).__name__,
)
def test_measurements_equal_the_cross_validation_of_a_pipeline(selector):
    result = evaluate(selector, X, MEASURED, cv=3)
    model = make_pipeline(selector, ridge())
    assert_equals_cross_validation(result, model, X, MEASURED, method="predict")
    assert result.scoring == "r2"


@pytest.mark.parametrize("selector", [SIGNED, SEARCH, MRMR(3)], ids=repr)
def test_survival_equals_scikit_survivals_cox_model(selector):
    result = evaluate(selector, X_SURVIVAL, SURVIVAL, cv=3)
    for score, (train, test) in zip(result.scores[0], result.splits[0], strict=True):
        model = make_pipeline(clone(selector), cox()).fit(X_SURVIVAL[train], SURVIVAL[train])
        assert score == pytest.approx(model.score(X_SURVIVAL[test], SURVIVAL[test]))
        assert_allclose(result.predictions[0, test], model.predict(X_SURVIVAL[test]), atol=1e-6)
    assert result.baseline == 0.5


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", make_scorer(cohen_kappa_score)], ids=str)
def test_a_users_estimator_may_be_given_or_end_the_pipeline(scoring):
    model = make_pipeline(QPFS(4), StandardScaler(), LogisticRegression())
    for result in (
        evaluate(model, X, Y, cv=3, scoring=scoring),
        evaluate(QPFS(4), X, Y, cv=3, estimator=model[1:], scoring=scoring),
    ):
        assert_equals_cross_validation(result, model, X, Y, scoring)


def test_probabilities_stand_in_for_decision_values():
    model = make_pipeline(QPFS(4), KNeighborsClassifier())
    expected = cross_val_predict(model, X2, Y2, cv=3, method="predict_proba")[:, 1]
    assert_allclose(evaluate(model, X2, Y2, cv=3).decisions[0], expected)


@pytest.mark.parametrize(
    ("scoring", "class_weight"),
    [
        ("accuracy", None),
        ("matthews_corrcoef", None),
        ("balanced_accuracy", "balanced"),
        ("roc_auc", "balanced"),
        ("f1_macro", "balanced"),
    ],
)
def test_only_a_balanced_metric_weighs_the_classes(scoring, class_weight):
    result = evaluate(MRMR(3), X, RARE, cv=3, scoring=scoring)
    model = make_pipeline(MRMR(3), svm(class_weight))
    assert_equals_cross_validation(result, model, X, RARE, scoring)


@pytest.mark.slow
def test_a_search_under_roc_auc_finds_weak_genes_of_a_rare_class_beyond_chance():
    """A true gene's t is about 3.1, as is the best of the 990 others, so only some can be found."""
    y = np.arange(200) < 16
    n_found, n_by_chance = [], []
    for seed in range(8):
        X = np.random.default_rng(seed).normal(size=(200, 1000))
        X[y, :10] += 0.8
        support = QPFSCV(scoring="roc_auc").fit(X, y).get_support()
        n_found.append(support[:10].sum())
        n_by_chance.append(10 * support.mean())
    assert np.mean(n_found) >= 3  # about half are found, with a standard error of 0.8 genes
    assert np.mean(n_found) > 5 * np.mean(n_by_chance)


def test_sparse_input_gives_what_dense_input_gives():
    counts = np.random.default_rng(0).poisson(np.exp(X / 2))
    found = evaluate(SIGNED, sparse.csr_array(counts), Y, cv=3)
    assert_equals_cross_validation(found, make_pipeline(SIGNED, svm()), counts, Y)


def test_the_selector_is_given_each_folds_confounders():
    age = X[:, :1] + np.random.default_rng(0).normal(size=(len(X), 1))
    result = evaluate(SIGNED, X, Y, cv=3, confounders=age)
    for train, test in result.splits[0]:
        Z = clone(SIGNED).fit(X[train], Y[train], confounders=age[train]).transform(X)
        expected = svm().fit(Z[train], Y[train]).decision_function(Z[test])
        assert_allclose(result.decisions[0, test], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("y", "scoring", "dummy"),
    [
        (RARE, "accuracy", DummyClassifier()),
        (RARE, "balanced_accuracy", DummyClassifier()),
        (RARE, "roc_auc", DummyClassifier()),
        (MEASURED, "r2", DummyRegressor()),
        (MEASURED, "neg_mean_absolute_error", DummyRegressor()),
    ],
)
def test_the_baseline_is_scikit_learns_dummy(y, scoring, dummy):
    result = evaluate(MRMR(2), X, y, cv=4, scoring=scoring)
    expected = cross_val_score(dummy, X, y, cv=4, scoring=scoring)
    assert_allclose(result.baseline_scores[0], expected)
    assert result.baseline == pytest.approx(expected.mean())


def test_a_scorers_objection_to_the_baseline_is_not_passed_on():
    assert evaluate(MRMR(3), X, (Y == 0).astype(int), cv=3, scoring="precision").baseline == 0


def test_a_selector_that_keeps_nothing_scores_as_the_baseline():
    result = evaluate(SelectKBest(k=0), X, RARE, cv=3)
    assert_allclose(result.scores, 2 / 3)
    assert not result.n_features.any()


def test_repeats_are_seeded_stratified_and_each_a_cross_validation():
    result = evaluate(QPFS(3), X, Y, cv=3, n_repeats=3)
    model = make_pipeline(QPFS(3), svm())
    for scores, predictions, splits in zip(
        result.scores, result.predictions, result.splits, strict=True
    ):
        assert [np.bincount(Y[test]).tolist() for _, test in splits] == [[5, 5, 5]] * 3
        assert_allclose(scores, cross_val_score(model, X, Y, cv=splits))
        assert_array_equal(predictions, cross_val_predict(model, X, Y, cv=splits))

    def first_tests(result):
        return [tuple(splits[0][1]) for splits in result.splits]

    assert len(set(first_tests(result))) == 3
    assert first_tests(evaluate(QPFS(3), X, Y, cv=3, n_repeats=3)) == first_tests(result)
    other = evaluate(QPFS(3), X, Y, cv=3, n_repeats=3, random_state=1)
    assert first_tests(other) != first_tests(result)


def test_the_table_and_a_pickle_hold_every_fold():
    result = pickle.loads(pickle.dumps(evaluate(QPFS(3), X, Y, cv=3, n_repeats=2)))
    table = result.to_frame()
    assert_array_equal(table.pivot(index="repeat", columns="fold", values="score"), result.scores)
    assert table.n_features.tolist() == [3] * 6
    assert result.p_value is None


def test_there_are_no_predictions_unless_each_row_is_tested_once():
    cv = StratifiedShuffleSplit(3, test_size=9, random_state=0)
    result = evaluate(QPFS(3), X, Y, cv=cv)
    assert result.predictions is None
    assert result.decisions is None
    assert_allclose(result.scores[0], cross_val_score(make_pipeline(QPFS(3), svm()), X, Y, cv=cv))


def test_folds_of_groups_are_stratified_and_never_split_a_group():
    X, y, groups = problems.patients(0)
    for splits in evaluate(QPFS(3), X, y, groups=groups, n_repeats=3).splits:
        for train, test in splits:
            assert not set(groups[train]) & set(groups[test])
            assert np.bincount(y[test]).tolist() == [8, 8]


def test_patients_without_signal_score_by_chance_only_with_groups():
    leaking, honest = [], []
    for seed in range(8):
        X, y, groups = problems.patients(seed, n_features=200)
        leaking.append(evaluate(MRMR(20), X, y, cv=StratifiedKFold(shuffle=True, random_state=0)))
        honest.append(evaluate(MRMR(20), X, y, groups=groups))
    assert np.mean([each.scores for each in leaking]) > 0.9
    assert 0.4 < np.mean([each.scores for each in honest]) < 0.6


def test_a_search_keeps_the_groups_together_in_its_inner_folds():
    X, y, groups = problems.patients(0)
    result = evaluate(SEARCH, X, y, cv=3, groups=groups)
    for train, test in result.splits[0]:
        inner = list(StratifiedGroupKFold(2).split(X[train], y[train], groups[train]))
        model = make_pipeline(clone(SEARCH).set_params(cv=inner), svm()).fit(X[train], y[train])
        assert_allclose(result.decisions[0, test], model.decision_function(X[test]), atol=1e-5)


@pytest.mark.parametrize("cv", [KFold(3), list(KFold(3).split(np.arange(80)))], ids=type)
def test_folds_that_split_a_group_get_one_warning(cv):
    X, y, groups = problems.patients(0)
    with pytest.warns(UserWarning, match="group 6 among both the training and") as caught:
        evaluate(QPFS(3), X, y, cv=cv, groups=groups)
    assert len(caught) == 1


def test_balanced_accuracy_of_single_samples_is_warned_of():
    with pytest.warns(UserWarning, match="balanced accuracy is plain accuracy"):
        evaluate(MRMR(2), X, RARE, cv=LeaveOneOut(), scoring="balanced_accuracy")


def test_a_fold_without_a_score_is_nan_with_a_warning():
    rows = np.argsort(Y2)
    cv = [(rows[5:], rows[:5]), (rows[::2], rows[1::2])]
    with pytest.warns(UserWarning, match="1 of 2 scores are NaN"):
        result = evaluate(QPFS(3), X2, Y2, cv=cv, scoring="roc_auc")
    assert np.isnan(result.scores[0]).tolist() == [True, False]
    assert result.baseline == 0.5


def with_workers(n_jobs):
    result = evaluate(QPFS(3), X, Y, cv=3, n_repeats=2, n_permutations=5, n_jobs=n_jobs)
    return np.concatenate([result.decisions.ravel(), result.permutation_scores])


@pytest.mark.parametrize("kind", ["loky", "threading"])
def test_local_workers_give_the_same_result(kind):
    expected = with_workers(None)
    with use_backend("numpy"), joblib.parallel_config(backend=kind):  # which compiles nothing
        assert_allclose(with_workers(2), expected, atol=1e-9)


def test_dask_gives_the_same_result():
    distributed = pytest.importorskip("distributed")
    expected = with_workers(None)
    options = {"processes": False, "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.Client(**options), joblib.parallel_config(backend="dask"):
        assert_allclose(with_workers(None), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y, {"cv": 1}, "cv must be at least 2"),
        (Y, {"n_repeats": 0}, "n_repeats must be a whole number"),
        (Y, {"n_permutations": -1}, "n_permutations must be a whole number"),
        (Y, {"n_repeats": 2, "cv": LeaveOneOut()}, "n_repeats needs a cv that can shuffle"),
        (Y, {"groups": [1, 2]}, "groups must have an entry for each of 45 rows"),
        (Y, {"scoring": "acuracy"}, "scoring must be 'concordance' or one of"),
        (Y, {"scoring": "concordance"}, "does not suit this target"),
        (Y, {"scoring": "roc_auc"}, "is for two classes, but there are 3"),
        (Y, {"scoring": "roc_auc_ovr"}, "needs probabilities"),
        (RARE, {"scoring": "f1"}, "needs a class labelled 1. Use f1_macro"),
        (MEASURED, {"scoring": "accuracy"}, "is for classes, but the target is a measurement"),
        (MEASURED, {"cv": LeaveOneOut()}, "Every fold has a score of NaN"),
        (Y, {"confounders": X[:, :1]}, "cannot take confounders"),
    ],
)
def test_bad_input_is_explained(y, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(QPFS(3), X, y, **options)


def test_two_final_estimators_are_an_error():
    with pytest.raises(ValueError, match="ends in Ridge, so estimator must be None"):
        evaluate(make_pipeline(QPFS(3), Ridge()), X, MEASURED, estimator=Ridge())


@pytest.mark.parametrize(
    ("X", "y", "scoring", "make_model", "name", "perfect"),
    [
        (X, RARE, None, svm, "accuracy", 1),
        (X, RARE, "roc_auc", lambda: svm("balanced"), "roc_auc", 1),
        (X, MEASURED, None, ridge, "neg_root_mean_squared_error", 0),
        (X, MEASURED, "r2", ridge, "r2", 1),
        (X, MEASURED, "neg_mean_absolute_error", ridge, "neg_mean_absolute_error", 0),
        (X_SURVIVAL, SURVIVAL, None, cox, "concordance", 1),
    ],
)
def test_a_curves_error_is_the_distance_from_a_perfect_score(
    X, y, scoring, make_model, name, perfect
):
    curve = error_curve(MRMR(1), X, y, n_features=[2, 5], cv=3, scoring=scoring)
    assert curve.scoring == name
    scorer = None if name == "concordance" else name
    for errors, size in zip(curve.errors.T, [2, 5], strict=True):
        model = make_pipeline(MRMR(size), make_model())
        expected = perfect - cross_val_score(model, X, y, cv=curve.splits, scoring=scorer)
        assert_allclose(errors, expected, atol=1e-7)


@pytest.mark.parametrize("selector", [MRMR(3), L1SVC(0.1)], ids=repr)
def test_each_folds_selection_is_reported(selector):
    result = evaluate(selector, X, Y, cv=2, n_repeats=2)
    splits = [split for repeat in result.splits for split in repeat]
    for (train, _), selected in zip(splits, result.selected, strict=True):
        expected = selector.fit(X[train], Y[train]).get_support(indices=True)
        assert sorted(selected) == expected.tolist()
