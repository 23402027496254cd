"""Fitting a signature: its rule against the same model in scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gpufs import L1SVC, L1SVCCV, MRMR, QPFS, QPFSCV, CountTransformer, Signature, evaluate
from tests import problems
from tests.models import cox, ridge, svm

X, Y = problems.study(0, 80, 24)
X = 5 + X * np.linspace(1, 9, 24)
FRAME = pd.DataFrame(X).add_prefix("gene")
TRAIN, TEST = slice(60), slice(60, None)


def assert_same_rule(signature, model, X, y):
    signature.fit(X[TRAIN], y[TRAIN])
    model.fit(X[TRAIN], y[TRAIN])
    decide = getattr(model, "decision_function", model.predict)
    assert_allclose(signature.decision_function(X[TEST]), decide(X[TEST]), atol=1e-6)
    if hasattr(signature, "classes_"):
        assert_array_equal(signature.classes_, model.classes_)
        assert_array_equal(signature.predict(X[TEST]), model.predict(X[TEST]))
    else:
        assert_allclose(signature.predict(X[TEST]), model.predict(X[TEST]), atol=1e-6)


@pytest.mark.parametrize("y", [Y == 0, np.array(["c", "a", "b"])[Y]], ids=["two", "three"])
def test_classes_get_the_linear_svm(backend, y):
    assert_same_rule(Signature(QPFS(4)), make_pipeline(QPFS(4), svm()), FRAME, y)


def test_a_measurement_gets_ridge_regression():
    y = 100 + X[:, 3] - X[:, 7] / 2
    assert_same_rule(Signature(MRMR(4)), make_pipeline(MRMR(4), ridge()), X, y)


def test_survival_gets_the_cox_model():
    assert_same_rule(Signature(MRMR(4)), make_pipeline(MRMR(4), cox()), *problems.survival(0))


@pytest.mark.parametrize("y", [Y == 0, Y], ids=["two", "three"])
@pytest.mark.parametrize(
    "model",
    [
        L1SVC(0.05),
        L1SVC(0.3, standardize=True, class_weight="balanced"),
        L1SVCCV(2, Cs=[0.05, 0.5]),
        make_pipeline(SelectKBest(k=8), L1SVC(0.1)),
    ],
    ids=repr,
)
def test_the_discriminant_keeps_its_own_rule(model, y):
    assert_same_rule(Signature(model), clone(model), FRAME, y)


@pytest.mark.parametrize(
    "selector",
    [
        L1SVC(n_features_to_select=3),
        SelectKBest(k=3),
        make_pipeline(VarianceThreshold(20), SelectKBest(k=8), MRMR(3)),
    ],
    ids=repr,
)
def test_any_other_selector_gets_the_scoring_model(selector):
    assert_same_rule(Signature(selector), make_pipeline(clone(selector), svm()), FRAME, Y)


def test_a_missing_value_takes_the_training_mean():
    gaps = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    model = make_pipeline(MRMR(4), StandardScaler(), SimpleImputer(), svm()[-1])
    assert_same_rule(Signature(MRMR(4)), model, gaps, Y)
    assert_same_rule(Signature(L1SVC(0.1, impute=True)), L1SVC(0.1, impute=True), gaps, Y)


def test_classes_are_weighed_on_request_or_as_the_search_weighed_them():
    balanced = Signature(MRMR(3), class_weight="balanced")
    assert_same_rule(balanced, make_pipeline(MRMR(3), svm("balanced")), X, Y == 0)
    search = QPFSCV(2, thetas=[0.5], n_features=[3], scoring="roc_auc")
    assert_same_rule(Signature(search), make_pipeline(clone(search), svm("balanced")), X, Y == 0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("method", ["log2", "logcpm"])
def test_counts_are_transformed_when_it_fits_and_when_it_predicts(form, method):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(problems.study(0, 80, 24)[0]) * rng.uniform(2, 20, (80, 1)))
    selector = make_pipeline(CountTransformer(method), MRMR(4))
    signature = Signature(selector).fit(form(counts[TRAIN]), Y[TRAIN])
    model = make_pipeline(clone(selector), svm()).fit(counts[TRAIN], Y[TRAIN])
    found = signature.decision_function(form(counts[TEST]))
    assert_allclose(found, model.decision_function(counts[TEST]), atol=1e-6)


def test_evaluate_scores_the_rule_that_a_signature_has():
    """Both stratify their folds, and both score by accuracy."""
    found = cross_val_score(Signature(QPFS(4)), FRAME, Y, cv=3)
    assert_allclose(found, evaluate(QPFS(4), FRAME, Y, cv=3).scores[0])


def test_features_are_names_or_indices_best_first():
    order = MRMR(3).fit(X, Y).order_[:3].tolist()
    assert Signature(MRMR(3)).fit(X, Y).features_.tolist() == order
    assert Signature(MRMR(3)).fit(FRAME, Y).features_.tolist() == [f"gene{k}" for k in order]


def test_groups_and_confounders_reach_the_selector():
    search = QPFSCV(3, thetas="auto", n_features=[1, 4], measure="signed_correlation")
    known = {"groups": np.arange(80) % 10, "confounders": X[:, :1]}
    found = Signature(search).fit(X, Y, **known).selector_
    expected = clone(search).fit(X, Y, **known)
    assert_array_equal(found.order_, expected.order_)
    assert found.best_score_ == expected.best_score_


def test_it_pickles_clones_and_refits():
    selector = MRMR(3)
    signature = Signature(selector).fit(FRAME, Y)
    assert not hasattr(selector, "order_")
    again = pickle.loads(pickle.dumps(signature))
    assert_array_equal(again.decision_function(FRAME), signature.decision_function(FRAME))
    with pytest.raises(NotFittedError):
        clone(signature).predict(FRAME)
    with pytest.raises(NotFittedError):
        clone(signature).save("never written.json")
    assert not hasattr(signature.fit(FRAME, X[:, 0]), "classes_")


@pytest.mark.parametrize(
    ("signature", "X", "y", "message"),
    [
        (Signature(make_pipeline(StandardScaler(), MRMR(2))), X, Y, "step StandardScaler"),
        (Signature(make_pipeline(MRMR(2), LogisticRegression())), X, Y, "step LogisticRegression"),
        (Signature(SelectKBest(k=0)), X, Y, "chose no features"),
        (Signature(L1SVC(), class_weight="balanced"), X, Y, "give class_weight to it"),
        (Signature(MRMR(2), class_weight={0: 2}), X, Y, "class_weight must be one of"),
        (Signature(MRMR(2), class_weight="balanced"), X, X[:, 0], "class_weight is for classes"),
        (Signature(MRMR(2)), FRAME.set_axis(["a", "b"] * 12, axis=1), Y, "shares its name"),
        (
            Signature(MRMR(2)),
            FRAME.assign(site=pd.Categorical(np.array(["a", "b", "c"])[Y])),
            Y,
            r"\('site'\) holds categories",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_signature_cannot_hold_is_explained(signature, X, y, message):
    with pytest.raises(ValueError, match=message):
        signature.fit(X, y)


def test_scikit_learns_selectors_get_the_residuals_of_survival():
    X, y = problems.survival(0)
    filtered = make_pipeline(SelectKBest(f_regression, k=6), SelectKBest(f_regression, k=2))
    event, time = (y[name] for name in y.dtype.names)
    at_risk = (time >= time[:, None]).sum(axis=1)
    residuals = event - (time <= time[:, None]) @ (event / at_risk)
    expected = np.argsort(f_regression(X, residuals)[0])[-2:]
    assert set(Signature(filtered).fit(X, y).features_) == set(expected)
