"""`validate`, on synthetic cohorts."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics

import gpufs
from gpufs import QPFS, Signature, SignatureCV
from gpufs.inference.added_value import p_of_added_value
from gpufs.inputs.target import Classes, Continuous, Survival
from tests import problems
from tests.cli.pages import Page

X, NUMBERS = problems.study(0, 160, 12, n_classes=2)
Y = np.array(["<i>ill", "well"])[NUMBERS]


@pytest.fixture(scope="module")
def signature():
    return SignatureCV(n_features=3).fit(X[:80], Y[:80])


def test_two_classes_get_scikit_learns_figures_and_a_named_positive_class(signature, tmp_path):
    found = gpufs.validate(signature, X[80:], Y[80:])
    y, predicted = Y[80:], signature.predict(X[80:])
    probabilities = signature.predict_proba(X[80:])[:, 1]
    expected = {
        "accuracy": metrics.accuracy_score(y, predicted),
        "recall_well": metrics.recall_score(y, predicted, pos_label="well"),
        "recall_<i>ill": metrics.recall_score(y, predicted, pos_label="<i>ill"),
        "roc_auc": metrics.roc_auc_score(y, probabilities),
        "brier_score": metrics.brier_score_loss(y == "well", probabilities),
    }
    assert {name: found.scores[name][0] for name in expected} == pytest.approx(expected)
    assert found.positive_class == "well"
    assert f"\nrecall of <i>ill: {expected['recall_<i>ill']:.3f} " in repr(found)
    assert "sensitivity" not in repr(found)
    assert_array_equal(found.confusion, metrics.confusion_matrix(y, predicted))
    assert found.to_frame().score.tolist() == list(found.scores)

    pickle.loads(pickle.dumps(found)).save_report(tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert page.alts == ["ROC curves", "A calibration curve"]
    assert "i" not in page.tags


def test_survival_has_risk_groups_from_training_and_scikit_survivals_log_rank_test(tmp_path):
    from sksurv.compare import compare_survival

    values, y = problems.survival(0, 160)
    SignatureCV(n_features=5).fit(values[:80], y[:80]).save(tmp_path / "s.json")
    fitted = gpufs.load_signature(tmp_path / "s.json")
    is_high = fitted.predict(values[80:]) > np.median(fitted.predict(values[:80]))
    found = gpufs.validate(fitted, values[80:], y[80:])
    assert_allclose(found.log_rank_p_value, compare_survival(y[80:], is_high)[1])
    assert f"puts {is_high.sum()} samples at higher risk" in repr(found)
    assert list(found.scores) == ["concordance", "hazard_ratio"]
    found.save_report(tmp_path / "r.html")
    assert Page(tmp_path / "r.html").alts == ["Kaplan-Meier curves by predicted risk"]
    grouped = gpufs.validate(fitted, values[80:], y[80:], groups=np.arange(80) // 2)
    assert grouped.log_rank_p_value is None


def test_a_measurement_has_its_error_and_its_picture(tmp_path):
    dose = X[:, 0] + X[:, 1] ** 2
    fitted = Signature(QPFS(2)).fit(X[:80], dose[:80])
    found = gpufs.validate(fitted, X[80:], dose[80:])
    assert found.scores["r2"][0] == pytest.approx(fitted.score(X[80:], dose[80:]))
    found.save_report(tmp_path / "r.html")
    assert Page(tmp_path / "r.html").alts == ["Predicted against observed values"]


def test_a_small_error_keeps_its_digits_beside_that_of_guessing():
    dose = (X[:, 0] + X[:, 1] ** 2) / 1e4
    fitted = Signature(QPFS(2)).fit(X[:80], dose[:80])
    error = metrics.root_mean_squared_error(dose[80:], fitted.predict(X[80:]))
    said = repr(gpufs.validate(fitted, X[80:], dose[80:]))
    shown = re.search(r"squared error: (\S+).*every sample errs by (\S+)\.", said, re.DOTALL)
    assert_allclose([float(shown[1]), float(shown[2])], [error, dose[80:].std()], rtol=0.01)


def test_messages_speak_of_the_arguments_of_validate(signature):
    with pytest.raises(ValueError, match="needs the cohort's labels as y"):
        gpufs.validate(signature, X[80:], None)
    with pytest.raises(ValueError, match="The covariate 'age' is missing in row 0"):
        gpufs.validate(signature, X[80:], Y[80:], covariates=pd.Series([np.nan] * 80, name="age"))
    with pytest.raises(ValueError, match=r"^covariates must have a row"):
        gpufs.validate(signature, X[80:], Y[80:], covariates=X[:5, 0])
    found = gpufs.validate(signature, X[80:], Y[80:], covariates=X[80:, 0])
    assert "to the covariates (p" in repr(found)


def test_labels_that_cannot_be_scored_are_explained(signature, tmp_path):
    with pytest.warns(UserWarning, match="only one class, well"):
        found = gpufs.validate(signature, X[80:][Y[80:] == "well"], Y[80:][Y[80:] == "well"])
    assert "roc_auc" not in found.scores
    found.save_report(tmp_path / "r.html")
    with pytest.warns(UserWarning, match=r"1 sample\(s\) have no label"):
        found = gpufs.validate(signature, X[80:], [None, *Y[81:]])
    assert found.scores["accuracy"][0] == signature.score(X[81:], Y[81:])
    with pytest.raises(ValueError, match="'0', '1', are none of the signature's classes"):
        gpufs.validate(signature, X[80:], NUMBERS[80:])
    with pytest.raises(ValueError, match="inconsistent lengths"):
        gpufs.validate(signature, X[80:], Y)
    with pytest.warns(UserWarning, match="samples that the signature was fitted on"):
        gpufs.validate(signature, X[:80], Y[:80])


def test_the_score_adds_to_an_unrelated_covariate_and_not_to_itself(signature):
    unrelated = pd.DataFrame({"age": np.linspace(30, 80, 80), "site": [*"ab"] * 40})
    found = gpufs.validate(signature, X[80:], Y[80:], covariates=unrelated)
    assert found.added_value_p_value < 0.01
    assert "adds to 'age', 'site'" in repr(found)
    itself = signature.decision_function(X[80:])
    assert gpufs.validate(signature, X[80:], Y[80:], covariates=itself).added_value_p_value == 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["classes", "measurement", "survival"])
@pytest.mark.parametrize("n_per_patient", [1, 4])
def test_a_curved_proxy_of_a_covariate_adds_to_it_at_most_once_in_twenty(kind, n_per_patient):
    rng = np.random.default_rng(0)
    units = np.arange(60 * n_per_patient) // n_per_patient
    p_values = []
    for _ in range(400):
        age, own, luck = rng.normal(size=(3, 60))[:, units]
        truth = age**2 + luck
        target = {
            "classes": Classes(1 * (truth > 1), np.arange(2)),
            "measurement": Continuous(truth),
            "survival": Survival(np.exp(-truth), rng.random(60)[units] < 0.7),
        }[kind]
        scores = age**2 + own + 0.2 * rng.normal(size=len(units))
        p_values.append(p_of_added_value(scores[:, None], target, age[:, None], units, 1))
    n_found = int(np.sum(np.array(p_values) <= 0.05))
    assert stats.binomtest(n_found, 400, 0.05, alternative="greater").pvalue > 0.01
