"""`gpufs.io.read` and `gpufs select` on a synthetic CSV file, against `pandas.read_csv` on it."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.measuring import median_seconds
from gpufs.datasets import make_microarray
from gpufs.io import read


def write(folder: Path, n_features: int, features_in: str) -> Path:
    X, y = make_microarray(n_features=n_features)
    frame = pd.DataFrame(X).add_prefix("g").add_prefix("s", axis=0)
    frame.insert(0, "y", y)
    file = folder / f"{features_in}-{n_features}.csv"
    (frame.T if features_in == "rows" else frame).to_csv(file, float_format="%.6g")
    return file


def select(file: Path) -> None:
    command = [sys.executable, "-m", "gpufs", "select", str(file), "--target", "y"]
    subprocess.run(command, check=True, capture_output=True)


def main() -> None:
    with TemporaryDirectory() as name:
        tiny = write(Path(name), 50, "columns")
        for features_in in ("rows", "columns"):
            usual, large = (write(Path(name), n, features_in) for n in (16_063, 160_630))
            select(usual)
            jobs: dict[str, Callable[[], object]] = {
                "pandas": partial(pd.read_csv, usual),
                "read": partial(read, usual, target="y"),
                "start": partial(select, tiny),
                "usual": partial(select, usual),
                "large": partial(select, large),
            }
            times = median_seconds(jobs, 3)
            work = times["usual"] - times["start"]
            more = times["large"] - times["start"]
            print(
                f"Features in {features_in}: read_csv {times['pandas']:.2f} s; "
                f"gpufs.io.read {times['read']:.2f} s; select {work:.2f} s "
                f"({work / times['pandas']:.1f} x) after {times['start']:.1f} s of start-up; "
                f"ten times the features {more:.1f} s ({more / work:.1f} x)"
            )
