"""Numba's kernel for many rows of information among lists."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import mutual_info_score

import gpufs
from gpufs.backends.numba import many_rows
from gpufs.inputs.matrix import check_matrix
from gpufs.resampling.folds import fold_rows
from gpufs.similarity.binning import Binning, list_levels
from gpufs.similarity.planes import entropy_table


def counts_and_lists(n_levels, trains):
    """Return counts whose columns run from empty to full, with their lists and entropy table."""
    rng = np.random.default_rng(0)
    shape = 2500, 300
    X = rng.integers(1, n_levels, shape) * (rng.random(shape) < np.linspace(0, 1, shape[1]) ** 3)
    backend = gpufs.backends.current()
    folds = fold_rows(backend, trains)
    lists, _ = list_levels(backend, check_matrix(sparse.csc_array(X)), folds, Binning("discrete"))
    return X, lists, entropy_table(backend, folds)


@pytest.mark.parametrize("n_levels", [2, 3, 6])
@pytest.mark.parametrize("n_rows", [1, 256, 300])
def test_rows_are_scikit_learns_information(n_levels, n_rows):
    trains = [np.arange(2500), np.arange(1, 2500, 3)]
    X, lists, table = counts_and_lists(n_levels, trains)
    rng = np.random.default_rng(1)
    features = np.array([rng.permutation(300)[:n_rows] for _ in trains])
    result = np.full((2, n_rows, 300), np.nan)
    many_rows.information_rows(lists, features, table, result)
    assert np.isfinite(result).all()
    for fold, train in enumerate(trains):
        for column in (0, 20, 60, 150, 240, 298, 299):
            for row in (0, n_rows // 4, n_rows // 2, n_rows - 1):
                expected = mutual_info_score(X[train, features[fold, row]], X[train, column])
                assert_allclose(result[fold, row, column], expected, atol=1e-10)


def test_a_fold_that_repeats_rows_is_left_to_the_general_kernel():
    features = np.arange(256)[None]
    for train, suits in ((np.arange(2500), True), (np.arange(2500) // 2, False)):
        assert many_rows.suits(counts_and_lists(2, [train])[1], features, np.inf) == suits


@pytest.mark.slow
def test_a_fit_with_a_large_support_uses_it_and_gives_the_dense_answer(monkeypatch):
    rng = np.random.default_rng(0)
    X = (rng.random((3000, 4200)) < 0.14).astype(np.int8)
    y = rng.integers(2, size=3000)
    calls, compute = [], many_rows.information_rows
    monkeypatch.setattr(many_rows, "information_rows", lambda *a: calls.append(compute(*a)))
    found, expected = (gpufs.QPFS(theta=0.6).fit(each, y) for each in (sparse.csc_array(X), X))
    assert calls
    assert_allclose(found.weights_, expected.weights_, atol=1e-12)
