"""Any selector or pipeline under evaluation. The oracle is always a fresh fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import feature_selection as fs
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, Normalizer, StandardScaler
from sklearn.svm import LinearSVC

from gpufs import L1SVC, QPFS, QPFSCV, StabilitySelection, error_curve
from tests import problems

X, Y = problems.study(0, 48, 8)
X[:, 7] = 1e-3 * X[:, 7]
SIZES = [4, 1, 2]

# Each makes a selector of k features.
SELECTORS = {
    "univariate": lambda k: fs.SelectKBest(k=k),
    "from a model": lambda k: fs.SelectFromModel(
        LogisticRegression(), max_features=k, threshold=-np.inf
    ),
    "elimination": lambda k: fs.RFE(LogisticRegression(), n_features_to_select=k, step=3),
    "sequential": lambda k: fs.SequentialFeatureSelector(
        GaussianNB(), n_features_to_select=k, cv=2
    ),
    "own importances": lambda k: fs.SelectFromModel(
        make_pipeline(StandardScaler(), GaussianNB()),
        importance_getter=lambda model: model[-1].var_[0],
        max_features=k,
        threshold=-np.inf,
    ),
    "two selectors": lambda k: make_pipeline(fs.VarianceThreshold(0.01), QPFS(k)),
    "transformed": lambda k: make_pipeline(FunctionTransformer(np.tanh), fs.SelectKBest(k=k)),
    "a later step": lambda k: make_pipeline(fs.SelectKBest(k=k), FunctionTransformer(np.tanh)),
    "nested": lambda k: make_pipeline(make_pipeline(Normalizer(), "passthrough", QPFS(k))),
}


def errors_of_fresh_fits(make, X, y, model, cv=3):
    scores = [cross_val_score(make_pipeline(make(k), model), X, y, cv=cv) for k in SIZES]
    return 1 - np.transpose(scores)


@pytest.mark.parametrize("name", SELECTORS)
def test_a_curve_equals_cross_val_score_at_each_size(name):
    make, model = SELECTORS[name], KNeighborsClassifier(3)
    curve = error_curve(make(3), X, Y, n_features=SIZES, cv=3, estimator=model)
    assert_allclose(curve.errors, errors_of_fresh_fits(make, X, Y, model))


@pytest.mark.parametrize("name", ["univariate", "transformed", "a later step"])
def test_the_default_model_sees_what_the_pipeline_passes_on(backend, name):
    model = make_pipeline(StandardScaler(), LinearSVC(dual=True, tol=1e-8, max_iter=1_000_000))
    curve = error_curve(SELECTORS[name](3), X, Y, n_features=SIZES, cv=3)
    assert_allclose(curve.errors, errors_of_fresh_fits(SELECTORS[name], X, Y, model))


@pytest.mark.parametrize("name", SELECTORS)
def test_a_curve_may_reach_every_feature(name):
    curve = error_curve(SELECTORS[name](3), X[:, :3], Y, cv=2)
    assert curve.n_features.tolist() == [1, 2, 3]


def test_a_pipeline_brings_its_own_classifier():
    pipeline = make_pipeline(fs.SelectKBest(), GaussianNB())
    expected = errors_of_fresh_fits(SELECTORS["univariate"], X, Y, GaussianNB())
    assert_allclose(error_curve(pipeline, X, Y, n_features=SIZES, cv=3).errors, expected)
    with pytest.raises(ValueError, match="ends in GaussianNB, so estimator must be None"):
        error_curve(pipeline, X, Y, estimator=LinearSVC())


@pytest.mark.parametrize("kind", ["missing", "sparse", "by name"])
def test_earlier_steps_take_the_data_as_the_user_has_it(kind):
    values = X.copy()
    if kind == "missing":
        values[::5, :3], first = np.nan, SimpleImputer()
    elif kind == "sparse":
        values, first = sparse.csr_array(values * (values > 0)), MaxAbsScaler()
    else:
        values = pd.DataFrame(values, columns=list("abcdefgh"))
        first = make_column_transformer((StandardScaler(), ["e", "a"]), remainder="passthrough")

    def make(k):
        return make_pipeline(first, L1SVC(n_features_to_select=k))

    model = LogisticRegression(tol=1e-10)
    curve = error_curve(make(1), values, Y, n_features=SIZES, cv=3, estimator=model)
    assert_allclose(curve.errors, errors_of_fresh_fits(make, values, Y, model))


@pytest.mark.parametrize(
    "selector",
    [
        fs.SelectKBest(k=3),
        fs.SelectFpr(),
        fs.VarianceThreshold(1.3),
        fs.SelectFromModel(LogisticRegression()),
        fs.RFE(LogisticRegression(), n_features_to_select=3),
        fs.RFECV(LogisticRegression(), cv=2),
        make_pipeline(fs.VarianceThreshold(0.01), StandardScaler(), fs.SelectKBest(k=2)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_stability_counts_fresh_fits(selector):
    found = StabilitySelection(selector, n_subsamples=4).fit(X, Y)
    kept = [
        clone(selector).fit(X[rows], Y[rows]).get_feature_names_out() for rows, _ in found.splits_
    ]
    counts = [sum(f"x{j}" in names for names in kept) for j in range(8)]
    assert_array_equal(found.frequencies_, np.divide(counts, 4))


def test_another_librarys_selector_reads_whole_measurements_in_its_own_way():
    ages = np.argsort(np.argsort(X[:, 3]))
    found = StabilitySelection(fs.SelectKBest(fs.f_regression, k=1), n_subsamples=4).fit(X, ages)
    assert found.frequencies_[3] == 1


def test_groups_reach_a_selector_that_splits_by_them():
    selector = fs.RFECV(LogisticRegression(), cv=GroupKFold(2))
    found = StabilitySelection(selector, n_subsamples=2).fit(X, Y, groups=np.arange(48) // 4)
    assert found.frequencies_.max() > 0


class FirstThree(fs.SelectorMixin, BaseEstimator):
    def fit(self, X, y):
        self.n_features_in_ = X.shape[1]
        return self

    def _get_support_mask(self):
        return np.arange(self.n_features_in_) < 3


def test_a_selector_without_an_order_is_judged_at_its_own_size_and_warns_at_others():
    curve = error_curve(FirstThree(), X, Y, n_features=[3], cv=3, estimator=GaussianNB())
    assert_allclose(curve.errors[:, 0], 1 - cross_val_score(GaussianNB(), X[:, :3], Y, cv=3))
    with pytest.warns(UserWarning, match="FirstThree neither orders its features"):
        error_curve(FirstThree(), X, Y, n_features=[2], cv=3)


def test_a_step_that_reorders_a_frame_is_followed_by_name():
    frame = pd.DataFrame(X, columns=list("hgfedcba"))
    pipeline = make_pipeline(
        FunctionTransformer(lambda d: d.sort_index(axis=1)), fs.SelectKBest(k=2)
    )
    found, expected = (
        StabilitySelection(each, n_subsamples=4).fit(frame, Y) for each in (pipeline, pipeline[-1])
    )
    assert_array_equal(found.frequencies_, expected.frequencies_)


def test_a_step_that_hides_its_columns_is_explained():
    hiding = make_column_transformer((FunctionTransformer(np.tanh), [3]), remainder="passthrough")
    with pytest.raises(ValueError, match="feature_names_out='one-to-one'"):
        error_curve(make_pipeline(hiding, QPFS()), X, Y, cv=2)


def test_an_l1svc_after_a_selector_is_the_classifier():
    model = L1SVC(0.1, class_weight="balanced")
    curve = error_curve(make_pipeline(QPFS(), model), X, Y, n_features=SIZES, cv=3)
    assert_allclose(curve.errors, errors_of_fresh_fits(QPFS, X, Y, model))


def test_sizes_stop_at_what_the_earlier_steps_keep():
    pipeline = make_pipeline(fs.SelectKBest(k=2), QPFS())
    with pytest.warns(UserWarning, match="fewer features than the greatest size, 6"):
        curve = error_curve(
            pipeline, X, Y, n_features=[6], cv=3, estimator=QuadraticDiscriminantAnalysis()
        )
    expected = cross_val_score(
        make_pipeline(pipeline[0], QuadraticDiscriminantAnalysis()), X, Y, cv=3
    )
    assert_allclose(curve.errors[:, 0], 1 - expected)


def test_folds_in_which_no_feature_enters_are_reported():
    noise, rare = np.random.default_rng(0).normal(size=(200, 4)), np.arange(200) < 20
    with pytest.warns(UserWarning, match="C_min is infinite in some folds"):
        StabilitySelection(L1SVC(n_features_to_select=2), n_subsamples=3).fit(noise, rare)


def test_new_features_are_not_passed_off_as_columns_of_x():
    with pytest.raises(ValueError, match="PCA makes new features"):
        StabilitySelection(make_pipeline(PCA(), fs.SelectKBest(k=2))).fit(X, Y)


def test_a_selector_that_is_told_y_is_continuous_reads_it_so():
    grades = np.digitize(X[:, 0] + X[:, 2], [-2, -1, 0, 1, 2])

    def make(k):
        return QPFS(k, target="continuous", measure="correlation")

    model = KNeighborsClassifier(1)
    curve = error_curve(make(1), X, grades, n_features=SIZES, cv=2, estimator=model)
    assert_allclose(curve.errors, errors_of_fresh_fits(make, X, grades, model, cv=2))
    as_classes = make(1).set_params(target="classes")
    other = error_curve(as_classes, X, grades, n_features=SIZES, cv=2, estimator=model)
    assert not np.allclose(other.errors, curve.errors)


def test_a_wrapped_selector_still_says_that_fractions_are_classes():
    wrapped = StabilitySelection(QPFS(2, target="classes"), n_subsamples=3)
    found, expected = (error_curve(wrapped, X, y, n_features=[2], cv=2) for y in (Y + 0.5, Y))
    assert_array_equal(found.errors, expected.errors)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_warning_inside_a_fold_reaches_the_caller(n_jobs):
    with pytest.warns(ConvergenceWarning) as caught:
        error_curve(QPFSCV(2, max_iter=1), X, Y, cv=2, n_jobs=n_jobs)
    assert n_jobs is None or caught[0].filename == __file__
