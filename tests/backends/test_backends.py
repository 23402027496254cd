"""Choosing a back end, and running one from threads and forked processes."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal

import gpufs
from tests import problems

SHOW = "import gpufs; print(gpufs.get_backend())"
WITHOUT = "import sys; sys.modules.update(dict.fromkeys({})); "


def python(code, backend="", **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        env={**os.environ, "GPUFS_BACKEND": backend, **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )


@pytest.fixture
def broken_cupy(tmp_path):
    (tmp_path / "cupy.py").write_text("raise ImportError('libcuda is missing')")
    return {"PYTHONPATH": str(tmp_path)}


def test_the_environment_is_read_at_import():
    code = "import os, gpufs; os.environ['GPUFS_BACKEND'] = 'numba'; print(gpufs.get_backend())"
    assert python(code, "numpy").stdout == "numpy\n"


@pytest.mark.parametrize(("absent", "chosen"), [(["cupy"], "numba"), (["cupy", "numba"], "numpy")])
def test_auto_passes_quietly_over_what_is_not_installed(absent, chosen):
    done = python(WITHOUT.format(absent) + SHOW)
    assert (done.stdout, done.stderr) == (f"{chosen}\n", "")


def test_auto_says_why_it_passes_over_an_installed_cupy(broken_cupy):
    done = python(SHOW, "auto", **broken_cupy)
    assert done.stdout == "numba\n"
    assert "not using cupy" in done.stderr
    assert "libcuda is missing" in done.stderr


def test_auto_takes_cupy_where_it_works(cupy):
    with gpufs.use_backend("auto"):
        assert gpufs.get_backend() == "cupy"


def test_a_named_back_end_never_falls_back(broken_cupy):
    done = python(SHOW, "cupy", **broken_cupy)
    assert done.returncode == 1
    assert "GPUFS_BACKEND asks for the cupy back end" in done.stderr
    assert "libcuda is missing" in done.stderr


def test_an_unknown_name_lists_the_known_ones():
    assert "GPUFS_BACKEND takes auto, cupy, numba, numpy; got 'gpu'" in python(SHOW, "gpu").stderr
    with pytest.raises(ValueError, match="got 'cuda'"):
        gpufs.set_backend("cuda")
    assert gpufs.get_backend() == "numba"


def test_importing_loads_nothing_numerical_and_so_creates_no_context():
    code = "import sys, gpufs.cli; print({'cupy', 'numba', 'numpy'} & set(sys.modules))"
    assert python(code, "cupy").stdout == "set()\n"


def test_use_backend_is_local_to_its_block_and_thread_and_set_backend_is_not():
    with ThreadPoolExecutor(1) as pool:
        with gpufs.use_backend("numpy"):
            assert gpufs.get_backend() == "numpy"
            assert pool.submit(gpufs.get_backend).result() == "numba"
        assert gpufs.get_backend() == "numba"
        gpufs.set_backend("numpy")
        try:
            assert pool.submit(gpufs.get_backend).result() == "numpy"
        finally:
            gpufs.set_backend("numba")


def test_concurrent_fits_agree():
    X, y = problems.study(0, 60, 3000)
    with ThreadPoolExecutor(4) as pool:
        orders = list(pool.map(lambda _: gpufs.QPFS().fit(X, y).order_, range(8)))
    assert_array_equal(orders, [gpufs.QPFS().fit(X, y).order_] * 8)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_agrees():
    code = """
import multiprocessing, gpufs
def fit(_): return gpufs.QPFS().fit(*gpufs.datasets.make_microarray(60, 3000)).order_.tolist()
first = fit(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(fit, [0]) == [first])
"""
    assert python(code, "numba").stdout == "True\n"
