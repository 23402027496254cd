"""SignatureCV beside its plain twin, and as a scikit-learn estimator. All data is synthetic."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.feature_selection import RFE, SelectKBest, VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss, r2_score
from sklearn.model_selection import (
    KFold,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler

import gpufs
from gpufs import L1SVC, MRMR, QPFS, CountTransformer, Signature, SignatureCV
from gpufs._utils.warnings import muted
from tests import naive_signature, problems

SIGNED = QPFS(measure="signed_correlation")
X, Y = problems.study(0, 48, 50)
FRAME = pd.DataFrame(X).add_prefix("g")
DOSE = X[:, 0] - X[:, 5] + np.random.default_rng(0).normal(size=48)
UNEVEN = np.where(Y == 0, "ill", "well")
SIZES, PENALTIES = [1, 4, 40], [0.03, 3.0]  # 40 is more than a fold's 32 rows


def assert_equals_its_twin(X, y, selector=SIGNED, class_weight=None, given=None, **known):
    strata = y["event"] if y.dtype.names else y
    kind = KFold if strata.dtype.kind == "f" else StratifiedKFold
    kind = StratifiedGroupKFold if "groups" in known else kind
    cv = kind(3, shuffle=True, random_state=7)
    splits = list(cv.split(X, strata, *([known["groups"]] if "groups" in known else [])))
    new = np.random.default_rng(1).normal(size=(9, X.shape[1]))
    with gpufs.use_backend("numpy"):
        losses, best, features, D = naive_signature.fit(
            selector, X, y, splits, SIZES, PENALTIES, new, class_weight
        )

    options = {"n_features": SIZES, "penalties": PENALTIES, "class_weight": class_weight}
    signature = SignatureCV(selector, cv=3, random_state=7, **options)
    results = signature.fit(X if given is None else given, y, **known).cv_results_
    expected = [losses[each["n_features"], each["penalty"]] for each in results["params"]]
    assert_allclose(-results["mean_test_score"], expected, rtol=1e-6)
    assert signature.best_params_ == {"n_features": best[0], "penalty": best[1]}
    assert_array_equal(signature.features_, features)
    with muted():  # the new rows need not be like the old
        if D.shape[1] == 1:
            assert_allclose(signature.predict(new), D[:, 0], atol=1e-6)
        else:
            assert_allclose(signature.predict_proba(new), special.softmax(D, axis=1), atol=1e-5)


@pytest.mark.parametrize("y", [Y, UNEVEN, DOSE], ids=["three classes", "two", "a measurement"])
def test_the_recipe_is_scikit_learns_ridge(backend, y):
    assert_equals_its_twin(X, y)


def test_for_survival_it_is_scikit_survivals_cox_model(backend):
    assert_equals_its_twin(*problems.survival(0, 48, 50))


@pytest.mark.parametrize("class_weight", ["balanced", {"ill": 5.0}])
def test_class_weights_enter_the_fit_and_the_loss(backend, class_weight):
    assert_equals_its_twin(X[2:], UNEVEN[2:], class_weight=class_weight)


def test_missing_values_groups_and_kept_features(backend):
    gapped = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
    assert_equals_its_twin(gapped, Y, clone(SIGNED).set_params(keep=[9]), groups=np.arange(48) // 2)


def test_sparse_input_and_another_selector(backend):
    mostly_zero = np.where(X > 0.5, X, 0.0)
    assert_equals_its_twin(mostly_zero, Y, MRMR(1), given=sparse.csr_array(mostly_zero))


def test_it_selects_with_the_confounders():
    batch = np.arange(48) % 2
    signature = SignatureCV(n_features=[6]).fit(X, Y, confounders=batch)
    expected = QPFS(6, measure="signed_correlation").fit(X, Y, confounders=batch)
    assert_array_equal(signature.features_, expected.order_[:6])


def test_the_default_grid_and_a_ceiling_on_it():
    wide, y = problems.study(0, 30, 250)
    results = SignatureCV().fit(wide, y).cv_results_
    sizes = [1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200]
    assert np.unique(results["param_n_features"]).tolist() == sizes
    assert_allclose(np.log10(np.unique(results["param_penalty"])), np.arange(-2, 1.1, 0.5))
    held = SignatureCV(n_features=8).fit(wide, y)
    assert np.unique(held.cv_results_["param_n_features"]).tolist() == [1, 2, 3, 5, 7, 8]


def test_ties_go_to_fewer_features_and_then_to_the_greater_penalty():
    """Each row's twin has the other class, so that held-out decisions point the wrong way."""
    twins, y = np.vstack([X, X]), np.repeat([0, 1], 48)
    rows = np.arange(96)
    cv = [(rows[rows % 48 % 3 != k], rows[rows % 48 % 3 == k]) for k in range(3)]
    signature = SignatureCV(QPFS(), n_features=5, cv=cv).fit(twins, y)
    assert signature.best_params_ == {"n_features": 1, "penalty": 10.0}
    assert_allclose(signature.predict_proba(twins), 0.5)


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.8, 0.2), (0.5, 0.3, 0.2)])
def test_without_signal_the_score_is_at_chance_and_probabilities_are_the_shares(shares):
    y = np.repeat(range(len(shares)), [round(80 * share) for share in shares])
    scores, probabilities = [], []
    for seed in range(8):
        noise, new = np.random.default_rng(seed).normal(size=(2, 80, 200))
        signature = SignatureCV(n_features=30)
        scores.append(gpufs.evaluate(signature, noise, y, cv=3).scores.mean())
        probabilities.append(signature.fit(noise, y).predict_proba(new))
    assert max(shares) - 0.08 < np.mean(scores) < max(shares) + 0.04
    assert_allclose(np.mean(probabilities, axis=(0, 1)), shares, atol=0.05)
    assert np.abs(np.array(probabilities) - shares).mean() < 0.12


