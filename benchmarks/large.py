"""The default fit on single cells and genotypes, beside the first release."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks import large_studies, studies
from benchmarks.release import FIRST, PRESENT, checked_out

# It runs under either version, so it uses nothing else of ours.
_FIT = """
import json, pickle, sys, time, warnings
import gpufs

warnings.simplefilter("ignore")
with open(sys.argv[1], "rb") as file:
    X, y = pickle.load(file)
gpufs.QPFS(theta=0.9).fit(X[:, :4200], y)  # so that compiling is not timed
gpufs.QPFS().fit(X[::4, :3000], y[::4])
start = time.perf_counter()
fitted = gpufs.QPFS().fit(X, y)
seconds = time.perf_counter() - start
print(json.dumps([seconds, fitted.theta_, fitted.n_features_, fitted.order_[:50].tolist()]))
"""


def fit(code: Path, file: Path) -> list[Any]:
    return json.loads(subprocess.check_output([sys.executable, "-c", _FIT, file], cwd=code))


def main() -> None:
    loaders = {
        "synthetic cells, 20,000 x 20,000": lambda: large_studies.make_cells(20_000),
        "the same, with weak markers": lambda: large_studies.make_cells(20_000, fold=3),
        "synthetic int8, 2,000 x 200,000": large_studies.make_genotypes,
    }
    if "GPUFS_DATA" in os.environ:
        loaders = {"pbmc_facs": studies.load_cells, **loaders}
    print(f"QPFS() at {FIRST} and now: seconds, theta, features with weight, shared of the top 50")
    with checked_out(FIRST) as released:
        for name, load in loaders.items():
            file = released / "study.pickle"
            file.write_bytes(pickle.dumps(load()[:2]))
            before, now = fit(released, file), fit(PRESENT, file)
            print(
                f"  {name:<34}{before[0]:7.2f}{now[0]:7.2f} ({before[0] / now[0]:.1f}x)"
                f"{before[1]:9.5f}{now[1]:9.5f}{before[2]:6}{now[2]:6}"
                f"{len(set(before[3]) & set(now[3])):4}",
                flush=True,
            )
