"""Supports of thousands of features: their exact solve, and the memory that they take."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpufs
from gpufs._utils import memory
from gpufs.backends.numba import few_samples, many_samples
from gpufs.backends.numpy import qpfs as smo
from gpufs.qpfs import rows, solver
from gpufs.similarity import levels
from gpufs.similarity.given import GivenSimilarity
from tests import naive, problems


def use_tiles_of(n_bytes, monkeypatch):
    for module in (gpufs.backends.current(), few_samples, many_samples):
        monkeypatch.setattr(module, "TILE_BYTES", n_bytes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_samples", "n_features", "megabytes"),
    [
        pytest.param(190, 60_000, 20, id="few samples, whose rows do not all fit"),
        pytest.param(1000, 20_000, 12, id="planes that outweigh the limit"),
        pytest.param(8200, 5000, 36, id="rows that make room for a block"),
        pytest.param(2000, 2000, 12, id="all of Q would not fit"),
        pytest.param(2000, 1400, 32, id="all of Q is held"),
    ],
)
def test_a_fit_stays_within_its_limit_and_the_packed_levels(
    n_samples, n_features, megabytes, monkeypatch
):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(n_samples, n_features), dtype=np.int8)
    y = X[:, :5].sum(axis=1) > 5
    expected = gpufs.QPFS().fit(X, y)  # which also compiles
    use_tiles_of(1 << 20, monkeypatch)

    tracemalloc.start()
    found = gpufs.QPFS(memory_limit=f"{megabytes} MB").fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= megabytes * 1e6 + 3 * 8 * -(-n_samples // 64) * n_features
    assert_array_equal(found.order_, expected.order_)
    assert_allclose(found.weights_, expected.weights_, atol=1e-12)


@pytest.mark.parametrize("n_kept", [0, 10, 30])
def test_a_block_computes_only_what_no_kept_row_holds(backend, n_kept, monkeypatch):
    monkeypatch.setattr(rows, "_LARGEST_RECOMPUTED", 0)
    device = gpufs.backends.current()
    monkeypatch.setattr(device, "TILE_BYTES", 2000)
    Q, s = map(np.array, zip(problems.convex(0, 40), problems.convex(1, 40), strict=True))
    given = GivenSimilarity(device, Q, s)
    rng = np.random.default_rng(0)
    shuffled = np.array([rng.permutation(40), rng.permutation(40)])
    features = shuffled[:, :30]
    weights = np.zeros((2, 1, 40))
    weights[0, 0, shuffled[0, 30 - n_kept :]] = 1  # with ten rows from outside the block
    weights[1, 0, shuffled[1, :n_kept]] = 1
    cache = rows.RowCache(given, 10**6)
    cache.times(device.to_device(weights))

    sizes, compute = [], given.block
    monkeypatch.setattr(given, "block", lambda some: sizes.append(some.shape[1]) or compute(some))
    block = device.to_host(cache.block(device.to_device(features)))
    assert sum(sizes) == 30 - n_kept
    for fold, members in enumerate(features):
        assert_allclose(block[fold], Q[fold][np.ix_(members, members)], atol=1e-14)


def test_rows_that_made_room_for_a_block_are_computed_again(backend):
    device = gpufs.backends.current()
    Q, s = problems.convex(0, 40)
    weights = np.random.default_rng(0).random((1, 1, 40))
    cache = rows.RowCache(GivenSimilarity(device, Q, s), Q.nbytes)
    for n_bytes in (0, 0, 1, 10**6):
        cache.make_room(n_bytes)
        assert_allclose(device.to_host(cache.times(device.to_device(weights))), weights @ Q)


@pytest.mark.parametrize("spread", [0.01, 1e4], ids=["iterated", "factored"])
def test_a_large_support_is_factored_only_if_iterating_is_slow(spread, monkeypatch):
    monkeypatch.setattr(smo, "_LARGEST_FACTORED_FIRST", 0)
    factored, factor = [], smo._solve_by_factoring
    monkeypatch.setattr(smo, "_solve_by_factoring", lambda *a: factored.append(1) or factor(*a))
    size, theta = 800, 0.3
    rng = np.random.default_rng(0)
    F = rng.normal(size=(size // 2, size))
    Q = np.diag(rng.uniform(0.1, 1, size)) + spread * F.T @ F / size
    expected = rng.dirichlet(np.full(size, 20))
    relevance = (1 - theta) / theta * Q @ expected + 0.1  # which makes their gradient level
    weights = np.full(size, 1 / size)
    smo.solve_one_support(partial(smo.submatrix, Q), relevance, theta, weights)
    assert_allclose(weights, expected, atol=1e-12, rtol=0)
    assert bool(factored) == (spread > 1)


@pytest.mark.parametrize("n_samples", [60, 2000])
def test_planes_paired_a_few_at_a_time_give_the_same_information(backend, n_samples, monkeypatch):
    X, y = problems.study(0, n_samples, 30)
    D = naive.discretize(X)
    Q, s = naive.information_matrix(D), naive.information(D, y)
    monkeypatch.setattr(levels, "_LEAST_TAKEN", 7)
    monkeypatch.setattr(gpufs.backends.current(), "TILE_BYTES", 400)
    assert_allclose(gpufs.mutual_info_matrix(X), Q, atol=1e-6)
    found = gpufs.QPFS().fit(X, y)
    assert found.theta_ == pytest.approx(Q.mean() / (Q.mean() + s.mean()), abs=1e-9)
    assert naive.violation(Q, s, found.theta_, found.weights_) < 1e-6


@pytest.mark.parametrize("shape", [(60, 700), (8200, 140)], ids=["few samples", "many samples"])
def test_columns_prepared_a_tile_at_a_time_give_numpys_information(shape, monkeypatch):
    X, _ = problems.study(0, *shape)
    with gpufs.use_backend("numpy"):
        expected = gpufs.mutual_info_matrix(X)
    use_tiles_of(20_000, monkeypatch)
    monkeypatch.setattr(levels, "_LEAST_TAKEN", 1000)
    assert_array_equal(gpufs.mutual_info_matrix(X), expected)


@pytest.mark.slow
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
