"""A selector's answer depends on no unit, order or caller. All the data is synthetic."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import feature_selection as fs
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut
from sklearn.pipeline import make_pipeline

import gpufs
from gpufs import CMIM, JMI, L1SVC, L1SVCCV, MRMR, QPFS, QPFSCV, Signature, StabilitySelection
from tests import problems

SIGNED = "signed_correlation"
X, Y = problems.study(0, 60, 16, n_classes=2)
X[:, 0] = 1
DOSE = X[:, 1] - X[:, 5] + X[:, 9] + np.random.default_rng(0).normal(size=60)

OURS = {
    "QPFS": QPFS(3),
    "signed": QPFS(3, measure=SIGNED),
    "QPFSCV": QPFSCV(thetas=[0.5, 0.9], n_features=[3], cv=2),
    "MRMR": MRMR(3),
    "JMI": JMI(3),
    "CMIM": CMIM(3),
    "L1SVC": L1SVC(n_features_to_select=3, standardize=True, impute=True),
    "L1SVC's support": L1SVC(0.1, standardize=True, impute=True),
    "L1SVCCV": L1SVCCV(Cs=[0.05, 0.2], cv=2, standardize=True, impute=True),
}
VARYING = fs.VarianceThreshold()
EVERY = OURS | {
    "signed to its end": QPFS(measure=SIGNED),
    "SelectKBest": make_pipeline(VARYING, fs.SelectKBest(k=3)),
    "RFE": fs.RFE(LogisticRegression(), n_features_to_select=3),
    "SelectFromModel": fs.SelectFromModel(LogisticRegression(), max_features=3, threshold=-np.inf),
    "a filter and L1SVC": make_pipeline(VARYING, L1SVC(n_features_to_select=3)),
    "a filter and L1SVC's support": make_pipeline(VARYING, L1SVC(0.1)),
    "QPFS and L1SVC": make_pipeline(QPFS(8), L1SVC(n_features_to_select=3)),
}


def each_of(selectors):
    return pytest.mark.parametrize("selector", selectors.values(), ids=list(selectors))


def transformed_columns(selector, X, y):
    """Return the columns that `transform` passes on, found by their values."""
    passed_on = clone(selector).fit(X, y).transform(X)
    return {int(np.equal(X.T, column).all(axis=1).argmax()) for column in passed_on.T}


@each_of(EVERY)
def test_a_selector_selects_the_same_wherever_it_is_used(selector):
    train, test = np.arange(20, 60), np.arange(20)
    expected = transformed_columns(selector, X[train], Y[train])
    result = gpufs.evaluate(selector, X, Y, cv=[(train, test)])
    signature = Signature(selector).fit(X[train], Y[train])
    assert set(result.selected[0].tolist()) == expected
    assert_array_equal(signature.features_, result.selected[0])

    stability = StabilitySelection(selector, n_subsamples=2, sample_fraction=1.0)
    assert set(np.flatnonzero(stability.fit(X[train], Y[train]).frequencies_)) == expected
    if len(expected) == 3 and "C=0.1" not in repr(selector) and not isinstance(selector, L1SVCCV):
        compared = gpufs.compare({"it": selector}, X, Y, n_features=[3], cv=[(train, test)])
        by_scoring_model = gpufs.evaluate(
            fs.SelectKBest(k=3), X[:, sorted(expected)], Y, cv=[(train, test)]
        )
        assert compared.scores["it"].item() == by_scoring_model.scores.item()


@pytest.mark.parametrize("size", [None, 3])
def test_a_folds_decisions_are_its_signatures_also_with_gaps(size):
    gapped = X.copy()
    gapped[::3, 1:6] = np.nan
    selector = L1SVC(impute=True, n_features_to_select=size)
    result = gpufs.evaluate(selector, gapped, Y)
    train, test = result.splits[0][0]
    decisions = Signature(selector).fit(gapped[train], Y[train]).decision_function(gapped[test])
    assert_allclose(decisions, result.decisions[0, test], atol=1e-7)


@each_of(OURS)
@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_units_and_the_order_of_columns_change_no_selection(selector, factor):
    rng = np.random.default_rng(1)
    order = rng.permutation(16)
    changed = (X * np.where(rng.random(16) < 0.5, factor, 1))[:, order]
    expected = clone(selector).fit(X, Y).get_support()
    assert_array_equal(clone(selector).fit(changed, Y).get_support(), expected[order])


@each_of({name: each for name, each in OURS.items() if "CV" not in name})
def test_the_order_of_rows_changes_no_selection(selector):
    rows = np.random.default_rng(1).permutation(60)
    assert_array_equal(
        clone(selector).fit(X[rows], Y[rows]).order_[:3], selector.fit(X, Y).order_[:3]
    )


@each_of({name: each for name, each in OURS.items() if "L1" in name})
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_a_constant_with_gaps_has_no_weight(selector, form):
    gapped = X.copy()
    gapped[:, 0] = np.where(np.arange(60) % 14 == 0, np.nan, 0.1)
    for weights in (None, np.arange(60) % 3 + 0.3):
        fitted = clone(selector).fit(form(gapped), Y, sample_weight=weights)
        assert fitted.coef_[0, 0] == 0
        assert fitted.order_[-1] == 0


def findings(X, y, age):
    selector = QPFS(3, measure=SIGNED)
    options = {"scoring": "neg_mean_squared_error"}
    study = gpufs.study(X, y, **options)
    compared = gpufs.compare(
        {"signed": selector, "JMI": JMI(1)}, X, y, n_features=[1, 3], **options
    )
    return [
        study.signature.features_,
        [study.verdict.beats_chance],
        compared.to_frame().within_noise,
        [QPFSCV(measure=SIGNED, n_features=[1, 3, 9], **options).fit(X, y).n_features_],
        [gpufs.evaluate(selector, X, y, n_permutations=19, **options).p_value],
        [gpufs.added_value(selector, X, y, age).p_value],
        gpufs.feature_tests(X, y, confounders=age).q_values,
    ]


@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_units_change_no_p_value_and_no_verdict(factor):
    age = np.random.default_rng(2).normal(size=60)
    scaled = X * np.where(np.arange(16) % 2, factor, 1)
    pairs = zip(findings(scaled, DOSE * factor, age / factor), findings(X, DOSE, age), strict=True)
    for found, expected in pairs:
        assert_allclose(np.array(found, float), np.array(expected, float), rtol=1e-5)


@pytest.mark.parametrize("cv", [LeaveOneOut(), LeaveOneGroupOut()], ids=["sample", "group"])
def test_leaving_one_out_does_not_make_the_baseline_lose(cv):
    groups = np.arange(24) % 8 if "Group" in repr(cv) else None
    assert gpufs.evaluate(QPFS(2), X[:24], np.arange(24) % 2, cv=cv, groups=groups).baseline == 0.5


def test_threads_leave_no_filter_that_hides_a_warning():
    def hiding():
        return [each for each in warnings.filters if each[0] == "ignore"]

    before = hiding()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: gpufs.evaluate(QPFS(2), X, Y), range(24)))
    assert hiding() == before


def test_only_the_command_and_its_own_worker_processes_set_a_warning_filter():
    package = Path(gpufs.__file__).parent
    pattern = re.compile(r"simplefilter|filterwarnings")
    found = {
        path.relative_to(package).as_posix()
        for path in package.rglob("*.py")
        if pattern.search(path.read_text("utf-8"))
    }
    assert found == {"cli/__init__.py", "resampling/workers.py"}


def test_a_lazy_frame_is_told_to_collect():
    frame = pytest.importorskip("polars").DataFrame(X)
    for call in (QPFS(2).fit, Signature(QPFS(2)).fit, gpufs.feature_tests):
        with pytest.raises(TypeError, match=r"collect\(\)"):
            call(frame.lazy(), Y)
    with pytest.raises(TypeError, match=r"collect\(\)"):
        QPFS(2).fit(frame, Y).transform(frame.lazy())
