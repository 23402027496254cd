"""A permutation test of a selection on Colon, beside scikit-learn's of the same pipeline."""

import os
from functools import partial

import numpy as np
from sklearn.model_selection import StratifiedKFold, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import gpufs
from benchmarks import studies
from benchmarks.measuring import timed

_N_PERMUTATIONS = 200


def main() -> None:
    if "GPUFS_DATA" not in os.environ:
        print("permutations: left out, since GPUFS_DATA is not set.")
        return
    X, y = studies.load("colon")
    cv = StratifiedKFold(5, shuffle=True, random_state=0)
    selector = gpufs.QPFS(20)

    def batched(n: int) -> tuple[float, np.ndarray]:
        result = gpufs.evaluate(selector, X, y, cv=cv, n_permutations=n)
        return result.scores.mean(), result.permutation_scores

    def one_by_one(n: int) -> tuple[float, np.ndarray]:
        pipeline = make_pipeline(selector, StandardScaler(), LinearSVC())
        return permutation_test_score(pipeline, X, y, cv=cv, n_permutations=n)[:2]

    print(f"{_N_PERMUTATIONS} permutations of {selector} on Colon: s, accuracy, and when permuted")
    seconds = []
    for name, job in (("permutation_test_score", one_by_one), ("evaluate", batched)):
        job(2)  # so that compiling is not timed
        (score, permuted), taken = timed(partial(job, _N_PERMUTATIONS))
        seconds.append(taken)
        speed = seconds[0] / taken
        print(
            f"  {name:<24}{taken:8.2f}{score:8.3f}{permuted.mean():8.3f}  {speed:.1f}x", flush=True
        )
