"""Confounders and kept features."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from gpufs import CMIM, JMI, L1SVC, MRMR, QPFS, QPFSCV, StabilitySelection, error_curve, qpfs_path
from tests import naive, problems

SIGNED = {"measure": "signed_correlation"}
X, Y = problems.study(0)
AGE = X[:, 0] + np.random.default_rng(1).normal(size=60)
BATCH = np.array(list("abc"))[np.arange(60) // 20]
KNOWN = pd.DataFrame({"age": AGE, "batch": BATCH})
AS_NUMBERS = pd.get_dummies(KNOWN).to_numpy(float)
FRAME = pd.DataFrame(X).add_prefix("g")


def entering(rows=slice(None), confounders=AS_NUMBERS):
    Q, s = naive.signed_correlations(X[rows], Y[rows], confounders=confounders[rows])
    return naive.order_of_entry(Q, s)[0], s


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_confounders_equal_explicit_residuals(backend, container):
    order, s = entering()
    selector = QPFS(12, **SIGNED).fit(container(X), Y, confounders=KNOWN)
    assert selector.order_[:12].tolist() == order[:12]
    assert_allclose(selector.relevance_, s)

    Q, s = naive.signed_correlations(X, Y, confounders=AS_NUMBERS)
    picks = MRMR(6, **SIGNED).fit(container(X), Y, confounders=KNOWN).order_
    assert picks.tolist() == naive.mrmr_order(Q, s, range(40), 6, "difference")


@pytest.mark.parametrize(
    "batch",
    [
        BATCH,
        BATCH.tolist(),
        BATCH[:, None].astype(object),
        pd.Categorical(np.arange(60) // 20),
        pd.Series(BATCH, dtype="string"),
        pd.get_dummies(BATCH),
    ],
)
def test_a_batch_may_come_in_any_form(batch):
    _, s = entering(confounders=AS_NUMBERS[:, 1:])
    assert_allclose(QPFS(3, **SIGNED).fit(X, Y, confounders=batch).relevance_, s)


def test_adjusting_finds_the_true_genes_behind_a_batch():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    batch = np.where(rng.random(200) < 0.85, y, 1 - y)
    X = rng.normal(size=(200, 300))
    X[:, :5] += 1.2 * y[:, None]
    X[:, 5:100] += 4 * batch[:, None]
    assert QPFS(5, **SIGNED).fit(X, y).order_[0] >= 5
    assert set(QPFS(5, **SIGNED).fit(X, y, confounders=batch).order_[:5]) == set(range(5))


def test_each_fold_is_adjusted_on_its_own_rows(backend):
    path = qpfs_path(X, Y, cv=3, depth=8, confounders=KNOWN, **SIGNED)
    for order, (train, _) in zip(path.order[:, 0], path.splits, strict=True):
        assert order.tolist() == entering(train)[0][:8]


def test_confounders_reach_every_kind_of_cross_validation():
    model = LinearSVC(tol=1e-8, max_iter=100_000)
    pipeline = make_pipeline(QPFS(4, **SIGNED), StandardScaler(), model)
    with sklearn.config_context(enable_metadata_routing=True):
        options = {"return_estimator": True, "return_indices": True}
        routed = cross_validate(pipeline, X, Y, cv=3, params={"confounders": KNOWN}, **options)
    for fitted, train in zip(routed["estimator"], routed["indices"]["train"], strict=True):
        assert fitted[0].order_[:4].tolist() == entering(train)[0][:4]

    for selector in (pipeline[0], make_pipeline(StandardScaler(), pipeline[0])):
        curve = error_curve(selector, X, Y, n_features=[4], cv=3, confounders=KNOWN)
        assert_allclose(1 - curve.errors[:, 0], routed["test_score"])
    search = QPFSCV(3, thetas="auto", n_features=[4], **SIGNED).fit(X, Y, confounders=KNOWN)
    assert search.best_score_ == pytest.approx(routed["test_score"].mean())
    assert search.order_[:4].tolist() == entering()[0][:4]
    stable = StabilitySelection(pipeline[0], n_subsamples=3).fit(X, Y, confounders=KNOWN)
    chosen = [entering(train)[0][:4] for train, _ in stable.splits_]
    assert_allclose(stable.frequencies_, np.bincount(np.ravel(chosen), minlength=40) / 3)


@pytest.mark.parametrize(
    "selector", [QPFS(), QPFS(measure="correlation"), MRMR(2), JMI(2), L1SVC(), SelectKBest()]
)
def test_what_cannot_adjust_names_the_measure_that_can(selector):
    with pytest.raises(ValueError, match=r"cannot take confounders.*signed_correlation"):
        error_curve(selector, X, Y, cv=2, confounders=AGE)


@pytest.mark.parametrize(
    ("confounders", "message"),
    [
        (Y.astype(str), "target is determined by confounders"),
        (np.random.default_rng(0).normal(size=(60, 59)), "target is determined by confounders"),
        ([f"s{i}" for i in range(60)], "different category in every row"),
        ([*AGE[:7], ">89", *AGE[8:]], "mostly numbers, but has '>89' in row 7"),
        (np.c_[np.r_[AGE[:-1], np.nan], BATCH], "missing in row 59"),
        (np.c_[np.r_[np.nan, np.arange(59) % 2], BATCH], "missing in row 0"),
        (Y, "target is determined by confounders"),
        (np.c_[AGE, np.array([7.5, -1, 2])[Y]], "target is determined by confounders"),
        (Y + 3 * (np.arange(60) % 2), "target is determined by confounders"),
        (KNOWN.assign(age=np.r_[AGE[:-1], np.nan]), "'age' is missing in row 59"),
        (np.r_[np.inf, AGE[1:]], "infinite in row 0"),
        (AGE[1:], "a row for each of the 60 samples"),
        ("batch", "must hold the values themselves"),
    ],
)
def test_bad_confounders_are_refused_with_their_cause(confounders, message):
    with pytest.raises(ValueError, match=message):
        QPFS(3, **SIGNED).fit(X, Y, confounders=confounders)


def test_a_class_that_has_a_batch_to_itself_is_named():
    with pytest.warns(UserWarning, match="Class 2 is determined by confounders"):
        QPFS(3, **SIGNED).fit(X, Y, confounders=Y == 2)


def test_a_constant_confounder_changes_nothing():
    found = QPFS(9, **SIGNED).fit(X, Y, confounders=np.ones(60))
    assert_array_equal(found.order_, QPFS(9, **SIGNED).fit(X, Y).order_)


SELECTORS = [QPFS(5), QPFS(5, **SIGNED), QPFS(5, theta=0.5, **SIGNED), MRMR(5), JMI(5), CMIM(5)]


@pytest.mark.parametrize("selector", [*SELECTORS, QPFSCV(2, n_features=[5])], ids=repr)
def test_kept_features_lead_and_count_toward_k(selector):
    by_index = clone(selector).set_params(keep=[13, 3]).fit(X, Y)
    assert by_index.order_[:2].tolist() == [13, 3]
    assert by_index.get_support().sum() == 5
    assert sorted(by_index.order_) == list(range(40))
    by_name = clone(selector).set_params(keep=["g13", "g3", "g13"])
    assert_array_equal(by_name.fit(FRAME, Y).order_, by_index.order_)
    for outer in (by_name, make_pipeline(StandardScaler(), by_name)):
        stable = StabilitySelection(outer, n_subsamples=2, sample_fraction=0.9).fit(FRAME, Y)
        assert stable.order_[:2].tolist() == [13, 3]


@pytest.mark.parametrize("selector", SELECTORS[:2] + SELECTORS[3:], ids=repr)
def test_a_constant_a_copy_or_everything_may_be_kept(selector):
    X, y = problems.messy(0)
    order = clone(selector).set_params(keep=[11, 10]).fit(X, y).order_
    assert order[:2].tolist() == [11, 10]
    if selector is not SELECTORS[0]:  # which ranks the rest as it would without them
        assert 0 in order[-2:]
    everything = clone(selector).set_params(keep=[4, 2, 0, 1, 3]).fit(X[:, :5], y)
    assert everything.order_.tolist() == [4, 2, 0, 1, 3]


def test_signed_correlation_takes_kept_features_as_confounders(backend):
    others = np.delete(np.arange(40), [4, 9])
    kept = X[:, [4, 9]]
    low, high = (kept.mean(axis=0) + sign * 2 * kept.std(axis=0) for sign in (-1, 1))
    known = np.c_[kept, np.clip(kept, low, high), AGE]
    Q, s = naive.signed_correlations(X[:, others], Y, confounders=known)
    found = QPFS(10, keep=[4, 9], **SIGNED).fit(X, Y, confounders=AGE).order_
    assert found[2:10].tolist() == others[naive.order_of_entry(Q, s)[0][:8]].tolist()


def test_a_kept_categorical_column_adjusts_by_its_categories():
    frame = FRAME.assign(batch=pd.Categorical(BATCH))
    found = QPFS(6, keep="batch", **SIGNED).fit(frame, Y).order_
    assert found[:6].tolist() == [40, *entering(confounders=AS_NUMBERS[:, 1:])[0][:5]]


def test_under_other_measures_the_rest_rank_as_without_them():
    plain = QPFS().fit(X, Y)
    last = plain.order_[-1]
    kept = QPFS(keep=[last]).fit(X, Y)
    assert_array_equal(kept.order_, np.roll(plain.order_, 1))
    assert kept.n_features_ == plain.n_features_ + 1


def test_keeping_its_own_first_picks_changes_nothing_for_mrmr():
    plain = MRMR(9).fit(X, Y)
    assert_array_equal(MRMR(9, keep=plain.order_[:3]).fit(X, Y).order_, plain.order_)


def test_a_search_tries_no_fewer_than_the_kept():
    search = QPFSCV(2, thetas=[0.5], keep=[1, 2, 3]).fit(X, Y)
    assert search.cv_results_["param_n_features"].tolist() == [3, 5, 10, 20, 40]
    with pytest.raises(ValueError, match="must count the 3 features of keep"):
        QPFSCV(2, n_features=[2, 9], keep=[1, 2, 3]).fit(X, Y)


@pytest.mark.parametrize(
    ("data", "keep", "message"),
    [
        (FRAME, ["g1", "g40x"], "'g40x', which is no feature. Did you mean"),
        (X, "g1", "columns of X have no names"),
        (FRAME.rename(columns={"g2": "g1"}), ["g1"], "as several columns are"),
        (X, [40], "columns of X are 0 to 39"),
        (X, [True, False], "keep must be column indices or names"),
        (X, [1, 2, 3], "lists 3 features, which count toward the 2"),
    ],
)
@pytest.mark.parametrize("make", [QPFS, JMI])
def test_a_bad_keep_is_refused_with_its_cause(make, data, keep, message):
    with pytest.raises(ValueError, match=message):
        make(2, keep=keep).fit(data, Y)


DAYS = np.random.default_rng(2).permutation(400)[:60]
DATES = pd.Timestamp("2021-01-01") + pd.to_timedelta(DAYS, "D")


@pytest.mark.parametrize(
    "days",
    [
        DAYS.astype(str),
        (DAYS / 7).astype(str).astype(object),
        pd.Series(DAYS).astype("string"),
        [Decimal(int(day)) for day in DAYS],
        DATES,
        DATES.tz_localize("UTC"),
        DATES.to_numpy().astype("datetime64[D]"),
        DATES.date,
        DATES.to_period("D"),
        DATES.strftime("%Y-%m-%d"),
        pd.to_timedelta(DAYS, "h"),
        pd.to_timedelta(DAYS, "D").to_pytimedelta(),
    ],
)
def test_a_measurement_may_come_in_any_form(days):
    _, s = entering(confounders=DAYS)
    assert_allclose(QPFS(3, **SIGNED).fit(X, Y, confounders=days).relevance_, s)


@pytest.mark.parametrize(
    "batch",
    [BATCH, (np.arange(60) // 20).astype(str), np.repeat(["1", "2", "pilot"], 20)],
)
def test_an_age_and_a_batch_may_share_an_array_of_text(batch):
    found = QPFS(3, **SIGNED).fit(X, Y, confounders=np.column_stack([AGE, batch]))
    assert_allclose(found.relevance_, entering()[1])


def test_a_doubtful_reading_of_a_confounder_is_said():
    pairs = np.arange(60) // 2
    with pytest.warns(UserWarning, match="30 categories in 60 rows"):
        found = QPFS(3, **SIGNED).fit(X, Y, confounders=[f"p{k}" for k in pairs])
    assert_allclose(found.relevance_, entering(confounders=np.eye(30)[pairs])[1])
    with pytest.warns(UserWarning, match="15 different whole numbers, and is read as a measure"):
        found = QPFS(3, **SIGNED).fit(X, Y, confounders=(pairs // 2).astype(str))
    assert_allclose(found.relevance_, entering(confounders=pairs // 2)[1])


def skewed_study():
    """Column 0 is skewed and goes with y, and column 1 is nearly the same."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 30))
    y = X[:, 0] + 0.5 * X[:, 2] + 0.5 * rng.normal(size=300) > 0.5
    X[:, 0] = np.exp(X[:, 0])
    X[:, 1] = X[:, 0] + 0.02 * X[:, 1]
    return X, y


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_what_a_confounder_explains_gains_nothing_from_clipping(backend, container):
    X, y = skewed_study()
    Q, s = naive.signed_correlations(X[:, 2:], y, confounders=X[:, 0])
    found = QPFS(5, **SIGNED).fit(container(X), y, confounders=X[:, 0])
    assert_allclose(found.relevance_, np.r_[0, 0, s])
    assert (found.order_[:5] - 2).tolist() == naive.order_of_entry(Q, s)[0][:5]
    splits = [(np.r_[:200], np.r_[200:300]), (np.r_[70:300], np.r_[:70])]
    path = qpfs_path(container(X), y, cv=splits, confounders=X[:, 0], **SIGNED)
    assert (np.sort(path.order[:, 0, -2:]) == [0, 1]).all()


