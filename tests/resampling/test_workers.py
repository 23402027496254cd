"""Sweeps in local workers and on a Dask cluster, progress, and Ctrl-C."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from functools import partial

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import ShuffleSplit
from threadpoolctl import threadpool_info

import gpufs
from gpufs import backends
from gpufs._utils import memory, threads
from gpufs.inputs.stores import DaskStore
from gpufs.resampling.workers import map_folds
from tests import problems


def everything(n_jobs):
    X, y = problems.study(0, 45, 30)
    path = gpufs.qpfs_path(X, y, [0.2, 0.7], cv=5, n_jobs=n_jobs)
    return [
        path.weights.toarray(),
        path.order,
        gpufs.l1svm_path(X, y, 3, cv=3, n_jobs=n_jobs).coef.toarray(),
        gpufs.QPFSCV(3, n_features=[2, 5], n_jobs=n_jobs).fit(X, y).cv_results_["mean_test_score"],
        gpufs.L1SVCCV(3, Cs=3, n_jobs=n_jobs).fit(X, y).cv_results_["mean_test_score"],
        gpufs.error_curve(gpufs.MRMR(1), X, y, cv=3, n_jobs=n_jobs).errors,
        gpufs.StabilitySelection(gpufs.QPFS(3), n_subsamples=9, n_jobs=n_jobs).fit(X, y).order_,
    ]


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-12)


def look_around(folds):
    blas = max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
    yield folds, (gpufs.get_backend(), max(threads.n_threads(), blas))


@pytest.mark.parametrize("kind", ["loky", "threading", "multiprocessing"])
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_local_workers_give_the_same_results(kind):
    expected = everything(None)
    with joblib.parallel_config(backend=kind):
        assert_same(everything(2), expected)


@pytest.mark.parametrize("kind", ["loky", "threading"])
def test_local_workers_follow_the_callers_back_end_and_share_the_cores(kind):
    with gpufs.use_backend("numpy"), joblib.parallel_config(backend=kind):
        seen = list(map_folds(look_around, 4, 2, False))
    assert {name for name, _ in seen} == {"numpy"}
    assert 2 * max(count for _, count in seen) <= max(joblib.cpu_count(), 2)


def see_budget(folds):
    yield folds, memory.budget("600 MB", backends.current())


@pytest.mark.parametrize("kind", ["loky", "threading"])
def test_local_workers_share_the_memory_budget(kind):
    with joblib.parallel_config(backend=kind):
        assert set(map_folds(see_budget, 4, 2, False)) == {300_000_000}
    assert set(map_folds(see_budget, 4, None, False)) == {600_000_000}


def test_local_workers_take_the_callers_device(monkeypatch):
    module, entered = backends.current(), []
    monkeypatch.setattr(module, "current_device", lambda: 3)
    monkeypatch.setattr(module, "use_device", lambda device: nullcontext(entered.append(device)))
    with joblib.parallel_config(backend="threading"):
        list(map_folds(see_budget, 2, 2, False))
    assert entered == [3, 3]


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["loky", "threading"])
def test_local_workers_share_a_gpu(cupy, kind):
    X, y = problems.study(0)
    expected = gpufs.error_curve(gpufs.QPFS(), X, y, cv=4).errors
    with gpufs.use_backend("cupy"), joblib.parallel_config(backend=kind):
        found = gpufs.error_curve(gpufs.QPFS(), cupy.asarray(X), y, cv=4, n_jobs=2).errors
    assert_array_equal(found, expected)


def test_an_error_in_a_worker_names_its_fold():
    X, y = np.eye(12)[:, [7]], np.arange(12) % 2
    with pytest.raises(ValueError, match="training rows of fold 3"):
        gpufs.qpfs_path(X, y, cv=6, n_jobs=2)


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, timeout=120) as client,
        joblib.parallel_config(backend="dask"),
    ):
        yield client


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_results_on_its_own_back_end(cluster):
    with joblib.parallel_config(backend="sequential"):
        expected = everything(None)
    assert_same(everything(None), expected)
    with gpufs.use_backend("numpy"):
        assert set(map_folds(look_around, 4, None, False)) == {("numba", 1)}


@pytest.mark.slow
def test_a_cluster_of_one_worker_does_the_work_itself(cluster):
    cluster.retire_workers(list(cluster.nthreads())[1:])
    assert len(cluster.nthreads()) == 1
    found = set(map_folds(process_of_each, 4, None, False))
    assert found == set(cluster.run(os.getpid).values())


def chunk_made_on_a_worker(block, home, fuse=None):
    """Fail if the caller reads a chunk itself. The first to find the file `fuse` dies."""
    assert os.getpid() != home
    if fuse is not None and block[0, 0] == 7:
        with contextlib.suppress(FileNotFoundError):
            fuse.unlink()
            os._exit(1)
    return sparse.csr_matrix(block)


@pytest.mark.slow
@pytest.mark.usefixtures("small_blocks")
def test_passes_run_beside_the_chunks_and_survive_a_lost_worker(cluster, tmp_path, monkeypatch):
    import dask.array

    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.5, (200, 40)).astype(float), rng.integers(3, size=200)
    X[:, :6] += y[:, None] == np.arange(6) % 3
    X[150, 0] = 7
    fuse = tmp_path / "fuse"
    chunks = dask.array.from_array(X, (50, -1)).map_blocks(
        chunk_made_on_a_worker, os.getpid(), fuse, meta=sparse.csr_matrix((0, 0))
    )
    run = DaskStore.run

    def lose_a_worker_while_clipping(store, work):
        if work.title == "Clipping":
            fuse.touch()
        return run(store, work)

    monkeypatch.setattr(DaskStore, "run", lose_a_worker_while_clipping)
    selector = gpufs.QPFS(8, measure="signed_correlation")
    weights = selector.fit(chunks, y).weights_
    assert not fuse.exists()
    np.testing.assert_allclose(weights, selector.fit(X, y).weights_, atol=1e-9)


def process_of_each(folds):
    yield folds, os.getpid()


def accuracy_after_a_death(marker, model, X, y):
    """Kill the worker that scores for the third time, once."""
    with marker.open("a") as file:
        file.write(f"{os.getpid()}\n")
    if marker.read_text().split().count(str(os.getpid())) == 3:
        try:
            marker.with_suffix(".dead").touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        except FileExistsError:
            pass
    return model.score(X, y)


@pytest.mark.slow
def test_a_sweep_survives_a_killed_worker(cluster, tmp_path):
    X, y = problems.study(0, 60, 3000)
    search = gpufs.QPFSCV(ShuffleSplit(16, random_state=0), thetas=[0.5], n_features=[5])
    with joblib.parallel_config(backend="sequential"):
        expected = search.fit(X, y).cv_results_
    scorer = partial(accuracy_after_a_death, tmp_path / "calls")
    found = search.set_params(scoring=scorer).fit(X, y).cv_results_
    assert (tmp_path / "calls.dead").exists()
    assert_array_equal(*([r[f"split{k}_test_score"] for k in range(16)] for r in (found, expected)))


def test_progress_is_shown_only_on_request(capsys):
    X, y = problems.study(0)
    gpufs.qpfs_path(X, y, cv=4)
    assert capsys.readouterr() == ("", "")
    gpufs.qpfs_path(X, y, cv=4, progress=True)
    assert "4/4" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    "call", ["qpfs_path(X, y,", "l1svm_path(X, y, [1.0],", "qpfs_path(X, y, n_jobs=2,"]
)
def test_ctrl_c_stops_a_sweep_of_20_000_folds(call):
    script = f"""
import signal, gpufs
from sklearn.model_selection import ShuffleSplit
signal.signal(signal.SIGINT, signal.default_int_handler)
X, y = gpufs.datasets.make_microarray()
gpufs.{call} cv=ShuffleSplit(20_000), depth=1, progress=True)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            child.stderr.read(5)  # the bar has appeared
            time.sleep(2)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()
