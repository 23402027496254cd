import os
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

# Tests name the back ends that they mean. The rest should not depend on the machine.
os.environ["GPUFS_BACKEND"] = "numba"
os.environ["MPLBACKEND"] = "agg"

import gpufs
from tests.cuda import device

# A plain GPU image lacks some of these. A test that needs an absent one is left out, and counted.
OPTIONAL = {"anndata", "clarabel", "cvxpylayers", "distributed", "highspy", "openpyxl"}
OPTIONAL |= {"bed_reader", "h5py", "polars", "pyarrow", "scanpy", "sksurv", "torch"}
OPTIONAL |= {"dask", "xarray", "zarr"}


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail on any skip but for no GPU")
    parser.addoption(
        "--require-gpu",
        action="store_true",
        help="fail on any skip but for a package that is absent",
    )
    parser.addoption("--not-passed", action="store_true", help="leave out what passed last time")


def pytest_configure(config):
    if config.getoption("--require-gpu") and not device.has_gpu():
        raise pytest.UsageError("--require-gpu: CuPy finds no working GPU")


def pytest_report_header(config):
    if config.getoption("markexpr") == "not slow":
        return 'The slow tests are left out. To run them too, add -m "".'
    return None


@pytest.hookimpl(tryfirst=True)  # so that -m sees the markers that are added here
def pytest_collection_modifyitems(config, items):
    if config.getoption("--not-passed"):
        passed = set(config.cache.get("gpufs/passed", []))
        items[:] = [item for item in items if item.nodeid not in passed]
    if device.has_gpu():  # only the stand-in counts its traffic
        items[:] = [item for item in items if "traffic" not in item.fixturenames]
    for item in items:
        if "data_folder" in item.fixturenames:
            item.add_marker("data")
        on_cupy = getattr(getattr(item, "callspec", None), "params", {}).get("backend") == "cupy"
        if on_cupy or "cupy" in item.fixturenames or item.get_closest_marker("gpu"):
            item.add_marker("device")
        if on_cupy and item.get_closest_marker("slow_on_cupy"):
            item.add_marker("slow")
        if item.get_closest_marker("gpu") and not device.has_gpu():
            item.add_marker(pytest.mark.skip(reason="needs a GPU"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except ModuleNotFoundError as error:
        if error.name in OPTIONAL:
            pytest.skip(f"could not import {error.name!r}")
        raise


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return forbid_skip((yield), item.config, needs_gpu=bool(item.get_closest_marker("gpu")))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return forbid_skip((yield), collector.config, needs_gpu=False)


def forbid_skip(report, config, needs_gpu):
    if not report.skipped:
        return report
    on_gpu = config.getoption("--require-gpu") and not absent_package(report)
    if on_gpu or (config.getoption("--no-skips") and not needs_gpu):
        report.outcome, report.longrepr = "failed", f"a skip is not allowed: {report.longrepr}"
    return report


def absent_package(report):
    """Name the optional package for want of which a test was skipped, or return None."""
    found = re.search(r"could not import '(\w+)", report.longrepr[2])
    return found[1] if found and found[1] in OPTIONAL else None


def pytest_terminal_summary(terminalreporter, config):
    is_xdist_worker = hasattr(config, "workerinput")
    if hasattr(config, "cache") and not is_xdist_worker:
        passed = terminalreporter.stats.get("passed", [])
        config.cache.set("gpufs/passed", [report.nodeid for report in passed])
    counts = Counter(map(absent_package, terminalreporter.stats.get("skipped", [])))
    for package in sorted(filter(None, counts)):
        line = f"Left out for want of {package}: {counts[package]} test(s) or whole file(s)."
        terminalreporter.write_line(line)


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Parallel test workers would otherwise fight over the cores."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def cupy():
    """CuPy on a GPU, and otherwise its stand-in over the emulator."""
    with device.provide_cupy() as module:
        yield module


@pytest.fixture(params=["numpy", "numba", "cupy"])
def backend(request):
    """Run the test on each back end."""
    if request.param == "cupy":
        request.getfixturevalue("cupy")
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


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a small matrix stay in its store, and take several blocks for a pass."""
    monkeypatch.setattr("gpufs.inputs.stores.BLOCK_BYTES", 8000)
    monkeypatch.setattr("gpufs.inputs.lazy._is_worth_loading", lambda *_: False)
