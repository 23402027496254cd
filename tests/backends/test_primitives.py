"""The back ends' selecting primitives, against plain sorts. Results would not show every fault."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpufs import backends
from gpufs.backends.interface import GreedyRule, GreedySearch

pytestmark = pytest.mark.usefixtures("backend")


def call(primitive, *arguments):
    module = backends.current()
    moved = (module.to_device(a) if isinstance(a, np.ndarray) else a for a in arguments)
    return module.to_host(getattr(module, primitive)(*moved))


@pytest.mark.parametrize("share", [0, 0.1, 1])
@pytest.mark.parametrize("n_columns", [1, 255, 700])
def test_marked_columns_come_first_and_are_padded_with_others(n_columns, share):
    marks = np.random.default_rng(0).random((3, n_columns)) < share
    width = marks.sum(axis=1).max()
    expected = [[*np.flatnonzero(row), *np.flatnonzero(~row)][:width] for row in marks]
    assert call("marked_first", marks).tolist() == expected


@pytest.mark.parametrize("seed", range(8))
def test_a_working_set_adds_the_least_gradients_and_breaks_ties_by_index(seed):
    rng = np.random.default_rng(seed)
    shape, least_added = (2, 3, rng.integers(1, 900)), int(rng.integers(1, 80))
    gradient = rng.normal(size=shape).round(rng.choice([0, 1, 15]))  # gives −0.0 too
    gradient[rng.random(shape) < rng.choice([0.1, 0.95])] = np.inf
    weights = (rng.random(shape) < rng.choice([0.01, 0.3])) * (gradient < np.inf) * 1.0
    wanted = np.array([[True, False, True], [True, True, False]])

    expected = np.zeros(shape, bool)
    for at in map(tuple, np.argwhere(wanted)):
        expected[at] = weights[at] > 0
        others = [j for j in np.argsort(gradient[at], kind="stable") if not expected[at][j]]
        added = others[: max(least_added, expected[at].sum())]
        expected[at][[j for j in added if gradient[at][j] < np.inf]] = True
    assert_array_equal(call("working_sets", gradient, weights, wanted, least_added), expected)


def test_the_greedy_pick_is_the_first_that_ties_with_the_best():
    module, relevance = backends.current(), np.zeros((3, 800))
    relevance[0, [300, 700]] = 1, 1 + 5e-10
    relevance[1, [5, 260, 270, 799]] = 1 - 8e-10, 1 - 8e-10, 1, 1 + 8e-10
    relevance[2, [0, 799]] = 1, 1 + 2e-9
    search = GreedySearch(
        module.to_device(relevance),
        module.xp.zeros((3, 800)),
        module.xp.zeros((3, 800)),
        module.xp.zeros((1, 3, 1), np.int64),
        module.xp.zeros((1, 3)),
        module.greedy_workspace(3, 800),
    )
    picks, rows = search.picks[0], module.xp.zeros((3, 1, 800))
    for expected in ([300, 270, 799], [700, 799, 0]):
        module.greedy_step(search, rows, 0, GreedyRule.MINUS_MEAN, -1)
        assert module.to_host(picks)[:, 0].tolist() == expected


def test_equal_greedy_scores_go_by_relevance_and_then_by_index():
    module = backends.current()
    relevance, rows = np.zeros((1, 800)), np.ones((1, 1, 800))
    tied = [3, 290, 520, 799]
    relevance[0, tied] = rows[0, 0, tied] = 0.25, 0.5, 0.75, 0.5 + 5e-10
    relevance[0, 400] = 0.9  # the most relevant, but with a lower score
    search = GreedySearch(
        relevance=module.to_device(relevance),
        redundancy=module.to_device(rows[0]),
        scores=module.xp.zeros((1, 800)),
        picks=module.xp.zeros((2, 1, 1), np.int64),
        scores_of_picks=module.xp.zeros((2, 1)),
        workspace=module.greedy_workspace(1, 800),
    )
    picks = search.picks[1]
    for expected in (520, 290, 799, 3, 400):
        module.greedy_step(search, module.xp.zeros((1, 1, 800)), 1, GreedyRule.MINUS_MEAN, -1)
        assert module.to_host(picks).item() == expected


@pytest.mark.parametrize("size", [3, 130])
def test_the_exact_solve_drops_a_feature_whose_weight_would_be_negative(size):
    """With Q = I and θ = ½, the weights are s plus a constant."""
    module = backends.current()
    relevance = np.r_[-1.0, np.linspace(0, 1 / size, size - 1)]
    weights = module.to_device(np.full((1, 2, size), 1 / size))
    arrays = np.eye(size)[None], relevance[None], np.array([[0.5, 1.0]])
    module.solve_on_support(*map(module.to_device, arrays), weights)
    solved, singular = module.to_host(weights)[0]
    kept = relevance[1:] + (1 - relevance[1:].sum()) / (size - 1)
    assert_allclose(solved, np.r_[0, kept], atol=1e-14)
    assert_array_equal(singular, 1 / size)


@pytest.mark.parametrize("n_sides", [1, 3, 14])
@pytest.mark.parametrize("size", [1, 2, 7, 8, 61])
def test_shifted_systems_are_solved_even_if_the_matrices_are_singular(size, n_sides):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(3, size, 5))
    factors[2] = 0.0
    matrices, sides = factors @ factors.mT, rng.normal(size=(3, size, n_sides))
    shifts = rng.uniform(0.1, 2, size=(2, 3))
    expected = np.linalg.solve(matrices + shifts[:, :, None, None] * np.eye(size), sides[None])
    assert_allclose(call("solve_shifted", matrices, shifts, sides), expected, atol=1e-11)


def test_a_shift_that_is_lost_in_rounding_still_gives_a_solution():
    factors = np.random.default_rng(0).normal(size=(4, 60, 5))
    matrices, sides = factors @ factors.mT, factors[:, :, :2]
    (found,) = call("solve_shifted", matrices, np.full((1, 4), 1e-18), sides)
    assert_allclose(matrices @ found, sides, atol=1e-9)
