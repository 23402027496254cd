import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpufs import L1SVC, l1svm_bounds, l1svm_path
from tests import naive_l1, problems


@pytest.mark.parametrize("loss", ["hinge", "absolute"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(24, 50), (60, 5)])
def test_the_bounds_are_the_first_and_last_breakpoints(shape, loss, fit_intercept):
    X, y = problems.study(0, *shape)
    model = {"loss": loss, "fit_intercept": fit_intercept}
    bounds = l1svm_bounds(X, y == 0, class_weight={True: 1.7}, **model)

    def w(C):
        return naive_l1.solve(X, np.where(y == 0, 1.0, -1.0), C * np.where(y, 1, 1.7), **model)[1]

    (C_min,), (C_max,) = bounds.C_min, bounds.C_max
    assert np.abs(w(0.999 * C_min)).max() < 1e-10 < np.abs(w(1.001 * C_min)).max()
    assert_allclose(w(1.001 * C_max), w(1000 * C_max), atol=1e-8)
    assert np.abs(w(0.999 * C_max) - w(1.001 * C_max)).max() > 1e-7
    assert bounds.separable.item() == (shape[1] > shape[0])


@pytest.mark.parametrize("standardize", [False, True])
def test_the_centroid_term_gives_C_min_for_balanced_classes(standardize):
    X, y = problems.study(1, 30, 20)
    X += 5
    Z = naive_l1.standardized(X) if standardize else X
    plain = l1svm_bounds(X, y, standardize=standardize)
    assert_allclose(plain.centroid, np.where(y == np.arange(3)[:, None], 1, -1) @ Z, atol=1e-10)
    balanced = l1svm_bounds(X, y, standardize=standardize, class_weight="balanced")
    assert_allclose(balanced.C_min, 1 / np.abs(balanced.centroid).max(axis=1), rtol=1e-9)


def test_on_colon_the_papers_formula_is_too_low(load):
    X, y = load("colon")
    bounds = l1svm_bounds(X, y, standardize=True)
    assert 1 / np.abs(bounds.centroid).max() == pytest.approx(0.02669, abs=5e-6)
    assert bounds.C_min.item() == pytest.approx(0.04075, abs=5e-6)
    first = (
        L1SVC(1.0001 * bounds.C_min.item(), standardize=True).fit(X, y).get_support(indices=True)
    )
    assert len(first) == 7
    assert np.abs(bounds.centroid).argmax() == 248
    assert 248 in first


def test_the_automatic_grid_spans_the_bounds_of_all_classes_on_all_rows():
    X, y = problems.study(2, 30, 40)
    bounds = l1svm_bounds(X, y)
    expected = np.geomspace(1.01 * bounds.C_min.min(), 1.01 * bounds.C_max.max(), 5)
    assert_allclose(l1svm_path(X, y, 5, cv=2).Cs, expected)


def test_the_hard_margin_is_refused_where_there_is_none():
    with pytest.raises(ValueError, match=r"class 1 cannot be separated.*C_max"):
        L1SVC(np.inf).fit([[0], [1], [2], [3]], [0, 1, 0, 1])