def test_a_near_copy_of_a_kept_feature_is_no_more_relevant_than_noise():
    X, y = skewed_study()
    X[:, 1] += 0.3 * np.random.default_rng(1).normal(size=300)
    found = QPFS(3, keep=[0], **SIGNED).fit(X, y)
    assert found.relevance_[1] < 2 / np.sqrt(300)


def test_a_feature_with_a_huge_effect_of_a_small_batch_keeps_its_signal():
    batch = np.arange(60) < 3
    shifted = X + 40 * batch[:, None]
    _, s = naive.signed_correlations(shifted, Y, confounders=batch)
    assert_allclose(QPFS(3, **SIGNED).fit(shifted, Y, confounders=batch).relevance_, s)


SURVIVAL_X, SURVIVAL = problems.survival(0)


@pytest.mark.parametrize(
    "variable",
    [
        SURVIVAL["event"],
        1.0 - SURVIVAL["event"],
        SURVIVAL["time"],
        -np.log1p(SURVIVAL["time"]),
        SURVIVAL["time"] // 7,
        SURVIVAL["time"] + np.random.default_rng(0).random(80),
    ],
)
def test_the_event_or_the_time_is_no_confounder(variable):
    with pytest.raises(ValueError, match="target is determined by confounders"):
        QPFS(3, **SIGNED).fit(SURVIVAL_X, SURVIVAL, confounders=variable)
    with pytest.raises(ValueError, match="target is determined by keep"):
        QPFS(3, keep=[0], **SIGNED).fit(np.c_[variable, SURVIVAL_X], SURVIVAL)


