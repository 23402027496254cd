"""Fifty features from synthetic int8 genotypes, beside release 0.2.0 and adelie's lasso path.

adelie needs an environment of its own, whose interpreter ADELIE_PYTHON names.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from benchmarks.large_studies import make_genotypes
from benchmarks.release import PRESENT, VERSION_0_2, checked_out

_N_FEATURES = 50

_START = """
import json, statistics, sys, time
import numpy as np

X, y = np.load(sys.argv[1] + "/X.npy"), np.load(sys.argv[1] + "/y.npy")
n_features, n_threads = int(sys.argv[2]), int(sys.argv[3])

def median_seconds(job, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result
"""
_GPUFS = """
import gpufs

selector = gpufs.QPFS(n_features, measure="signed_correlation")
selector.fit(X[:, :3000], y)  # so that compiling is not timed
seconds, _ = median_seconds(lambda: selector.fit(X, y), 3)
print(json.dumps([seconds, selector.order_[:n_features].tolist()]))
"""
_ADELIE = """
import adelie

def convert():
    file = adelie.io.snp_unphased(sys.argv[1] + "/X.snpdat")
    file.write(np.asfortranarray(X), n_threads=n_threads)
    file.read()
    stored = adelie.matrix.snp_unphased(file, n_threads=n_threads)
    return adelie.matrix.standardize(stored, n_threads=n_threads)

def has_enough(state):
    return state.betas.shape[0] > 0 and state.betas[-1].nnz >= n_features

def walk():
    return adelie.grpnet(
        matrix, adelie.glm.gaussian(y), n_threads=n_threads, exit_cond=has_enough,
        progress_bar=False,
    )

converting, matrix = median_seconds(convert, 1)
seconds, state = median_seconds(walk, 3)
print(json.dumps([seconds, state.betas[-1].indices.tolist(), converting, adelie.__version__]))
"""


def run(python: str, script: str, code: Path, folder: Path) -> list[Any]:
    arguments = [str(folder), str(_N_FEATURES), str(joblib.cpu_count())]
    return json.loads(
        subprocess.check_output([python, "-c", _START + script, *arguments], cwd=code)
    )


def main() -> None:
    X, _ = make_genotypes(3000, 60_000)
    rng = np.random.default_rng(1)
    y = X[:, :_N_FEATURES] @ rng.normal(size=_N_FEATURES) + 3 * rng.normal(size=len(X))
    with checked_out(VERSION_0_2) as released:
        np.save(released / "X.npy", X)
        np.save(released / "y.npy", y)
        ours, chosen = run(sys.executable, _GPUFS, PRESENT, released)
        before, chosen_before = run(sys.executable, _GPUFS, released, released)
        print(
            f"{_N_FEATURES} features from synthetic int8, 3,000 x 60,000: {ours:.2f} s; release "
            f"0.2.0 {before:.2f} s: {before / ours:.1f}x; the same order: {chosen == chosen_before}"
        )
        if "ADELIE_PYTHON" not in os.environ:
            print("  adelie: left out, since ADELIE_PYTHON is not set.")
            return
        theirs, its, converting, version = run(
            os.environ["ADELIE_PYTHON"], _ADELIE, released, released
        )
        print(
            f"  adelie {version}, to {len(its)} features: {theirs:.2f} s: {theirs / ours:.1f}x, "
            f"after {converting:.2f} s of conversion; {len(set(its) & set(chosen))} are shared"
        )
