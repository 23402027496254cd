"""The built wheel works away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Build the wheel by way of the source archive, and unpack it."""
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(command, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def run(installed, *arguments, **settings):
    settings = {**os.environ, "PYTHONPATH": str(installed), "GPUFS_BACKEND": "numpy", **settings}
    command = [sys.executable, "-m", "gpufs", *arguments]
    return subprocess.check_output(command, cwd=installed.parent, env=settings, text=True)


def test_the_kernels_ship_and_are_found(installed):
    folder = installed / "gpufs" / "kernels"
    assert sorted(os.listdir(folder)) == sorted(os.listdir(ROOT / "kernels"))
    assert f"files in {folder}" in run(installed, "info")


@pytest.mark.slow
def test_the_demo_runs_and_its_data_keeps_its_licence(installed):
    assert ": converged" in run(installed, "demo", GPUFS_BACKEND="numba")
    assert "Khan" in (installed / "gpufs" / "datasets" / "srbct.LICENSE").read_text("utf-8")


@pytest.mark.slow
def test_an_install_with_nowhere_to_cache_still_compiles(installed):
    """A file in each cache folder's place stops root too, as permissions would not."""
    folder = installed / "gpufs" / "backends" / "numba" / "__pycache__"
    shutil.rmtree(folder, ignore_errors=True)
    folder.touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(folder))
    assert "back end     numba" in run(installed, "demo", GPUFS_BACKEND="numba", **nowhere)
    assert folder.is_file()
