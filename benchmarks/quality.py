"""Compare the selectors by test error, stability and time, on the same folds. Prints Markdown."""

import argparse
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.feature_selection import SelectKBest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpufs
from benchmarks import peers, quality_tables, signature_quality, signature_studies, studies
from benchmarks.measuring import print_machine, timed
from benchmarks.quality_methods import DEPTH, METHODS
from benchmarks.quality_tables import N_REPEATS, SIZES, Outcome, Results
from benchmarks.studies import CLASSES, MEASUREMENT, SURVIVAL, kind_of, splits_of
from gpufs._utils.threads import n_threads, single_threaded
from gpufs.resampling.splits import Split

_HEADLINE = [
    "colon",
    "srbct",
    "gcm_desouto_1363",
    "golub",
    "gordon",
    "nakayama",
    "arcene",
    "pbmc68k_reduced",
]
_APART = ["madelon", "riboflavin", "dlbcl_survival", "vdv_survival"]  # never in the headline's mean

# None is the default model of `error_curve`: a linear SVM, ridge regression or a ridge Cox model.
_MODELS: dict[str, list[Any]] = {
    CLASSES: [None, make_pipeline(StandardScaler(), KNeighborsClassifier(3))],
    MEASUREMENT: [None, make_pipeline(StandardScaler(), KNeighborsRegressor(3))],
    SURVIVAL: [None],
}


def errors_of(picks: np.ndarray, X: np.ndarray, y: np.ndarray, split: Split) -> np.ndarray:
    """Return 100 times the test error of the leading picks, averaged over the models: (sizes,).

    A size beyond the picks uses them all.
    """
    as_given = SelectKBest(lambda X, _: -np.arange(float(X.shape[1])))
    sizes, places = np.unique(np.minimum(SIZES, len(picks)), return_inverse=True)
    curves = [
        gpufs.error_curve(as_given, X[:, picks], y, n_features=sizes, cv=[split], estimator=model)
        for model in _MODELS[kind_of(y)]
    ]
    return 100 * np.mean([curve.mean for curve in curves], axis=0)[places]


def _run_fold(
    method: str, X: np.ndarray, y: np.ndarray, split: Split
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the errors, the picks from the training rows, and the seconds that they took."""
    X_train, y_train = X[split[0]], y[split[0]]
    with single_threaded():
        order, seconds = timed(lambda: METHODS[method].select(X_train, y_train))
        return errors_of(order[:DEPTH], X, y, split), order[:DEPTH], seconds


def measure(method: str, X: np.ndarray, y: np.ndarray, n_jobs: int = 1) -> Outcome:
    """Select and score in each fold. The median time leaves out the loading of code."""
    jobs = (delayed(_run_fold)(method, X, y, split) for split in splits_of(y, N_REPEATS))
    errors, picks, seconds = zip(*Parallel(n_jobs, max_nbytes=None)(jobs), strict=True)
    return Outcome(np.array(errors), picks, median(seconds))


def _load(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a study with its classes numbered, or its measurement in units of its sd."""
    X, y = studies.load(name)
    if kind_of(y) == CLASSES:
        return X, np.unique(y, return_inverse=True)[1]
    if kind_of(y) == MEASUREMENT:
        return X, y / y.std()
    return X, y


def _print_tables(results: Results, kinds: dict[str, str]) -> None:
    together = [name for name, kind in kinds.items() if kind == CLASSES and name not in _APART]
    apart = [name for name in kinds if name not in together]
    tables = {}
    if together:
        tables[f"Mean over {', '.join(together)}"] = quality_tables.summary(results, together)
        tables["Each of them"] = quality_tables.by_study(results, together)
    if apart:
        tables["Other studies"] = quality_tables.by_study(results, apart)
    for name in apart:
        tables[f"In detail, {name}"] = quality_tables.summary(results, [name])
    print("Errors are 100 times the share misclassified, RMSE / sd, or 1 − concordance.")
    for title, table in tables.items():
        if table:
            print(f"\n{title}:\n\n{table}")


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=__doc__)
    parser.add_argument(
        "--data",
        nargs="+",
        help="synthetic, or names of .npz files in GPUFS_DATA; a floating-point y is a measurement",
    )
    parser.add_argument(
        "--methods",
        nargs="+",
        choices=METHODS,
        default=list(METHODS),
        metavar="METHOD",
        help=f"of {', '.join(METHODS)} (default: all); the others are set against the first",
    )
    parser.add_argument("--slow", action="store_true", help="run hsic on the large studies too")
    parser.add_argument("--jobs", type=int, default=n_threads(), help="folds at a time")
    parser.add_argument(
        "--signatures",
        action="store_true",
        help="compare SignatureCV with R's cv.glmnet instead; it takes --data and --cache",
    )
    parser.add_argument("--cache", type=Path, help="a folder that keeps glmnet's results")
    return parser.parse_args(arguments)


def _compare_signatures(options: argparse.Namespace) -> None:
    version = peers.r_package_version("glmnet")
    if version is None and options.cache is None:
        raise SystemExit("--signatures needs Rscript with glmnet on the path, or a full --cache.")
    print(f"glmnet {version or 'from the cache'}", end="; ")
    print_machine()
    signature_quality.print_tables(options.data or signature_studies.NAMES, options.cache)


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parse(arguments)
    if options.signatures:
        _compare_signatures(options)
        return
    data = {name: _load(name) for name in options.data or _HEADLINE + _APART}
    print_machine()

    results: dict[str, dict[str, Outcome]] = {}
    for key in options.methods:
        method = METHODS[key]
        if method.package and find_spec(method.package) is None:
            print(f"{method.title}: left out, since {method.package} is not installed.")
            continue
        outcomes = results[method.title] = {}
        for name, (X, y) in data.items():
            if kind_of(y) not in method.targets:
                continue
            if X.size > method.slow_above and not options.slow:
                print(f"{method.title} on {name}: left out without --slow.")
                continue
            outcome = outcomes[name] = measure(key, X, y, options.jobs)
            if (fewest := min(map(len, outcome.picks))) < DEPTH:
                print(f"{method.title} on {name}: as few as {fewest} features, of {DEPTH} asked.")
            progress = f"error {outcome.errors.mean():.1f}, {outcome.seconds:.3f} s a fold"
            print(f"{method.title} on {name}: {progress}", file=sys.stderr, flush=True)
    _print_tables(results, {name: kind_of(y) for name, (_, y) in data.items()})


if __name__ == "__main__":
    main()
