import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpufs import MRMR
from gpufs.similarity.information import MutualInformation
from tests import naive, problems


def test_the_published_picks_on_colon(backend, load):
    X, y = load("colon_discrete")
    difference = MRMR(10).fit(X, y)
    assert set(difference.order_[:10]) == {512, 764, 1324, 1380, 1411, 1422, 1581, 1670, 1671, 1971}
    in_bits = difference.relevance_[[764, 1422, 512]] / np.log(2)
    assert_allclose(in_bits, [0.375, 0.337, 0.321], atol=5e-4)
    quotient = MRMR(10, criterion="quotient").fit(X, y)
    assert quotient.order_[:10].tolist() == [764, 1122, 1771, 285, 466, 376, 512, 1324, 1971, 1411]


@pytest.mark.parametrize("criterion", ["difference", "quotient"])
@pytest.mark.parametrize("seed", range(3))
def test_the_order_follows_the_definition(backend, criterion, seed):
    X, y = problems.study(seed, 90, 30)
    D = naive.discretize(X)
    Q, s = naive.information_matrix(D), naive.information(D, y)
    combine = np.subtract if criterion == "difference" else np.divide
    picks = [s.argmax()]
    while True:
        score = combine(s, Q[picks].mean(axis=0))
        others = [j for j in np.argsort(-score) if j not in picks]
        if len(picks) == 8:
            break
        picks.append(others[0])
    assert MRMR(8, criterion=criterion).fit(X, y).order_.tolist() == picks + others


@pytest.mark.parametrize("criterion", ["difference", "quotient"])
def test_copies_and_then_constants_rank_last(backend, criterion):
    a, b, z = [0, 0, 0, 1, 1, 1, 1, 1], [0, 1, 0, 0, 1, 0, 1, 1], [0, 1] * 4
    selector = MRMR(5, criterion=criterion).fit(np.c_[[1] * 8, a, a, z, b], [0] * 4 + [1] * 4)
    assert selector.order_.tolist() == [1, 4, 3, 2, 0]
    assert selector.copy_of_.tolist() == [-1, -1, 1, -1, -1]


def test_only_k_rows_are_computed(monkeypatch):
    rows, sizes = MutualInformation.rows, []
    monkeypatch.setattr(MutualInformation, "rows", lambda s, f: sizes.append(f.size) or rows(s, f))
    MRMR(7).fit(*problems.study(0))
    assert sum(sizes) == 7


@pytest.mark.parametrize("selector", [MRMR(0), MRMR(None), MRMR(2, criterion="MID")])
def test_a_bad_option_is_named(selector):
    with pytest.raises(ValueError, match=r"(n_features_to_select|criterion) must be"):
        selector.fit(*problems.study(0))
