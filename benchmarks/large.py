"""The default fit on single cells and genotypes, beside release 0.2.0, and its memory."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpufs
from benchmarks import large_studies, studies
from benchmarks.measuring import peak_megabytes
from benchmarks.release import PRESENT, VERSION_0_2, checked_out
from gpufs.similarity.planes import bytes_of_planes

# It runs under either version, so it uses nothing else of ours.
_FIT = """
import json, pickle, sys, time, warnings
import gpufs

warnings.simplefilter("ignore")
with open(sys.argv[1], "rb") as file:
    X, y = pickle.load(file)
gpufs.QPFS(theta=0.9).fit(X[:, :4200], y)  # so that compiling is not timed
gpufs.QPFS().fit(X[::4, :3000], y[::4])
gpufs.QPFS(theta=0.01).fit(X[:, -500:], y)
start = time.perf_counter()
fitted = gpufs.QPFS().fit(X, y)
seconds = time.perf_counter() - start
print(json.dumps([seconds, fitted.theta_, fitted.weights_.tolist(), fitted.order_.tolist()]))
"""


def fit(code: Path, file: Path) -> list[Any]:
    return json.loads(subprocess.check_output([sys.executable, "-c", _FIT, file], cwd=code))


def beside_release() -> None:
    loaders = {
        "synthetic cells, 20,000 x 20,000": lambda: large_studies.make_cells(20_000),
        "the same, with weak markers": lambda: large_studies.make_cells(20_000, fold=3),
        "synthetic int8, 2,000 x 200,000": large_studies.make_genotypes,
    }
    if "GPUFS_DATA" in os.environ:
        loaders = {"pbmc_facs": studies.load_cells, **loaders}
    print("QPFS() in 0.2.0 and now: seconds, features with weight, and whether the answers agree")
    with checked_out(VERSION_0_2) as released:
        for name, load in loaders.items():
            file = released / "study.pickle"
            file.write_bytes(pickle.dumps(load()[:2]))
            before, now = fit(released, file), fit(PRESENT, file)
            agree = (
                abs(before[1] - now[1]) < 1e-12
                and np.allclose(before[2], now[2], rtol=0, atol=1e-12)
                and before[3] == now[3]
            )
            print(
                f"  {name:<34}{before[0]:7.2f}{now[0]:7.2f} ({before[0] / now[0]:.1f}x)"
                f"{np.count_nonzero(now[2]):6}  {'the same' if agree else 'DIFFERENT'}",
                flush=True,
            )


def prepare_genotype_fit(n_people: int, n_variants: int, megabytes: int) -> Callable[[], Any]:
    X, y = large_studies.make_genotypes(n_people, n_variants)
    gpufs.QPFS().fit(X[:, :4200], y)  # so that compiling is not counted
    return partial(gpufs.QPFS(memory_limit=f"{megabytes} MB").fit, X, y)


def memory(n_people: int = 10_000, n_variants: int = 20_700, megabytes: int = 100) -> None:
    """Print the fit's memory. Ten times the variants and megabytes take some minutes."""
    peak = peak_megabytes(prepare_genotype_fit, n_people, n_variants, megabytes)
    packed = n_variants * bytes_of_planes(n_people, 3) / 1e6
    print(
        f"Synthetic int8, {n_people:,} x {n_variants:,}: {peak:.0f} MB beyond its input, where "
        f"memory_limit is {megabytes} MB and the packed levels take {packed:.0f} MB."
    )


def main() -> None:
    beside_release()
    memory()