def test_probabilities_come_true_on_new_samples():
    found = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=2100)
        values = rng.normal(size=(2100, 100)) + np.outer(y, np.arange(100) < 5)
        log_odds = SignatureCV().fit(values[:100], y[:100]).decision_function(values[100:])
        found.append(LogisticRegression(C=1e6).fit(log_odds[:, None], y[100:]).coef_.item())
    assert 0.8 < np.mean(found) < 1.3


@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_the_units_of_a_measurement_change_nothing(factor):
    plain, scaled = (SignatureCV(n_features=15).fit(X, y) for y in (DOSE, DOSE * factor))
    assert scaled.best_params_ == plain.best_params_
    assert_allclose(scaled.predict(X) / factor, plain.predict(X), atol=1e-9)


def test_small_classes_get_fewer_folds_or_an_error():
    rows = np.concatenate([np.flatnonzero(k == Y)[:3] for k in range(3)])
    results = SignatureCV(n_features=3).fit(X[rows], Y[rows]).cv_results_
    assert [key for key in results if "split" in key] == [f"split{k}_test_score" for k in range(3)]
    rare = np.where(np.arange(48) < 2, 3, Y)
    assert SignatureCV(n_features=3).fit(X, rare).predict_proba(X).shape == (48, 4)
    with pytest.raises(ValueError, match="Class 3 has only 1 sample"):
        SignatureCV().fit(X[1:], rare[1:])


def test_rows_may_be_tested_twice_and_the_same_folds_twice_change_nothing():
    once = list(StratifiedKFold(3).split(X, Y))
    found, expected = (SignatureCV(n_features=5, cv=cv).fit(X, Y) for cv in (once * 2, once))
    assert_allclose(found.predict_proba(X), expected.predict_proba(X))
    repeated = SignatureCV(n_features=5, cv=RepeatedStratifiedKFold(n_repeats=2, random_state=0))
    assert repeated.fit(X, Y).score(X, Y) > 0.5


