"""The real `cv.glmnet`, through glmnet.R: train on some rows, and predict others."""

import hashlib
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.studies import MEASUREMENT, SURVIVAL, kind_of, splits_of

FEW = 10  # features in a small signature


@dataclass(frozen=True)
class Prediction:
    """What a fitted rule says of the test rows."""

    values: np.ndarray  # probabilities (rows, sorted classes), or measurements or log risks (rows,)
    n_features: int


@dataclass(frozen=True)
class GlmnetResult:
    best: Prediction  # at lambda.min
    small: Prediction  # at the best λ among those with at most `FEW` features
    seconds: float  # of the call to cv.glmnet alone


def cv_glmnet(
    X: np.ndarray,
    y: np.ndarray,
    X_test: np.ndarray,
    *,
    alpha: float = 1.0,
    grouped: bool = False,
    cache: Path | None = None,
) -> GlmnetResult:
    """Choose λ by five folds of X, with glmnet's defaults, and predict `X_test`.

    `grouped` makes more than two classes share their features. glmnet refuses NaN, and a class of
    under three samples. `cache` keeps R's answer under a hash of the data and the options, so it
    must be emptied when glmnet or glmnet.R changes.
    """
    family, target = _family_and_target(y)
    folds = np.empty(len(y))
    for number, (_, test) in enumerate(splits_of(y), start=1):
        folds[test] = number
    arrays = {"X": X, "X_test": X_test, "y": target, "folds": folds}
    files = {name: np.asarray(array, np.float64).tobytes("F") for name, array in arrays.items()}
    options = [family, str(float(alpha)), "grouped" if grouped else "ungrouped", str(FEW)]

    printed = _run(files, options) if cache is None else _run_once(files, options, cache)
    seconds, best, small = printed.splitlines()
    return GlmnetResult(_parse(best, len(X_test)), _parse(small, len(X_test)), float(seconds))


def _family_and_target(y: np.ndarray) -> tuple[str, np.ndarray]:
    if kind_of(y) == SURVIVAL:
        # glmnet refuses a time of zero. A Cox model sees only the order of the times.
        ranks = 1 + np.unique(y["time"], return_inverse=True)[1]
        return "cox", np.column_stack([ranks, y["event"]])
    if kind_of(y) == MEASUREMENT:
        return "gaussian", y
    classes, codes = np.unique(y, return_inverse=True)
    return "binomial" if len(classes) == 2 else "multinomial", codes


def _run(files: dict[str, bytes], options: list[str]) -> str:
    with TemporaryDirectory() as folder:
        for name, contents in files.items():
            Path(folder, name).write_bytes(contents)
        script = Path(__file__).with_suffix(".R")
        return subprocess.check_output(["Rscript", script, folder, *options], text=True)


def _run_once(files: dict[str, bytes], options: list[str], cache: Path) -> str:
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:24]
    file = cache / f"{'-'.join(options)}-{digest}.txt"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        file.write_text(_run(files, options))
    return file.read_text()


def _parse(line: str, n_rows: int) -> Prediction:
    n_features, *numbers = line.split()
    values = np.array(numbers, np.float64)
    if len(values) > n_rows:
        values = values.reshape(n_rows, -1)
    return Prediction(values, int(n_features))
