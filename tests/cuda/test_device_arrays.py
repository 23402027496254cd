"""Layer 3: the real `cupy` back end, and CuPy arrays as input.

Every test that takes the `backend` fixture belongs to this layer too.
"""

import importlib
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import gpufs
from gpufs.backends import cuda_sources
from gpufs.backends.host import to_host
from gpufs.backends.interface import LinearProblems
from gpufs.cli import agreement
from tests import problems
from tests.cuda import device
from tests.cuda import traffic as cuda_traffic


@pytest.fixture
def traffic(cupy):
    """Counts of the stand-in's copies and launches."""
    with gpufs.use_backend("cupy"):
        cuda_traffic.reset()
        yield cuda_traffic.counts


def test_array_functions_give_back_what_they_were_given(backend, cupy):
    X, y = problems.messy(0)
    on_device = cupy.asarray(X), cupy.asarray(y)
    for function, n in [
        (gpufs.discretize, 1),
        (gpufs.mutual_info, 2),
        (gpufs.mutual_info_matrix, 1),
    ]:
        expected, found = function(*(X, y)[:n]), function(*on_device[:n])
        assert isinstance(expected, np.ndarray)
        assert isinstance(found, cupy.ndarray)
        assert_array_equal(found.get(), expected)


@pytest.mark.parametrize("measure", ["mutual_info", "correlation"])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_the_selector_takes_strided_device_arrays(backend, cupy, measure, dtype):
    X, y = problems.study(1)
    X = (100 * X).astype(dtype)
    on_device = cupy.asarray(X.T.copy()).T[:, ::2]
    expected = gpufs.QPFS(5, measure=measure).fit(X[:, ::2], y)
    found = gpufs.QPFS(5, measure=measure).fit(on_device, cupy.asarray(y))
    assert isinstance(found.weights_, np.ndarray)
    assert_array_equal(found.order_, expected.order_)
    assert_array_equal(found.transform(on_device).get(), expected.transform(X[:, ::2]))
    with pytest.raises(ValueError, match="has 3 features"):
        found.transform(on_device[:, :3])


def test_solve_qpfs_takes_device_arrays(backend, cupy):
    Q, s = problems.convex(0, 20)
    found = gpufs.solve_qpfs(cupy.asarray(Q), cupy.asarray(s), cupy.asarray([0.2, 0.6]))
    assert_array_equal(found.order, gpufs.solve_qpfs(Q, s, [0.2, 0.6]).order)


def test_infinity_on_the_device_is_located(cupy):
    X = np.ones((4, 3))
    X[2, 1] = np.inf
    with pytest.raises(ValueError, match="infinity in row 2, column 1"):
        gpufs.discretize(cupy.asarray(X))


def test_device_data_never_passes_through_the_host(cupy, traffic):
    X, y = problems.study(0, 400, 100)
    on_device = cupy.asarray(X)
    selector = gpufs.QPFS(50).fit(X, y)
    traffic.clear()
    gpufs.discretize(on_device)
    gpufs.mutual_info_matrix(on_device)
    selector.transform(on_device)
    assert traffic["to_host"] < 100


def test_one_launch_serves_every_fold_and_theta(traffic):
    X, y = problems.study(0)
    gpufs.qpfs_path(X, y, np.linspace(0.1, 0.9, 5), cv=6)
    assert traffic["summarize"] == traffic["assign_levels"] == traffic["pack"] == 1
    assert 1 <= traffic["smo"] <= 5  # rounds, for 30 problems


def test_a_job_too_large_for_the_free_memory_goes_in_smaller_chunks(traffic, monkeypatch):
    X, y = problems.study(0)
    expected = gpufs.qpfs_path(X, y, [0.3, 0.6], cv=6)
    monkeypatch.setattr(gpufs.backends.current(), "free_bytes", lambda: 60_000)
    traffic.clear()
    assert_array_equal(gpufs.qpfs_path(X, y, [0.3, 0.6], cv=6).order, expected.order)
    assert traffic["summarize"] > 1


def test_admm_takes_one_launch_a_step_and_meets_the_host_only_at_checks(traffic):
    X, y = problems.study(0, 60, 10)
    options = {"cv": 3, "solver": "admm", "finish": False, "tol": 1e-300}
    met = []
    for n_steps in (1, 50):
        traffic.clear()
        with pytest.warns(ConvergenceWarning):
            gpufs.l1svm_path(X, y, [0.5, 1.0], max_iter=n_steps, **options)
        assert traffic["admm_step"] == n_steps
        met.append(traffic["waits"])
    assert met[1] <= met[0]


