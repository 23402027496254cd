"""Supports of thousands of features: their exact solve, and the memory that they take."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpufs
from gpufs._utils import memory
from gpufs.qpfs import solver
from tests import naive, problems


def test_a_large_support_takes_no_more_memory_than_the_guard_asks_for(monkeypatch):
    rng = np.random.default_rng(0)
    n_features = 5000  # enough that the block of Q outweighs all else
    X, y = rng.normal(size=(600, n_features)), np.arange(600) % 2
    gpufs.QPFS(1).fit(X[:, :2000], y)  # compiling is not the subject
    asked = []
    monkeypatch.setattr(memory, "require", lambda n_bytes, *_: asked.append(n_bytes))

    tracemalloc.start()
    selector = gpufs.QPFS(1, theta=0.001, memory_limit="10MB").fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.count_nonzero(selector.weights_) > solver._LARGEST_COPIED
    assert selector.kkt_violation_ < 1e-14
    assert peak <= max(asked) <= 1.01 * 3 * 4 * n_features**2


def test_a_working_set_that_cannot_fit_is_refused(monkeypatch):
    backend = gpufs.backends.current()
    monkeypatch.setattr(backend, "BATCH_BYTES", 1000)
    monkeypatch.setattr(backend, "free_bytes", lambda: 10**6)
    with pytest.raises(MemoryError, match=r"working set of 40 features.*larger theta") as caught:
        gpufs.QPFS().fit(*problems.study(0))
    assert caught.value.option == "theta"


def test_a_solve_in_place_is_exact_for_every_fold_and_theta(backend, monkeypatch):
    monkeypatch.setattr(solver, "_LARGEST_COPIED", 0)
    Q, s = map(np.array, zip(problems.convex(0, 30), problems.convex(1, 30), strict=True))
    path = gpufs.solve_qpfs(Q, s, [0.1, 0.6, 1.0])
    assert path.kkt_violation.max() < 1e-14
    for (k, t), theta in np.ndenumerate(path.thetas):
        assert_allclose(path.weights.toarray()[k, t], naive.solve(Q[k], s[k], theta), atol=1e-7)


@pytest.mark.parametrize("measure", ["mutual_info", "correlation"])
def test_blocks_built_from_many_tiles_give_the_same_weights(backend, measure, monkeypatch):
    X, y = problems.study(0, 60, 90)
    expected = gpufs.qpfs_path(X, y, 0.1, cv=2, measure=measure)
    monkeypatch.setattr(gpufs.backends.current(), "TILE_BYTES", 8000)
    found = gpufs.qpfs_path(X, y, 0.1, cv=2, measure=measure)
    assert_allclose(found.weights.toarray(), expected.weights.toarray(), atol=1e-12)
