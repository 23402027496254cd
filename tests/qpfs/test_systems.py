"""The paper's other three systems: the standard form, and either solver with Nyström."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpufs import QPFS, qpfs_path
from gpufs.qpfs import standard
from gpufs.qpfs.batch import draw_seed
from tests import naive, problems


def matrices(X, y):
    D = naive.discretize(X)
    return naive.information_matrix(D), naive.information(D, y)


@pytest.mark.parametrize("theta", [0.0, 0.2, "auto", 1.0])
def test_both_solvers_agree_when_Q_is_positive_semidefinite(backend, theta):
    X, y = problems.study(0, 200, 30)
    assert np.linalg.eigvalsh(matrices(X, y)[0])[0] > 0
    smo, qp = (QPFS(theta=theta, solver=solver).fit(X, y) for solver in ("smo", "qp"))
    assert qp.objective_ == pytest.approx(smo.objective_, abs=1e-12)
    assert_array_equal(qp.order_, smo.order_)


@pytest.mark.parametrize("rank", [5, 40])
def test_clarabel_finds_the_optimum_without_smo(rank):
    rng = np.random.default_rng(rank)
    factor, extra, s = rng.normal(size=(rank, 40)), rng.random(40), rng.random(40)
    weights, _ = standard._solve(factor, extra, s, 0.6, 100)
    assert naive.violation(factor.T @ factor + np.diag(extra), s, 0.6, weights) < 1e-6


def test_the_standard_form_drops_negative_eigenvalues(backend):
    X, y = problems.study(1, 16, 200)
    found = QPFS(theta=0.3, solver="qp").fit(X, y)
    kept = naive.alike_to(X) < 0
    Q, s = matrices(X[:, kept], y)
    values, vectors = np.linalg.eigh(Q)
    assert values[0] < -1e-3
    Q = (vectors * values.clip(0)) @ vectors.T
    assert found.objective_ == pytest.approx(
        naive.objective(Q, s, 0.3, naive.solve(Q, s, 0.3)), abs=1e-7
    )


@pytest.mark.parametrize("solver", ["smo", "qp"])
def test_nystrom_follows_its_formula(backend, solver):
    X, y = problems.study(2, 100, 60)
    Q, s = matrices(X, y)
    sample = np.random.default_rng(draw_seed(7)).permutation(60)[:15]
    approximate = Q[:, sample] @ np.linalg.inv(Q[np.ix_(sample, sample)]) @ Q[sample]
    np.fill_diagonal(approximate, Q.diagonal())
    found = QPFS(theta=0.4, solver=solver, nystrom=0.25, random_state=7).fit(X, y)
    assert_allclose(found.weights_, naive.solve(approximate, s, 0.4), atol=1e-6)


@pytest.mark.parametrize(
    "options", [{"solver": "qp"}, {"nystrom": 0.3}, {"solver": "qp", "nystrom": 0.3}]
)
def test_a_path_equals_fresh_fits(options):
    X, y = problems.messy(0)
    path = qpfs_path(X, y, [0.3, 0.6], cv=2, **options)
    for fold, k in np.ndindex(2, 2):
        train = path.splits[fold][0]
        fresh = QPFS(1, theta=path.thetas[fold, k], **options).fit(X[train], y[train])
        assert_array_equal(path.order[fold, k], fresh.order_)


def test_a_standard_form_that_cannot_fit_is_refused_at_once():
    with pytest.raises(MemoryError, match=r"solver='qp' on 500,000 features needs .*solver='smo'"):
        QPFS(solver="qp").fit(np.zeros((4, 500_000)), [0, 0, 1, 1])


@pytest.mark.parametrize("rate", [0, 1.5, "0.1", True])
def test_a_bad_rate_is_named(rate):
    with pytest.raises(ValueError, match="nystrom must be above 0 and at most 1"):
        QPFS(nystrom=rate).fit(*problems.study(0))
