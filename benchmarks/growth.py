"""What ten times the batches of a confounder cost, and ten times the samples of a concordance."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import gpufs
from benchmarks.measuring import median_seconds
from gpufs.datasets import make_microarray
from gpufs.scoring.metrics import concordance

_MOST_TIMES = 15  # the target


def adjusting(n_batches: int) -> Callable[[], Any]:
    X, y = make_microarray(10_000, 200, n_classes=2)
    batch = pd.Categorical(np.random.default_rng(0).permutation(len(y)) % n_batches)
    selector = gpufs.QPFS(10, measure="signed_correlation")
    return partial(selector.fit, X, y, confounders=pd.Series(batch))


def scoring(n_samples: int) -> Callable[[], Any]:
    rng = np.random.default_rng(0)
    risks, sequence = rng.normal(size=(1, n_samples, 1)), rng.permutation(n_samples)[None]
    return partial(concordance, np, risks, sequence, np.ones((1, n_samples), bool))


def main() -> None:
    for what, prepare, sizes in (
        ("batches in 10,000 x 200", adjusting, (20, 200)),
        ("samples in a concordance", scoring, (1_000, 10_000)),
    ):
        for size in sizes:
            jobs = {"few": prepare(size), "many": prepare(10 * size)}
            jobs["few"]()  # so that compiling is not timed
            few, many = median_seconds(jobs, 3).values()
            print(
                f"{size:,} {what}: {few:.3g} s. {10 * size:,}: {many:.3g} s "
                f"({many / few:.1f} x, against at most {_MOST_TIMES})."
            )
