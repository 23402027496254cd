import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import gpufs
from gpufs import plot
from tests import naive, problems

X, Y = problems.study(0, 45, 12)
NAMES = [rf"_$\bad{j}$" for j in range(12)]  # as a formula, it could not be drawn


@pytest.fixture
def ax():
    ax = Figure().subplots()
    yield ax
    ax.figure.draw_without_rendering()


def test_error_curve(ax):
    curve = gpufs.ErrorCurve(np.array([5, 1]), np.array([[0.1, 0.4], [0.3, 0.6]]), ())
    assert plot.error_curve(curve, ax=ax, label=r"$\bad$") is ax
    assert_allclose(ax.lines[0].get_xydata(), [[1, 0.5], [5, 0.2]])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose([band.min(), band.max()], [0.1, 0.6])


def test_a_qpfs_path(ax):
    path = gpufs.qpfs_path(X, Y, [0.9, 0.2], cv=2)
    weights = path.weights.toarray()[1]
    largest = weights.max(axis=0).argmax()
    plot.path(path, NAMES, fold=1, n_named=1, ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [NAMES[largest]]
    assert_allclose(ax.lines[-1].get_ydata(), weights[::-1, largest])
    assert len(ax.lines) == weights.any(axis=0).sum()


def test_an_l1_path(ax):
    path = gpufs.l1svm_path(X, Y, 4)
    coef = path.coef.toarray()[0]
    label, _, feature = np.unravel_index(np.abs(coef).argmax(), coef.shape)
    assert_allclose(
        plot.path(path, n_named=1, ax=ax).lines[-1].get_ydata(), coef[label, :, feature]
    )


def test_frequencies(ax):
    stability = gpufs.StabilitySelection(gpufs.QPFS(3), n_subsamples=8).fit(X, Y)
    plot.frequencies(stability, NAMES, n_shown=4, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == sorted(stability.frequencies_)[:-5:-1]
    assert ax.get_yticklabels()[0].get_text() == NAMES[stability.order_[0]]


def test_redundancy(ax):
    shown = plot.redundancy(X, [7, 2], NAMES, ax=ax).images[0].get_array()
    assert shown[0, 1] == pytest.approx(naive.information_matrix(naive.discretize(X))[7, 2])
    with pytest.raises(ValueError, match="3 names, for 12 features"):
        plot.redundancy(X, [7, 2], NAMES[:3], ax=ax)


def test_new_axes_are_made_when_none_are_given():
    ax = plot.redundancy(X, [0, 1])
    assert ax.figure is pyplot.gcf()
    pyplot.close()


def test_a_comparison_draws_each_method_and_hollows_what_is_clearly_worse():
    scores = {"_good$": np.full((5, 2), 0.9), "poor": np.array([[0.5, 0.9]] * 5)}
    stability = {"_good$": np.array([0.7, 0.8]), "poor": np.array([0.1, 0.2])}
    splits = ((np.arange(8), np.arange(8, 10)),) * 5
    result = gpufs.Comparison(np.array([5, 10]), scores, stability, splits, "accuracy")
    ax = gpufs.plot.comparison(result, ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(scores)
    hollow = [line for line in ax.lines if line.get_markerfacecolor() == "white"]
    assert [list(line.get_ydata()) for line in hollow] == [[], [0.5]]
    ax = gpufs.plot.comparison(result, what="stability", ax=Figure().subplots())
    assert [list(line.get_ydata()) for line in ax.lines] == [[0.7, 0.8], [0.1, 0.2]]
