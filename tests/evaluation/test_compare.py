import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from gpufs import JMI, L1SVC, MRMR, QPFS, Comparison, CountTransformer, StabilitySelection, compare
from gpufs.estimators.univariate import Univariate
from gpufs.inference.intervals import margin_of_noise
from tests import problems
from tests.models import cox, svm

X, Y = problems.study(0, 45, 30)
MEASURED = X[:, 0] - X[:, 5] + np.random.default_rng(0).normal(size=len(X))
SIGNED = QPFS(measure="signed_correlation")


def test_each_method_and_the_f_test_are_scored_on_the_same_folds():
    selectors = {"qpfs": QPFS(), "l1": L1SVC()}
    result = compare(selectors, X, Y, n_features=[2, 6], cv=3, n_repeats=2)
    of_size = {
        "qpfs": QPFS,
        "l1": lambda k: L1SVC(n_features_to_select=k),
        "univariate": lambda k: SelectKBest(k=k),
    }
    assert list(result.scores) == list(of_size)
    assert len(result.splits) == 6
    for name, make in of_size.items():
        for scores, k in zip(result.scores[name].T, [2, 6], strict=True):
            model = make_pipeline(make(k), svm())
            assert_allclose(scores, cross_val_score(model, X, Y, cv=result.splits))


def test_the_folds_do_not_depend_on_a_splitter_giving_the_same_twice():
    cv = ShuffleSplit(4, test_size=15, random_state=np.random.RandomState(0))
    result = compare({"a": MRMR(1), "b": MRMR(1)}, X, Y, cv=cv)
    assert_array_equal(result.scores["a"], result.scores["b"])
    assert result.n_features.tolist() == [5, 10, 20, 30]


def test_survival_is_compared_by_concordance():
    X, y = problems.survival(0, 60, 12)
    result = compare({"mrmr": MRMR(1)}, X, y, n_features=[3], cv=3)
    assert result.scoring == "concordance"
    for name, selector in [("mrmr", MRMR(3)), ("univariate", Univariate(3))]:
        expected = cross_val_score(make_pipeline(selector, cox()), X, y, cv=result.splits)
        assert_allclose(result.scores[name][:, 0], expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("y", "test"),
    [
        (Y, f_classif),
        (Y == 0, f_classif),
        (Y.clip(0, np.arange(45) % 3), f_classif),
        (MEASURED, f_regression),
    ],
    ids=["three classes", "two classes", "uneven classes", "a measurement"],
)
def test_the_baseline_orders_as_the_f_test(backend, form, y, test):
    skewed = np.exp(X) * (X > -0.5)
    found = Univariate(3).fit(form(skewed), y).order_
    assert_array_equal(found, np.argsort(-test(skewed, y)[0]))


def test_a_users_own_univariate_method_replaces_the_baseline():
    result = compare({"univariate": MRMR(1), "mrmr": MRMR(1)}, X, Y, n_features=[4], cv=3)
    assert list(result.scores) == ["univariate", "mrmr"]
    assert_array_equal(result.scores["univariate"], result.scores["mrmr"])


def test_the_baseline_has_the_steps_that_all_pipelines_have():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(X) * rng.uniform(5, 100, (len(X), 1)))

    def around(selector):
        return make_pipeline(CountTransformer(), selector, KNeighborsClassifier())

    result = compare({"a": around(QPFS()), "b": around(JMI(1))}, counts, Y, n_features=[4], cv=3)
    expected = cross_val_score(around(SelectKBest(k=4)), counts, Y, cv=3)
    assert_allclose(result.scores["univariate"][:, 0], expected)


def test_categories_get_a_baseline_that_takes_them():
    frame = pd.DataFrame(X[:, 1:4]).add_prefix("gene")
    frame["site"] = pd.Categorical(np.array(["b", "a", "c"])[Y])
    options = {"n_features": [1], "estimator": KNeighborsClassifier()}
    assert (compare({"jmi": JMI(1)}, frame, Y, **options).scores["univariate"] == 1).all()


def test_stability_is_the_overlap_of_the_folds_selections_beyond_chance():
    result = compare({"mrmr": MRMR(1)}, X, Y, n_features=[2, 8], cv=4)
    for stability, k in zip(result.stability["mrmr"], [2, 8], strict=True):
        chosen = np.array([MRMR(k).fit(X[t], Y[t]).get_support() for t, _ in result.splits], int)
        overlap = (chosen @ chosen.T)[~np.eye(4, dtype=bool)].mean()
        assert stability == pytest.approx((overlap - k**2 / 30) / (k - k**2 / 30))


def comparison_of(scores):
    """Ten folds with 90 training rows and 10 test rows each."""
    splits = ((np.arange(90), np.arange(90, 100)),) * 10
    columns = {name: np.array(each)[:, None] for name, each in scores.items()}
    return Comparison(np.array([5]), columns, dict.fromkeys(scores, np.ones(1)), splits, "accuracy")


