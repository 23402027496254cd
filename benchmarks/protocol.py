"""The paper's whole study on the back end in use: 100 splits, selecting in each, and 18 sizes."""

import os
from functools import partial

import numpy as np

import gpufs
from benchmarks import studies
from benchmarks.measuring import median_seconds

_SHOWN = [10, 20, 50, 100, 400]


def main() -> None:
    if "GPUFS_DATA" not in os.environ:
        print("protocol: left out, since GPUFS_DATA is not set.")
        return
    print(f"The paper's protocol on {gpufs.get_backend()}: warm s, and % error at {_SHOWN}")
    for name in ("colon", "srbct", "gcm_desouto_1363"):
        X, y = studies.load(name, training_rows=name == "srbct")
        study = partial(gpufs.error_curve, gpufs.QPFS(), X, y)
        curve = study()
        errors = 100 * curve.mean[np.isin(curve.n_features, _SHOWN)]
        seconds = median_seconds({name: study}, 3)[name]
        print(f"  {name:<20}{seconds:8.3f}  {errors.round(1)}", flush=True)
