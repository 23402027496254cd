"""Tiny inputs that have broken other feature selectors."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_digits

from gpufs import QPFS, mutual_info, mutual_info_matrix, use_backend
from tests import problems

pytestmark = pytest.mark.usefixtures("backend")
measures = pytest.mark.parametrize("measure", ["mutual_info", "correlation"])

y = np.array([0, 0, 0, 0, 1, 1, 1, 1])
a = np.array([0, 0, 0, 1, 1, 1, 1, 1])
b = np.array([0, 1, 0, 0, 1, 0, 1, 1])
z = np.array([0, 1, 0, 1, 0, 1, 0, 1])
c = np.ones(8)


def test_information_of_the_small_columns():
    assert_allclose(mutual_info(np.c_[a, b], y), [0.3804, 0.1308], atol=5e-5)
    assert mutual_info(np.c_[z, c], y).tolist() == [0, 0]
    assert_allclose(mutual_info_matrix(np.c_[a, b])[0], [0.6616, 0.0338], atol=5e-5)


@pytest.mark.slow_on_cupy
@measures
@pytest.mark.parametrize("constant", [c, c * 0.1, c * np.nan, np.where(z, 3, np.nan)], ids=str)
@pytest.mark.parametrize("theta", ["auto", 0, 0.2, 1])
def test_a_constant_takes_no_part(measure, constant, theta):
    selector = QPFS(theta=theta, measure=measure).fit(np.c_[constant, a], y)
    assert selector.weights_.tolist() == [0, 1]
    assert selector.relevance_[0] == 0
    assert selector.order_.tolist() == [1, 0]
    assert np.isfinite([selector.objective_, selector.theta_, *selector.relevance_]).all()


@measures
@pytest.mark.parametrize("copy", [a, 1 - a, 5 - 0.3 * a], ids=str)
def test_a_copy_yields_to_its_first_and_ranks_before_constants(measure, copy):
    selector = QPFS(2, measure=measure).fit(np.c_[a, copy, b, c], y)
    assert selector.get_support(indices=True).tolist() == [0, 2]
    assert selector.copy_of_.tolist() == [-1, 0, -1, -1]
    assert selector.order_.tolist() == [0, 2, 1, 3]


def test_any_relabelling_of_levels_is_a_copy():
    levels = np.array([0, 1, 2, 0, 2, 2, 1, 2])
    X = np.c_[b, levels, (levels + 1) % 3, levels > 0, np.array([5, 9, 7])[levels]]
    assert QPFS().fit(X, y).copy_of_.tolist() == [-1, -1, 1, -1, 1]


def test_a_copy_rescaled_in_float32_is_a_copy_but_a_near_one_is_not():
    X, labels = problems.study(0, 100, 4)
    X = X.astype(np.float32)
    X[:, 2], X[:, 3] = np.float32(-2.54) * X[:, 0], X[:, 0] + 1e-3 * X[:, 3]
    assert QPFS(measure="correlation").fit(X, labels).copy_of_.tolist() == [-1, -1, 0, -1]


def test_asking_for_too_many_keeps_all_and_warns():
    with pytest.warns(UserWarning, match="n_features_to_select=5 is more than the 3 features"):
        assert QPFS(5).fit(np.c_[z, b, a], y).get_support().all()


@measures
@pytest.mark.parametrize("scale", [0.3, 1e9, 1e-200, 1e300])
def test_units_change_neither_the_result_nor_the_memory(measure, scale):
    expected = QPFS(measure=measure).fit(np.c_[z, b, a], y)
    tracemalloc.start()
    found = QPFS(measure=measure).fit(np.c_[z, b, scale * a], y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(found.weights_, expected.weights_, atol=1e-12)
    assert found.order_.tolist() == expected.order_.tolist() == [2, 1, 0]
    assert peak < 1e6


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize(
    "labels",
    [
        y.astype(float),
        y.astype(bool),
        y.astype(object),
        np.where(y, "tumour", "normal"),
        np.where(y, b"t", b"n"),
        [1 if label else "1" for label in y],
        pd.Categorical(np.where(y, "b", "z"), categories=["unused", "z", "b"]),
        pd.Series(y + 0.5, dtype="category"),
        pd.Series(y, dtype="Int64"),
        pd.Series([("x", label) for label in y]),
        y.astype("datetime64[D]"),
    ],
    ids=lambda labels: f"{type(labels).__name__}-{getattr(labels, 'dtype', '')}",
)
def test_the_type_of_the_labels_changes_nothing(labels):
    X = np.c_[z, b, a]
    assert_array_equal(QPFS().fit(X, labels).weights_, QPFS().fit(X, y).weights_)


def test_rows_are_matched_by_position():
    X = pd.DataFrame({"z": z, "b": b, "a": a}, index=range(10, 18))
    assert QPFS(1).fit(X, pd.Series(y)).get_feature_names_out().tolist() == ["a"]


@measures
def test_one_gap_does_not_cost_the_best_column_its_place(measure):
    X = np.c_[z, b, a].astype(float)
    X[7, 2] = np.nan
    assert QPFS(1, measure=measure).fit(X, y).order_[0] == 2


def test_many_classes_of_words_need_no_declaration():
    X = np.random.default_rng(0).normal(size=(66, 5))
    drugs = np.arange(66) // 3
    expected = QPFS(target="classes").fit(X, drugs).relevance_
    assert QPFS().fit(X, [f"drug {k}" for k in drugs]).relevance_ == pytest.approx(expected)
    for doubtful in (drugs.astype(str), [f"sample {min(k, 60)}" for k in range(66)]):
        with pytest.raises(ValueError, match="target='classes'"):
            QPFS().fit(X, doubtful)


def test_a_target_of_many_values_must_be_declared():
    X, progression = load_diabetes(return_X_y=True)
    for labels in (progression, np.arange(len(X))):
        with pytest.raises(ValueError, match="target='continuous'"):
            QPFS().fit(X, labels)
    with pytest.raises(ValueError, match="21 distinct values in 21 rows"):
        QPFS().fit(X[:21], np.arange(21))
    noise = np.random.default_rng(0).normal(size=(len(X), 200))
    selector = QPFS(3, target="continuous").fit(np.c_[X, noise], progression)
    assert (selector.order_[:3] < 10).all()
    assert QPFS(3, target="classes").fit(X, progression).relevance_.min() > 0.1


def test_near_constant_picks_are_warned_of_and_contribution_avoids_them():
    X, digits = load_digits(return_X_y=True)
    with pytest.warns(UserWarning, match="near-constant.*rank_by='contribution'"):
        first = QPFS(10).fit(X, digits).order_[0]
    assert np.count_nonzero(X[:, first]) == 1
    picks = QPFS(10, rank_by="contribution").fit(X, digits).transform(X)
    assert (np.mean(picks != 0, axis=0) > 0.2).all()


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize("seed", [13, *range(5)])
def test_a_singular_support_is_ranked_alike_on_every_back_end(backend, seed):
    X, y = np.random.default_rng(seed).normal(size=(6, 1500)), np.arange(6) % 2
    with use_backend("numpy"):
        expected = QPFS(measure="correlation", tol=1e-13).fit(X, y)
    assert_array_equal(QPFS(measure="correlation").fit(X, y).order_[:30], expected.order_[:30])