@pytest.mark.parametrize("gap", [0.0, 0.02, 0.04, 0.05, 0.1])
def test_within_noise_is_nadeau_and_bengios_corrected_t_test(gap):
    rng = np.random.default_rng(0)
    best = rng.normal(0.8, 0.05, 10)
    differences = gap + 0.04 * stats.zscore(rng.normal(size=10), ddof=1)
    table = comparison_of({"other": best - differences, "best": best}).to_frame()
    t = gap / (0.04 * np.sqrt(1 / 10 + 10 / 90))
    assert table.within_noise.tolist() == [2 * stats.t.sf(t, 9) > 0.05, True]
    assert_allclose(table.behind_best, [gap, 0], atol=1e-12)
    assert_allclose(table.mean_score, [best.mean() - gap, best.mean()])
    assert table.standard_error[1] == pytest.approx(best.std(ddof=1) * np.sqrt(1 / 10 + 10 / 90))


def test_folds_without_a_score_are_left_out_and_one_fold_shows_nothing():
    splits = [(np.arange(8), np.arange(2))] * 4
    expected = stats.t.ppf(0.975, 2) * np.sqrt(1 / 3 + 2 / 8)
    assert margin_of_noise(np.array([1, np.nan, 2, 3]), splits) == pytest.approx(expected)
    assert margin_of_noise(np.array([0.3]), splits[:1]) == np.inf


def test_a_pickle_gives_the_same_table():
    result = compare({"mrmr": MRMR(1)}, X, Y, n_features=[2, 4], cv=3)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).to_frame(), result.to_frame())


def test_every_default_size_holds_the_kept_features():
    frame = pd.DataFrame(X).add_prefix("gene")
    kept = [f"gene{k}" for k in (1, 2, 3, 5, 6, 7, 9)]
    selectors = {"qpfs": QPFS(keep=kept), "mrmr": MRMR(1, keep=kept)}
    result = compare(selectors, frame, Y, cv=3)
    assert result.n_features.tolist() == [7, 10, 20, 30]
    expected = cross_val_score(svm(), frame[kept], Y, cv=3)
    for name in ("qpfs", "mrmr", "univariate"):
        assert_allclose(result.scores[name][:, 0], expected)
    with pytest.raises(ValueError, match="goes down to 5, but must count the 7 features of keep"):
        compare(selectors, frame, Y, n_features=[5, 10])


def test_the_baseline_keeps_nothing_unless_every_method_does():
    result = compare({"kept": MRMR(1, keep=[1]), "free": MRMR(1)}, X, Y, n_features=[1], cv=3)
    expected = cross_val_score(make_pipeline(SelectKBest(k=1), svm()), X, Y, cv=3)
    assert_allclose(result.scores["univariate"][:, 0], expected)


def test_the_baseline_is_adjusted_for_confounders_too():
    age = X[:, :1] + 0.1 * np.random.default_rng(0).normal(size=(len(X), 1))
    result = compare({"signed": SIGNED}, X, Y == 0, n_features=[3], cv=3, confounders=age)
    for score, (train, test) in zip(result.scores["univariate"][:, 0], result.splits, strict=True):
        design = np.column_stack([np.ones(len(train)), age[train]])
        both = np.column_stack([X[train], Y[train] == 0])
        residuals = both - design @ np.linalg.lstsq(design, both)[0]
        Z = X[:, np.argsort(-np.abs(np.corrcoef(residuals.T)[-1, :-1]))[:3]]
        assert score == pytest.approx(
            svm().fit(Z[train], Y[train] == 0).score(Z[test], Y[test] == 0)
        )


@pytest.mark.parametrize(
    "selector", [QPFS(), JMI(1), L1SVC(), SelectKBest(), StabilitySelection(MRMR(2))], ids=repr
)
def test_a_method_that_cannot_take_confounders_is_named(selector):
    with pytest.raises(ValueError, match="The method 'other' cannot take confounders"):
        compare({"signed": SIGNED, "other": selector}, X, Y, confounders=X[:, :1])


@pytest.mark.parametrize("selectors", [{}, [QPFS()], QPFS()], ids=repr)
def test_selectors_must_be_named(selectors):
    with pytest.raises(ValueError, match="selectors must be a dict"):
        compare(selectors, X, Y)


def test_methods_must_read_y_alike():
    with pytest.raises(ValueError, match=r"'l1' reads y as classes.*first selector as continuous"):
        compare({"qpfs": QPFS(), "l1": L1SVC()}, X, Y, scoring="r2")


def test_a_size_replaces_a_bound_on_false_picks():
    bounded = StabilitySelection(MRMR(2), n_subsamples=4, max_false=1)
    sized = StabilitySelection(MRMR(2), n_subsamples=4)
    scores = compare({"bounded": bounded, "sized": sized}, X, Y, n_features=[2], cv=2).scores
    assert scores["bounded"].tolist() == scores["sized"].tolist()


def test_the_baseline_keeps_what_a_wrapped_selector_keeps():
    stable = StabilitySelection(MRMR(2, keep=[9]), n_subsamples=2)
    scores = compare({"stable": stable}, X, Y, n_features=[1], cv=2).scores
    assert scores["univariate"].tolist() == scores["stable"].tolist()
