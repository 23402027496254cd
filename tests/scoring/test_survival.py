"""Survival targets: selection by martingale residuals, the ridge Cox model, and concordance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import feature_selection as fs
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpufs
from gpufs import QPFS, backends, error_curve
from gpufs.resampling.folds import Resampling
from gpufs.scoring.cox import CoxModels
from gpufs.scoring.designs import Designs
from gpufs.scoring.metrics import concordance
from tests import naive, problems

X, Y = problems.survival(0)
SIGNED = QPFS(3, measure="signed_correlation")
SELECTORS = [
    QPFS(3, theta=0.9),
    QPFS(3, measure="correlation", theta=0.9),
    SIGNED,
    gpufs.MRMR(3),
    gpufs.JMI(3),
    gpufs.CMIM(3),
]


def cox():
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    return make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis(alpha=1, tol=1e-14))


def resample(X, y, cv):
    return Resampling.split(cv, *SIGNED._check_data(X, y))


@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
def test_each_fold_selects_for_its_own_martingale_residuals(backend, selector):
    data = resample(X, Y, 3)
    (ranked,) = selector.rank_folds(data, range(3))
    for order, (train, _) in zip(ranked.order, data.splits, strict=True):
        residuals = naive.martingale_residuals(Y[train])
        assert_array_equal(order, clone(selector).fit(X[train], residuals).order_)


@pytest.mark.parametrize("seed", range(3))
def test_the_cox_model_equals_that_of_scikit_survival(backend, seed):
    X, y = problems.survival(seed, 41, 45)  # the last size has more features than rows
    data, module = resample(X, y, 2), backends.current()
    orders = np.array([np.arange(45), np.arange(45)[::-1]])
    models = CoxModels(Designs(module, data, range(2), orders))
    for size in models.fit_each(np.array([1, 6, 45])):
        risks = module.to_host(models.decisions())[:, :, 0]
        for found, order, (train, test) in zip(risks, orders, data.splits, strict=True):
            expected = cox().fit(X[train][:, order[:size]], y[train])
            assert_allclose(
                found[: len(test)], expected.predict(X[test][:, order[:size]]), atol=1e-6
            )
    assert module.to_host(models.solved).all()


@pytest.mark.parametrize("seed", range(10))
def test_concordance_equals_that_of_scikit_survival_through_ties(seed):
    from sksurv.metrics import concordance_index_censored

    X, y = problems.survival(seed, 30)
    y["time"] //= 10
    risks, target = X[:, 0].round(), resample(X, y, None).target
    counted = np.arange(30)[None] < 25
    found = concordance(np, risks[None, :, None], target.sequence[None], counted)
    expected = concordance_index_censored(y["event"][:25], y["time"][:25], risks[:25])[0]
    assert found.item() == pytest.approx(expected)


def test_curves_and_searches_equal_a_pipeline_with_scikit_survival(backend):
    curve = error_curve(SIGNED, X, Y, n_features=[3], cv=4)
    pipeline = make_pipeline(SIGNED, cox())
    scores = [clone(pipeline).fit(X[a], Y[a]).score(X[b], Y[b]) for a, b in curve.splits]
    assert_allclose(1 - curve.errors[:, 0], scores)
    assert np.ptp([Y["event"][test].sum() for _, test in curve.splits]) <= 1
    assert_allclose(error_curve(pipeline, X, Y, n_features=[3], cv=4).errors, curve.errors)
    search = gpufs.QPFSCV(4, thetas="auto", n_features=[3], measure="signed_correlation")
    assert search.fit(X, Y).best_score_ == pytest.approx(np.mean(scores))


def test_a_callable_scorer_is_shown_the_risks():
    def scorer(model, X, y):
        return np.corrcoef(model.predict(X), y["time"])[0, 1]

    curve = error_curve(SIGNED, X, Y, n_features=[3], cv=2, scoring=scorer)
    expected = error_curve(SIGNED, X, Y, n_features=[3], cv=2, scoring=scorer, estimator=cox())
    assert_allclose(curve.errors, expected.errors, atol=1e-7)


def test_stability_selection_finds_the_features_that_raise_the_hazard():
    X, y = problems.survival(1, 200)
    stable = gpufs.StabilitySelection(SIGNED, n_subsamples=20).fit(X, y)
    assert stable.get_support(indices=True).tolist() == [0, 1, 2]
    assert {y["event"][train].sum() for train, _ in stable.splits_} == {round(y["event"].sum() / 2)}


def test_shuffled_times_give_chance():
    options = {"n_features": [5], "cv": 4, "shuffle_labels": True}
    errors = [error_curve(SIGNED, X, Y, random_state=seed, **options).mean for seed in range(15)]
    assert np.mean(errors) == pytest.approx(0.5, abs=0.04)
    assert error_curve(SIGNED, X, Y, n_features=[3]).mean < 0.25


def test_real_survival_is_better_than_chance(data_folder):
    with np.load(data_folder / "vdv_survival.npz") as stored:
        X, y = stored["X"], np.rec.fromarrays([stored["event"] == 1, stored["time"]])
    assert error_curve(SIGNED, X, y, n_features=[10]).mean < 0.45


@pytest.mark.parametrize("n_censored", [0, 1])
def test_censoring_may_be_rare(n_censored):
    y = Y.copy()
    y["event"] = np.arange(80) >= n_censored
    assert error_curve(SIGNED, X, y, n_features=[3]).mean < 0.35


def changed(field, rows, value):
    y = Y.copy()
    y[field][rows] = value
    return y


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (changed("time", 4, -1), "time in row 4 is negative"),
        (changed("time", 5, np.nan), "time in row 5 is missing"),
        (changed("event", slice(None), False), "y has no events"),
        (np.rec.fromarrays([np.ones(80, bool), np.ones(80)]), "No sample outlasts an event"),
        (np.rec.fromarrays([Y["time"], Y["event"]]), "as booleans, and then the time"),
        (np.column_stack([Y["event"], Y["time"]]), "For survival, pass a structured array"),
        (Y[1:], "inconsistent lengths"),
    ],
)
def test_a_bad_target_is_refused_with_its_cause(y, message):
    with pytest.raises(ValueError, match=message):
        SIGNED.fit(X, y)


@pytest.mark.parametrize(
    "run",
    [
        gpufs.L1SVC().fit,
        gpufs.L1SVCCV().fit,
        gpufs.l1svm_path,
        gpufs.StabilitySelection(gpufs.L1SVC()).fit,
        lambda X, y: error_curve(gpufs.L1SVC(), X, y),
    ],
)
def test_the_l1_discriminant_refuses_survival(run):
    with pytest.raises(ValueError, match=r"survival target.*L1 discriminant needs classes"):
        run(X, Y)


def test_a_scorer_must_suit_the_target():
    with pytest.raises(ValueError, match="Survival is scored by concordance"):
        gpufs.QPFSCV(scoring="accuracy").fit(X, Y)
    with pytest.raises(ValueError, match="Only survival is scored by concordance"):
        gpufs.QPFSCV(scoring="concordance").fit(X, Y["event"])


def test_folds_without_a_comparable_pair_are_left_out_aloud():
    censored, rows = np.flatnonzero(~Y["event"]), np.arange(80)
    splits = [(rows[20:], rows[:20]), (np.delete(rows, censored[:5]), censored[:5])]
    with pytest.warns(UserWarning, match="1 of 2 folds are left out"):
        assert len(error_curve(SIGNED, X, Y, n_features=[2], cv=splits).errors) == 1
    with pytest.raises(ValueError, match="No fold of cv can be scored"):
        error_curve(SIGNED, X, Y, cv=LeaveOneOut())


@pytest.mark.parametrize(
    "selector",
    [
        fs.SelectKBest(fs.f_regression, k=4),
        fs.RFE(Ridge(), n_features_to_select=4, step=9),
        make_pipeline(fs.SelectKBest(fs.f_regression, k=9), StandardScaler(), SIGNED),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_selector_for_measurements_is_given_each_folds_martingale_residuals(selector):
    found = gpufs.StabilitySelection(selector, n_subsamples=3).fit(X, Y)
    kept = [
        clone(selector).fit(X[rows], naive.martingale_residuals(Y[rows])).get_feature_names_out()
        for rows, _ in found.splits_
    ]
    counts = [sum(f"x{j}" in names for names in kept) for j in range(30)]
    assert_array_equal(found.frequencies_, np.divide(counts, 3))


def test_a_selector_from_scikit_survival_is_given_the_times():
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    selector = fs.SelectFromModel(CoxPHSurvivalAnalysis(alpha=1))
    found = gpufs.StabilitySelection(selector, n_subsamples=2).fit(X, Y)
    kept = [clone(selector).fit(X[rows], Y[rows]).get_support() for rows, _ in found.splits_]
    assert_array_equal(found.frequencies_, np.mean(kept, axis=0))


def test_a_regressor_learns_martingale_residuals_as_risks():
    from sksurv.metrics import concordance_index_censored

    curve = error_curve(SIGNED, X, Y, n_features=[30], cv=3, estimator=Ridge())
    for error, (train, test) in zip(curve.errors[:, 0], curve.splits, strict=True):
        risks = Ridge().fit(X[train], naive.martingale_residuals(Y[train])).predict(X[test])
        expected = concordance_index_censored(Y["event"][test], Y["time"][test], risks)[0]
        assert 1 - error == pytest.approx(expected)


@pytest.mark.parametrize("run", [error_curve, gpufs.evaluate])
@pytest.mark.parametrize(
    ("selector", "estimator"),
    [
        (fs.SelectKBest(), None),
        (fs.RFE(LogisticRegression()), None),
        (make_pipeline(fs.SelectKBest(fs.mutual_info_classif), SIGNED), None),
        (make_pipeline(SIGNED, LogisticRegression()), None),
        (SIGNED, LogisticRegression()),
    ],
)
def test_what_needs_classes_refuses_survival(run, selector, estimator):
    with pytest.raises(ValueError, match=r"y is a survival target, but .* needs classes"):
        run(selector, X, Y, cv=2, estimator=estimator)


def with_few_events(n_events):
    events = np.zeros(80, bool)
    events[np.flatnonzero(Y["event"])[:n_events]] = True
    return np.rec.fromarrays([events, Y["time"]], names="event,time")


@pytest.mark.parametrize("groups", [None, np.arange(80) // 2])
@pytest.mark.parametrize("n_events", [2, 3, 5, 12])
def test_the_default_splits_can_be_scored_with_few_events(n_events, groups):
    y = with_few_events(n_events)
    curve = error_curve(SIGNED, X, y, n_features=[2], groups=groups)
    assert curve.errors.shape == (100, 1)
    assert np.isfinite(curve.errors).all()
    assert all(0 < y["event"][test].sum() < n_events for _, test in curve.splits)


def test_one_event_cannot_be_split():
    with pytest.raises(ValueError, match=r"1 event\(s\), too few to split"):
        error_curve(SIGNED, X, with_few_events(1))


@pytest.mark.parametrize("n_rows", [1, 2, 3, 16, 17, 90])
def test_a_batch_of_concordances_equals_a_count_of_the_pairs(backend, n_rows):
    rng = np.random.default_rng(n_rows)
    risks, sequence = rng.integers(0, 6, (2, 20, n_rows))
    sequence = sequence * rng.integers(1, 40, n_rows)
    counted = rng.random((20, n_rows)) < 0.8
    is_pair = (counted & (sequence % 2 == 0))[:, :, None] & counted[:, None]
    is_pair &= sequence[:, :, None] < sequence[:, None]
    credits = (1 + np.sign(risks[:, :, None] - risks[:, None])) / 2
    expected = [
        own[pairs].mean() if pairs.any() else np.nan
        for own, pairs in zip(credits, is_pair, strict=True)
    ]
    backend = gpufs.backends.current()
    arrays = map(backend.to_device, (1.0 * risks[:, :, None], sequence, counted))
    np.testing.assert_allclose(backend.to_host(concordance(backend.xp, *arrays)), expected)
