import os
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

# Tests name the back ends that they mean. The rest should not depend on the machine.
os.environ["GPUFS_BACKEND"] = "numba"
os.environ["MPLBACKEND"] = "agg"

import gpufs
from tests.cuda import device


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail on any skip but for no GPU")


def pytest_collection_modifyitems(items):
    if device.has_gpu():  # only the stand-in counts its traffic
        items[:] = [item for item in items if "traffic" not in item.fixturenames]
    for item in items:
        if "data_folder" in item.fixturenames:
            item.add_marker("data")
        if item.get_closest_marker("gpu") and not device.has_gpu():
            item.add_marker(pytest.mark.skip(reason="needs a GPU"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    skipped = report.skipped and not item.get_closest_marker("gpu")
    if skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"--no-skips: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Parallel test workers would otherwise fight over the cores."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def cupy():
    """CuPy on a GPU, and otherwise its stand-in over the emulator."""
    return device.provide_cupy()


@pytest.fixture(params=["numpy", "numba", "cupy"])
def backend(request):
    """Run the test on each back end."""
    if request.param == "cupy":
        device.provide_cupy()
    with gpufs.use_backend(request.param):
        yield request.param


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("GPUFS_DATA"):
        pytest.skip("set GPUFS_DATA to the folder of reference data sets")
    return Path(os.environ["GPUFS_DATA"]).resolve(strict=True)


@pytest.fixture(scope="session")
def load(data_folder):
    def load(name):
        with np.load(data_folder / f"{name}.npz") as stored:
            return stored["X"], stored["y"]

    return load
