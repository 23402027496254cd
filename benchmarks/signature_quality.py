"""`SignatureCV` beside `cv.glmnet`: the test scores of each on the same outer folds."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import gpufs
from benchmarks import signature_studies, signature_tables
from benchmarks.glmnet import FEW, Prediction, cv_glmnet
from benchmarks.signature_tables import Scores
from benchmarks.studies import CLASSES, MEASUREMENT, SURVIVAL, kind_of, splits_of


def by_signature(
    X: np.ndarray, y: np.ndarray, X_test: np.ndarray, n_features: int | None = None
) -> Prediction:
    fitted = gpufs.SignatureCV(n_features=n_features).fit(X, y)
    predict = fitted.predict_proba if kind_of(y) == CLASSES else fitted.predict
    return Prediction(predict(X_test), len(fitted.features_))


def predictions(
    X: np.ndarray, y: np.ndarray, X_test: np.ndarray, cache: Path | None
) -> tuple[list[Prediction], list[Prediction]]:
    """Return those of ours, the lasso and the elastic net; then of the first two, when small."""
    X, X_test = signature_studies.fill_missing(X, X_test)
    lasso = for_few = cv_glmnet(X, y, X_test, cache=cache)
    net = cv_glmnet(X, y, X_test, alpha=0.5, cache=cache)
    if _has_many_classes(y):
        for_few = cv_glmnet(X, y, X_test, grouped=True, cache=cache)
    free = [by_signature(X, y, X_test), lasso.best, net.best]
    return free, [by_signature(X, y, X_test, FEW), for_few.small]


def _has_many_classes(y: np.ndarray) -> bool:
    return kind_of(y) == CLASSES and len(np.unique(y)) > 2


def score(prediction: Prediction, y: np.ndarray) -> dict[str, float]:
    """Score a prediction of y, whose classes are numbered as the columns of the probabilities."""
    values = prediction.values
    if kind_of(y) == CLASSES:
        truth = np.eye(values.shape[1])[y]
        scores = {
            "error": 100 * np.mean(values.argmax(axis=1) != y),
            "Brier": 100 * np.mean(((values - truth) ** 2).sum(axis=1)) / 2,
        }
    elif kind_of(y) == MEASUREMENT:
        scores = {"RMSE": np.sqrt(np.mean((values - y) ** 2))}
    else:
        scores = {"concordance": _concordance(values, y)}
    return scores | {"features": prediction.n_features}


def _concordance(risks: np.ndarray, y: np.ndarray) -> float:
    """Return Harrell's share of comparable pairs in the right order. Equal risks count a half."""
    events, times = y["event"], y["time"]
    outlives = (times > times[:, None]) | ((times == times[:, None]) & ~events)
    credit = (1 + np.sign(risks[:, None] - risks)) / 2
    return float(credit[events[:, None] & outlives].mean())


def measure(X: np.ndarray, y: np.ndarray, cache: Path | None = None) -> Scores:
    if kind_of(y) == CLASSES:
        y = np.unique(y, return_inverse=True)[1]
    folds: dict[tuple[str, int | None], list[list[float]]] = {}
    for train, test in splits_of(y):
        free, small = predictions(X[train], y[train], X[test], cache)
        for most, rivals in ((None, free), (FEW, small)):
            scores = [score(prediction, y[test]) for prediction in rivals]
            for metric in scores[0]:
                folds.setdefault((metric, most), []).append([each[metric] for each in scores])
    return {column: np.array(rows) for column, rows in folds.items()}


def print_tables(names: Sequence[str], cache: Path | None) -> None:
    results: dict[str, dict[str, Scores]] = {CLASSES: {}, MEASUREMENT: {}, SURVIVAL: {}}
    subsets: dict[str, list[str]] = {"two classes": [], "more classes": []}
    for name in names:
        X, y = signature_studies.load(name)
        results[kind_of(y)][name] = measure(X, y, cache)
        if kind_of(y) == CLASSES:
            subsets["more classes" if _has_many_classes(y) else "two classes"].append(name)
        print(f"{name}: done, {X.shape[0]} x {X.shape[1]}", file=sys.stderr, flush=True)

    print(signature_tables.LEGEND)
    for kind, some in results.items():
        if some:
            print("\n" + signature_tables.table(some, subsets if kind == CLASSES else {}))