def on_device(X):
    return importlib.import_module("cupyx.scipy.sparse").csr_matrix(X)


SPARSE_SELECTORS = [
    gpufs.QPFS(5, rank_by="contribution"),
    gpufs.QPFS(5, measure="signed_correlation"),
    gpufs.MRMR(5, binning="quantile", n_bins=20),
    gpufs.JMI(5),
]


@pytest.mark.parametrize(
    "selector", [*SPARSE_SELECTORS, gpufs.L1SVC(0.05, standardize=True, impute=True)], ids=repr
)
def test_a_sparse_matrix_on_the_device_gives_the_hosts_answers(backend, cupy, selector):
    X, y = problems.cells(0)
    expected = clone(selector).fit(X, y)
    found = clone(selector).fit(on_device(X), y)
    assert_array_equal(found.order_, expected.order_)
    assert_array_equal(
        to_host(found.transform(on_device(X))).toarray(), expected.transform(X).toarray()
    )
    if hasattr(found, "predict"):
        assert_array_equal(found.predict(on_device(X)), expected.predict(X))


@pytest.mark.parametrize("selector", SPARSE_SELECTORS, ids=repr)
def test_a_sparse_matrix_stays_on_the_device(cupy, traffic, monkeypatch, selector):
    X, y = problems.cells(0, with_gaps=False)
    X = on_device(abs(X))
    monkeypatch.setattr(type(X), "get", lambda _: pytest.fail("X went to the host"))
    logs = gpufs.CountTransformer().fit_transform(X)
    assert isinstance(clone(selector).fit(logs, y).transform(logs), type(X))
    gpufs.error_curve(selector, logs, y, n_features=[2], cv=2)


@pytest.mark.slow
@pytest.mark.parametrize("selector", [gpufs.QPFS(3), gpufs.JMI(3)], ids=repr)
def test_sparse_information_takes_eight_bytes_a_stored_value(cupy, traffic, selector):
    """Every stored value is listed. Denser data tells their cost from that of rows and tiles."""
    rng = np.random.default_rng(0)
    y = np.arange(40_000) % 3
    draws = rng.random((len(y), 400), np.float32)
    n_stored, peaks = [], []
    for density in (0.04, 0.14):
        X = on_device(sparse.csr_array(draws < density, dtype=np.float32)).tocsc()
        cuda_traffic.reset()
        clone(selector).fit(X, y)
        n_stored.append(X.nnz)
        peaks.append(traffic["peak"])
        del X
    assert np.diff(peaks) / np.diff(n_stored) == pytest.approx(8, abs=0.25)
    assert peaks[1] < 8 * n_stored[1] + (12 << 20)


def test_infinity_in_a_sparse_matrix_on_the_device_is_located(cupy):
    X = sparse.csr_array(([1.0, np.inf], ([0, 2], [2, 1])), (4, 3))
    with pytest.raises(ValueError, match="infinity in row 2, column 1"):
        gpufs.discretize(on_device(X))


@pytest.mark.slow
def test_launches_and_waits_stay_within_their_budgets_at_full_size(cupy, traffic):
    X, y = gpufs.datasets.make_microarray()
    X = cupy.asarray(X)
    gpufs.mutual_info_matrix(X[:, :2000])  # the width changes no count
    assert traffic["launches"] <= 25
    traffic.clear()
    gpufs.QPFS().fit(X, y)
    assert traffic["launches"] <= 400
    assert traffic["waits"] <= 35
    traffic.clear()
    gpufs.MRMR(400).fit(X, y)
    assert traffic["launches"] <= 900


def test_scoring_takes_one_launch_a_size_and_waits_no_more_for_more_problems(traffic):
    X, y = problems.study(0)
    waits = []
    for n_folds, sizes in [(2, [4]), (6, [1, 2, 3, 4])]:
        traffic.clear()
        gpufs.error_curve(gpufs.MRMR(1), X, y, n_features=sizes, cv=n_folds)
        assert traffic["fit_linear"] == len(sizes)
        waits.append(traffic["waits"])
    assert waits[0] == waits[1]


def test_a_tall_models_weights_do_not_depend_on_what_shares_its_launches(cupy, traffic):
    """The emulator shuffles the warps differently for each number of blocks."""
    X, y = problems.study(0, 2500, 6)
    module = gpufs.backends.current()
    signs = np.where(y == np.arange(3)[:, None], 1.0, -1.0)
    found = []
    for n_problems in (1, 3):
        samples, targets, costs = map(
            cupy.asarray, (X[None], signs[None, :n_problems], y[None] + 1.0)
        )
        weights = cupy.zeros((1, n_problems, 6))
        assert module.fit_linear(
            LinearProblems(samples, None, targets, costs, True), 6, weights
        ).all()
        found.append(weights.get()[0, 0])
    assert_array_equal(*found)
    assert traffic["sum_slices"] > traffic["fit_linear"] == 0


