import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from gpufs import QPFS
from tests import naive, problems

measures = pytest.mark.parametrize("measure", ["mutual_info", "correlation"])


@pytest.mark.filterwarnings("ignore:.*near-constant")
@pytest.mark.parametrize(
    "name", ["colon", "srbct", "gcm_desouto_1363", "golub", "gordon", "arrhythmia", "pcmac"]
)
def test_reference_values_on_real_data(backend, load, data_folder, name):
    expected = json.loads((data_folder / "expected.json").read_text())["qpfs"][name]
    selector = QPFS().fit(*load(name))
    assert selector.theta_ == pytest.approx(expected["theta"], abs=1e-6)
    assert selector.objective_ == pytest.approx(expected["objective"], abs=1e-6)
    assert selector.order_[:15].tolist() == expected["first_15"]
    assert selector.get_support().sum() == expected["n_nonzero"]


@pytest.mark.parametrize("name", ["colon", "arcene"])
def test_copies_in_real_data(load, name):
    X, y = load(name)
    assert QPFS(1, theta=0.9).fit(X, y).copy_of_.tolist() == naive.copy_of(X).tolist()


@pytest.mark.parametrize("case", ["information", "correlation", "regression"])
def test_a_fit_follows_the_definition(backend, case):
    X, y = problems.study(3, 90, 30)
    X[::9, 4] = np.nan
    if case == "information":
        D = naive.discretize(X)
        Q, s = naive.information_matrix(D), naive.information(D, y)
    else:
        y = y + X[:, 1] if case == "regression" else y
        Q, s = naive.correlations(X, y, continuous=case == "regression")
    theta = Q.mean() / (Q.mean() + s.mean())
    weights = naive.solve(Q, s, theta)
    gradient = (1 - theta) * Q @ weights - theta * s

    selector = QPFS(measure="mutual_info" if case == "information" else "correlation").fit(X, y)
    assert selector.theta_ == pytest.approx(theta, abs=1e-9)
    assert_allclose(selector.relevance_, s, atol=1e-10)
    assert_allclose(selector.weights_, weights, atol=1e-6)
    assert_array_equal(selector.get_support(), weights > 1e-9)
    assert_array_equal(selector.order_, np.lexsort((gradient, -weights.round(9))))
    assert_array_equal(selector.ranking_[selector.order_], np.arange(1, 31))


def test_contribution_reorders_the_support_alone():
    X, y = problems.study(0, 100, 80)
    plain, found = (QPFS(theta=0.1, rank_by=by).fit(X, y) for by in ("weight", "contribution"))
    size = plain.n_features_
    assert_array_equal(found.order_[:size], np.argsort(-plain.weights_ * plain.relevance_)[:size])
    assert_array_equal(found.order_[size:], plain.order_[size:])
    assert (found.order_ != plain.order_).any()


@pytest.mark.slow_on_cupy
@measures
@pytest.mark.parametrize("seed", range(4))
def test_row_order_units_and_label_names_change_nothing(backend, measure, seed):
    X, y = problems.messy(seed, 70, 120)
    rng = np.random.default_rng(seed)
    rows, names = rng.permutation(70), rng.permutation(["x", "y", "z"])
    changed = (X + rng.normal(size=120)) * 10 ** rng.uniform(-6, 6, 120)
    expected = QPFS(1, measure=measure).fit(X, y)
    found = QPFS(1, measure=measure).fit(changed[rows], names[y[rows]])
    assert_allclose(found.weights_, expected.weights_, atol=1e-10)
    assert_array_equal(found.order_, expected.order_)


@pytest.mark.slow_on_cupy
@measures
@pytest.mark.parametrize("seed", range(4))
def test_column_order_only_renames_the_features(backend, measure, seed):
    X, y = problems.study(seed, 70, 120)
    columns = np.random.default_rng(seed).permutation(120)
    expected = QPFS(measure=measure).fit(X, y)
    found = QPFS(measure=measure).fit(X[:, columns], y)
    assert_allclose(found.weights_, expected.weights_[columns], atol=1e-10)
    assert_array_equal(columns[found.order_], expected.order_)


def test_stopping_early_is_reported():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        selector = QPFS(max_iter=2).fit(*problems.study(0))
    assert not selector.converged_
    assert selector.kkt_violation_ > selector.tol
    assert selector.n_iter_ == 2


def test_a_failed_fit_leaves_the_earlier_one_whole():
    X, y = problems.study(0)
    selector = QPFS(3)
    with pytest.raises(NotFittedError):
        selector.transform(X)
    before = pickle.dumps(selector.fit(X, y))
    with pytest.raises(ValueError, match="No column of X varies"):
        selector.fit(np.ones((60, 5)), y)
    assert pickle.dumps(selector) == before