@pytest.mark.parametrize(
    "selector",
    [
        SelectKBest(),
        RFE(LogisticRegression(), step=10),
        L1SVC(standardize=True),
        make_pipeline(VarianceThreshold(1.1), StandardScaler(), SelectKBest()),
        make_pipeline(SelectKBest(k=6), QPFS()),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_any_selector_or_pipeline_gives_its_best_features(selector):
    signature = SignatureCV(selector, n_features=[4]).fit(X, Y)
    whole = clone(selector if hasattr(selector, "steps") else make_pipeline(selector))
    whole[-1].set_params(**{"k" if hasattr(whole[-1], "k") else "n_features_to_select": 4})
    names = whole.fit(X, Y).get_feature_names_out()
    assert sorted(signature.features_) == [int(name[1:]) for name in names]


def test_earlier_steps_may_leave_fewer_features_than_the_sizes():
    signature = SignatureCV(make_pipeline(SelectKBest(k=6), QPFS())).fit(X, Y)
    scores = pd.DataFrame(signature.cv_results_).groupby("param_n_features").mean_test_score.max()
    assert len(signature.features_) <= 6
    assert_allclose(scores[7:], scores[7])


def test_a_step_that_the_rule_cannot_hold_is_named():
    with pytest.warns(UserWarning, match="QuantileTransformer serves only to select"):
        SignatureCV(make_pipeline(QuantileTransformer(n_quantiles=5), QPFS()), n_features=2).fit(
            X, Y
        )
    with pytest.raises(ValueError, match="cannot hold the step LogisticRegression"):
        SignatureCV(make_pipeline(QPFS(), LogisticRegression())).fit(X, Y)


def test_a_count_transformer_becomes_part_of_it():
    counts = np.round(50 * 2 ** (X / 2))
    logs = CountTransformer().transform(counts)
    whole = SignatureCV(make_pipeline(CountTransformer(), SIGNED), n_features=5)
    apart = SignatureCV(n_features=5)
    assert_allclose(
        whole.fit(counts, Y).predict_proba(counts), apart.fit(logs, Y).predict_proba(logs)
    )
    assert_allclose(
        gpufs.evaluate(whole, counts, Y).decisions, gpufs.evaluate(apart, logs, Y).decisions
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_features": 0}, "n_features must be a whole number"),
        ({"n_features": []}, "at least one number"),
        ({"penalties": [1, 0]}, "penalties must be a positive"),
        ({"penalties": []}, "at least one penalty"),
        ({"cv": 1}, "at least 2 folds"),
        ({"class_weight": "even"}, "class_weight must be 'balanced' or a dict"),
        ({"class_weight": {7: 2}}, "class_weight has 7"),
        ({"selector": QPFS(keep=[0, 1]), "n_features": 1}, "must count the 2 features of keep"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        SignatureCV(**options).fit(X, Y)


def test_whole_measurements_are_told_where_the_option_is():
    with pytest.raises(ValueError, match="an option of the selector"):
        SignatureCV().fit(X, np.arange(48))


def test_a_saved_or_pickled_one_keeps_its_probabilities(tmp_path):
    signature = SignatureCV(n_features=7).fit(FRAME, UNEVEN)
    signature.save(tmp_path / "s.json")
    loaded = gpufs.load_signature(tmp_path / "s.json")
    assert type(loaded) is Signature
    for other in (loaded, pickle.loads(pickle.dumps(signature))):
        assert_array_equal(other.predict_proba(FRAME), signature.predict_proba(FRAME))
    assert_allclose(
        special.expit(loaded.decision_function(FRAME)), loaded.predict_proba(FRAME)[:, 1]
    )
    assert not hasattr(Signature(QPFS(2)).fit(X, Y), "predict_proba")
    assert not hasattr(signature.fit(X, DOSE), "predict_proba")


@pytest.mark.parametrize("kind", [Signature, SignatureCV])
def test_its_kind_is_the_selectors_until_it_follows_y(kind):
    assert is_classifier(kind(QPFS(2)))
    assert is_regressor(kind(make_pipeline(VarianceThreshold(), QPFS(2, target="continuous"))))
    assert is_regressor(kind(QPFS(2)).fit(X, DOSE))
    of_survival = kind(QPFS(3, measure="signed_correlation", target="survival"))
    assert not is_classifier(of_survival)
    assert cross_val_score(of_survival, *problems.survival(0), cv=2).min() > 0.55


@pytest.mark.parametrize("kind", [Signature, SignatureCV])
def test_its_score_is_accuracy_r2_or_concordance(kind):
    from sksurv.metrics import concordance_index_censored

    for y, metric in ((UNEVEN, accuracy_score), (DOSE, r2_score)):
        signature = kind(QPFS(2)).fit(X[:30], y[:30])
        assert signature.score(X[30:], y[30:]) == metric(y[30:], signature.predict(X[30:]))
        assert signature.n_features_in_ == 50
    values, y = problems.survival(0)
    signature = kind(QPFS(2)).fit(values, y)
    expected = concordance_index_censored(y.event, y.time, signature.predict(values))[0]
    assert signature.score(values, y) == pytest.approx(expected)


def test_evaluate_equals_scikit_learns_cross_validation_of_it():
    signature, cv = SignatureCV(n_features=10), StratifiedKFold(3)
    found = gpufs.evaluate(signature, X, Y, cv=3, scoring="neg_log_loss")
    expected = cross_val_predict(signature, X, Y, cv=cv, method="predict_proba")
    assert_allclose(special.softmax(found.decisions[0], axis=1), expected, atol=1e-9)
    assert_allclose(found.scores.mean(), -log_loss(Y, expected))
    with pytest.raises(TypeError, match="must be a feature selector"):
        gpufs.error_curve(signature, X, Y, cv=2)


def test_constants_neither_enter_it_nor_weaken_its_penalty():
    padded = SignatureCV().fit(np.column_stack([X[:, :4], np.ones((48, 60))]), Y)
    plain = SignatureCV().fit(X[:, :4], Y)
    assert_array_equal(padded.features_, plain.features_)
    assert padded.best_score_ == pytest.approx(plain.best_score_)