def test_the_stand_in_counts_the_most_memory_held_at_once(cupy, traffic):
    cuda_traffic.reset()
    view = cupy.zeros(1000)[:10]  # which keeps the whole alive
    for _ in range(3):
        cupy.zeros(500, np.int32)
    del view
    cupy.zeros(1000)
    assert traffic["peak"] == 8 * 1000 + 4 * 500


def test_the_stand_in_counts_the_waits_that_cupy_hides(cupy, traffic):
    values = cupy.arange(4.0)
    for wait in [
        lambda: values[values > 1],
        lambda: values.__setitem__(values > 1, 0),
        lambda: cupy.nonzero(values),
        lambda: cupy.argsort(values),
        lambda: values[0].item(),
    ]:
        traffic.clear()
        wait()
        assert traffic["waits"] == 1
    traffic.clear()
    values[1:].reshape(3, 1).T + 1
    assert (traffic["launches"], traffic["waits"]) == (1, 0)


def test_the_stand_in_leaves_with_its_block():
    real = pytest.importorskip("cupy")
    device.need_compiler()
    from tests.cuda import standin

    with standin.installed() as stand_in, gpufs.use_backend("cupy"):
        assert gpufs.backends.current().xp is stand_in
    assert sys.modules["cupy"] is real
    assert getattr(sys.modules.get("gpufs.backends.cupy"), "xp", real) is real


def test_gpufs_check_runs_every_kernel(traffic):
    for problem in agreement.PROBLEMS.values():
        assert agreement.difference(problem, "cupy") is None
    assert set(traffic) >= {kernel for names in cuda_sources.KERNELS.values() for kernel in names}


@pytest.mark.parametrize("fault", ["host", "dtype", "layout"])
def test_a_launch_refuses_an_array_that_the_kernel_would_misread(cupy, fault):
    from gpufs.backends.cupy import pack

    levels = {
        "host": np.zeros((1, 4, 2), np.uint8),
        "dtype": cupy.zeros((1, 4, 2), np.int32),
        "layout": cupy.zeros((1, 4, 4), np.uint8)[:, :, ::2],
    }[fault]
    with pytest.raises(TypeError, match="`levels` as a C-contiguous CuPy array of uint8"):
        pack(levels, cupy.asarray(np.array([4], np.int32)), 3)


def test_the_stand_in_is_strict(cupy, traffic):
    on_device, on_host = cupy.zeros(3), np.zeros(3)
    for misuse in [
        lambda: on_device + on_host,
        lambda: on_host * on_device,
        lambda: np.asarray(on_device),
        lambda: np.sum(on_device),
        lambda: cupy.where(on_host > 0, on_device, 0),
        lambda: on_device[np.array([0])],
        lambda: on_device.max(initial=0),
    ]:
        with pytest.raises(TypeError):
            misuse()
    with pytest.raises(AttributeError):
        cupy.busday_count  # noqa: B018


@pytest.mark.gpu
def test_a_matrix_of_more_than_2_to_the_31_entries(cupy):
    X, _ = problems.study(0, 20, 46_400)
    with gpufs.use_backend("cupy"):
        corner = gpufs.mutual_info_matrix(cupy.asarray(X))[-50:, -50:].get()
    assert_array_equal(corner, gpufs.mutual_info_matrix(X[:, -50:]))


@pytest.mark.gpu
def test_a_study_of_full_size_on_the_gpu(cupy):
    X, y = gpufs.datasets.make_microarray()
    with gpufs.use_backend("cupy"):
        found = gpufs.qpfs_path(cupy.asarray(X), y, cv=3)
    assert_array_equal(found.order[..., :400], gpufs.qpfs_path(X, y, cv=3, depth=400).order)


def test_a_signatures_search_keeps_x_on_its_device(cupy, traffic):
    X, y = problems.study(0, 200, 600)
    on_device = cupy.asarray(X)
    traffic.clear()
    found = gpufs.SignatureCV(n_features=20).fit(on_device, y)
    assert max(traffic["to_device"], traffic["to_host"]) < X.nbytes / 2
    with gpufs.use_backend("numpy"):
        expected = gpufs.SignatureCV(n_features=20).fit(X, y)
    np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-7)