def test_causes_of_death_determine_the_event():
    status = np.where(SURVIVAL["event"], np.resize(["a", "b"], 80), np.resize(["c", "d"], 80))
    with pytest.raises(ValueError, match="target is determined by confounders"):
        QPFS(3, **SIGNED).fit(SURVIVAL_X, SURVIVAL, confounders=status)


def test_a_monotone_function_determines_a_measurement():
    with pytest.raises(ValueError, match="target is determined by confounders"):
        QPFS(3, **SIGNED).fit(X, AGE, confounders=np.exp(AGE))


def test_a_variable_that_only_goes_with_the_time_is_a_confounder():
    time = SURVIVAL["time"]
    known = np.c_[time + 3 * SURVIVAL_X[:, 9], np.arange(80) == time.argmax()]
    residuals = naive.martingale_residuals(SURVIVAL)
    _, s = naive.signed_correlations(SURVIVAL_X[:, :9], residuals, True, known)
    found = QPFS(3, **SIGNED).fit(SURVIVAL_X[:, :9], SURVIVAL, confounders=known)
    assert_allclose(found.relevance_, s)


def test_signed_mrmr_adjusts_for_a_kept_categorical_column():
    Q, s = naive.signed_correlations(X, Y, confounders=AS_NUMBERS[:, 1:])
    picks = []
    for n_picked in range(1, 6):  # the kept column is a pick with no redundancy
        scores = s - Q[picks].sum(axis=0) / n_picked
        scores[picks] = -np.inf
        picks.append(scores.argmax())
    frame = FRAME.assign(batch=pd.Categorical(BATCH))
    assert MRMR(6, keep="batch", **SIGNED).fit(frame, Y).order_[:6].tolist() == [40, *picks]


def test_an_int_in_keep_is_a_position_whatever_the_names():
    frame = pd.DataFrame(X, columns=range(39, -1, -1))
    assert MRMR(3, keep=[1]).fit(frame, Y).order_[0] == 1


@pytest.mark.parametrize(
    "selector",
    [
        QPFS(keep=[1, 2, 3]),
        JMI(5, keep=[1, 2, 3]),
        make_pipeline(StandardScaler(), MRMR(5, keep=[1, 2, 3])),
        StabilitySelection(MRMR(5, keep=[1, 2, 3]), n_subsamples=2),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_curve_has_no_size_below_the_kept(selector):
    assert error_curve(selector, X[:, :6], Y, cv=2).n_features.tolist() == [3, 4, 5, 6]
    for sizes in ([2], [9, 2]):
        with pytest.raises(ValueError, match="goes down to 2, but must count the 3 features"):
            error_curve(selector, X, Y, cv=2, n_features=sizes)
