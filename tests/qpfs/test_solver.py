"""solve_qpfs, against an independent solver and the optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import gpufs
from tests import naive, problems

pytestmark = pytest.mark.usefixtures("backend")


@pytest.mark.parametrize("size", [1, 2, 30, 90])
def test_the_optimum_matches_clarabel(size):
    Q, s = problems.convex(size, size)
    thetas = [0.0, 0.3, 0.8, 1.0]
    path = gpufs.solve_qpfs(Q, s, thetas)
    assert path.converged.all()
    for k, (theta, weights) in enumerate(zip(thetas, path.weights.toarray()[0], strict=True)):
        assert_allclose(weights, naive.solve(Q, s, theta), atol=1e-6)
        assert path.objective[0, k] == pytest.approx(
            naive.objective(Q, s, theta, weights), abs=1e-13
        )
        assert naive.violation(Q, s, theta, weights) < 1e-13


@pytest.mark.parametrize("seed", range(5))
def test_an_indefinite_problem_ends_at_a_stationary_point(seed):
    rng = np.random.default_rng(seed)
    Q, s = rng.random((150, 150)), rng.random(150)
    Q += Q.T
    path = gpufs.solve_qpfs(Q, s, 0.2)
    weights = path.weights.toarray()[0, 0]
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1, abs=1e-12)
    assert naive.violation(Q, s, 0.2, weights) == pytest.approx(
        path.kkt_violation.item(), abs=1e-14
    )
    assert path.converged.item()


def test_a_singular_problem_is_still_certified():
    factor = np.random.default_rng(0).random((3, 40))
    Q, s = factor.T @ factor, factor[0]
    weights = gpufs.solve_qpfs(Q, s, 0.4).weights.toarray()[0, 0]
    assert naive.violation(Q, s, 0.4, weights) <= 1e-7


def test_a_support_larger_than_a_thread_blocks_memory():
    diagonal = np.linspace(1, 2, 2100)
    path = gpufs.solve_qpfs(np.diag(diagonal), np.ones(2100), 0.5, tol=1e-5)
    assert_allclose(path.weights.toarray()[0, 0], 1 / diagonal / np.sum(1 / diagonal), rtol=1e-9)


def test_a_batch_equals_its_problems_one_at_a_time():
    Q, s = (
        np.array(field) for field in zip(*(problems.convex(k, 80) for k in range(3)), strict=True)
    )
    thetas = np.array([[0.1, 0.5], [0.9, 0.2], [0.3, 0.3]])
    batch = gpufs.solve_qpfs(Q, s, thetas)
    assert batch.weights.shape == batch.order.shape == (3, 2, 80)
    for at, theta in np.ndenumerate(thetas):
        alone = gpufs.solve_qpfs(Q[at[0]], s[at[0]], theta)
        assert_allclose(batch.weights.toarray()[at], alone.weights.toarray()[0, 0], atol=1e-14)
        assert_array_equal(batch.order[at], alone.order[0, 0])
        assert batch.n_iter[at] == alone.n_iter.item()


def test_a_batch_may_share_its_matrix_or_its_vector():
    (Q, s), (other_Q, other_s) = problems.convex(0, 10), problems.convex(1, 10)
    for shared, alone in [((Q, [s, other_s]), (Q, other_s)), (([Q, other_Q], s), (other_Q, s))]:
        expected = gpufs.solve_qpfs(*alone).objective[0]
        assert_allclose(gpufs.solve_qpfs(*shared).objective[1], expected)


def test_the_public_pieces_add_up_to_the_selector():
    X, y = problems.messy(0)
    path = gpufs.solve_qpfs(gpufs.mutual_info_matrix(X), gpufs.mutual_info(X, y))
    selector = gpufs.QPFS(3).fit(X, y)
    assert path.thetas.item() == pytest.approx(selector.theta_, abs=1e-7)
    assert_array_equal(path.order[0, 0], selector.order_)


def test_ties_go_by_index_and_the_rest_by_gradient():
    s = np.array([0.1, 1, 0.2, 1 + 1e-12, 0.2 + 1e-12, 0.9, 0.3])
    assert gpufs.solve_qpfs(np.eye(7), s, 0.6).order[0, 0].tolist() == [1, 3, 5, 6, 2, 4, 0]


def test_running_out_of_steps_warns_and_reports_the_true_certificate():
    Q, s = problems.convex(0, 50)
    with pytest.warns(ConvergenceWarning, match="1 of 2 problems.*max_iter"):
        path = gpufs.solve_qpfs(Q, s, [0.1, 1.0], max_iter=3)
    assert path.converged.tolist() == [[False, True]]
    assert path.n_iter.tolist() == [[3, 0]]
    weights = path.weights.toarray()[0, 0]
    assert path.kkt_violation[0, 0] == pytest.approx(naive.violation(Q, s, 0.1, weights))


@pytest.mark.parametrize(
    ("Q", "s", "theta", "message"),
    [
        (np.eye(3), np.ones(2), 0.5, "Q must be 2 × 2"),
        (np.ones(3), np.ones(3), 0.5, "Q must be 2-D"),
        ([[1, 2], [0, 1]], [1, 1], 0.5, r"symmetric, but Q\[0, 1\] is 2 and Q\[1, 0\] is 0"),
        ([[1, 0], [0, np.nan]], [1, 1], 0.5, r"Q\[1, 1\] is NaN"),
        (np.eye(2), [1, -np.inf], 0.5, r"s\[1\] is NaN or infinite"),
        (np.eye(2), ["a", "b"], 0.5, "s must hold real numbers"),
        (np.ones((2, 2, 2)), np.ones((3, 2)), 0.5, "2 matrices Q, but 3 vectors s"),
        (np.zeros((2, 2)), [0, 0], 0.5, "all zero"),
        (np.eye(2), [-1, -1], "auto", "Give theta a value"),
        (np.eye(2), [1, 1], [0.5, 1.5], "from 0 to 1; got 1.5"),
        (np.eye(2), [1, 1], np.nan, "from 0 to 1; got nan"),
        (np.eye(2), [1, 1], [], "'auto' or numbers"),
        (np.eye(2), [1, 1], [[0.1], [0.2]], "one row for each of the 1 problems"),
    ],
)
def test_bad_input_is_named(Q, s, theta, message):
    with pytest.raises(ValueError, match=message):
        gpufs.solve_qpfs(Q, s, theta)
