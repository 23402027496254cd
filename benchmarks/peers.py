"""Other packages, where they are installed. Each is given levels, so binning is not in its time."""

import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gpufs._utils.threads import n_threads


@cache
def r_package_version(name: str) -> str | None:
    if shutil.which("Rscript") is None:
        return None
    command = ["Rscript", "-e", f'cat(format(packageVersion("{name}")))']
    return subprocess.run(command, capture_output=True, text=True).stdout or None


def praznik(job: str, levels: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Run a job of praznik.R. Returns the answer, and seconds without R's start or any reading."""
    table = np.column_stack([levels, np.unique(y, return_inverse=True)[1]]).astype(np.uint8)
    with TemporaryDirectory() as folder:
        (file := Path(folder) / "levels").write_bytes(table.tobytes("F"))
        arguments = Path(__file__).with_name("praznik.R"), file, *levels.shape, job, n_threads()
        printed = subprocess.check_output(["Rscript", *map(str, arguments)], text=True)
    seconds, *answer = map(float, printed.split())
    return np.array(answer), seconds


def fast_select_matrix(levels: np.ndarray, y: np.ndarray, device: str) -> np.ndarray:
    from fast_select.mutual_information import calculate_mi_matrices

    return calculate_mi_matrices(
        levels.astype(np.int32), y.astype(np.int32), backend=device, unit="nat"
    )[1]


def fast_select_mrmr(levels: np.ndarray, y: np.ndarray, device: str) -> np.ndarray:
    from fast_select import mRMR

    return mRMR(400, method="MID", backend=device).fit(levels.astype(np.int32), y).top_features_
