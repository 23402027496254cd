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
    parser.addoption("--require-gpu", action="store_true", help="fail on any skip at all")


def pytest_configure(config):
    if config.getoption("--require-gpu") and not device.has_gpu():
        raise pytest.UsageError("--require-gpu: CuPy finds no working GPU")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    if device.has_gpu():  # only the stand-in counts its traffic
        items[:] = [item for item in items if "traffic" not in item.fixturenames]
    for item in items:
        if "data_folder" in item.fixturenames:
            item.add_marker("data")
        on_cupy = getattr(getattr(item, "callspec", None), "params", {}).get("backend") == "cupy"
        if on_cupy or "cupy" in item.fixturenames or item.get_closest_marker("gpu"):
            item.add_marker("device")
        if item.get_closest_marker("gpu") and not device.has_gpu():
            item.add_marker(pytest.mark.skip(reason="needs a GPU"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return forbid_skip((yield), item.config, may_skip=bool(item.get_closest_marker("gpu")))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return forbid_skip((yield), collector.config, may_skip=False)


def forbid_skip(report, config, may_skip):
    forbidden = config.getoption("--require-gpu") or (
        config.getoption("--no-skips") and not may_skip
    )
    if report.skipped and forbidden:
        report.outcome, report.longrepr = "failed", f"a skip is not allowed: {report.longrepr}"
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
