"""Train in one laboratory's cohort and test in another's, beside cv.glmnet. Prints Markdown."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

import gpufs
from benchmarks import peers, studies
from benchmarks.glmnet import cv_glmnet
from gpufs._utils.warnings import recorded
from gpufs.inputs.samples import Samples
from gpufs.inputs.target_checks import check_survival
from gpufs.scoring.subsets import SubsetScorer

Cohort = tuple[pd.DataFrame, np.ndarray]

_HALVED = ["colon", "srbct", "golub", "gordon", "nakayama", "gcm_desouto_1363", "arcene", "crc"]
_HALVED += ["vdx", "nki", "riboflavin", "chop", "rchop", "dlbcl_survival", "pbmc68k_reduced"]
_N_HALVINGS = 40
_PSEUDOCOUNT = 1e-6  # of a relative abundance


def _stored(name: str, key: str) -> np.ndarray:
    with np.load(Path(os.environ["GPUFS_DATA"], f"{name}.npz")) as stored:
        return stored[key]


def _load(name: str) -> Cohort:
    """Return a cohort with the probes of each gene averaged."""
    X, y = studies.load(name)
    return pd.DataFrame(X).T.groupby(_stored(name, "feature_names"), sort=False).mean().T, y


def _pairs() -> Iterator[tuple[str, str, Cohort, Cohort]]:
    """Yield a title, the name of the score, and the training and the test cohort."""
    for one, other, score in (("vdx", "nki", "accuracy"), ("chop", "rchop", "concordance")):
        (X, y), (X_other, y_other) = _load(one), _load(other)
        shared = X.columns.intersection(X_other.columns)
        yield f"{one} → {other}", score, (X[shared], y), (X_other[shared], y_other)
        yield f"{other} → {one}", score, (X_other[shared], y_other), (X[shared], y)
    X, y = _load("crc")
    X, names = np.log10(X + _PSEUDOCOUNT), _stored("crc", "study")
    for name in np.unique(names):
        tested = names == name
        yield f"crc, the others → {name}", "AUC", (X[~tested], y[~tested]), (X[tested], y[tested])


def _score(name: str, values: np.ndarray, y: np.ndarray) -> float:
    """Score the probabilities of the second class, or risks."""
    if name == "concordance":
        samples = Samples(check_survival(y, len(y)))
        return SubsetScorer(None, None).score_decisions(values[None, :, None], samples).item()
    return roc_auc_score(y, values) if name == "AUC" else float(np.mean((values > 0.5) == y))


def _of_gpufs(name: str, train: Cohort, test: Cohort) -> list[str]:
    def score(signature: gpufs.Signature) -> str:
        X, y = test
        values = signature.predict(X) if name == "concordance" else signature.predict_proba(X)[:, 1]
        return f"{_score(name, values, y):.2f}"

    signature = gpufs.SignatureCV().fit(*train)
    return [
        score(signature),
        _yes_or_no(_is_called_shifted(signature, test[0])),
        score(signature.adapt(test[0])),
    ]


def _of_glmnet(name: str, train: Cohort, test: Cohort) -> list[str]:
    """Return the lasso's score, and the lasso's and the elastic net's on each cohort's z-scores."""
    X, X_test = (SimpleImputer().fit_transform(frame) for frame, _ in (train, test))
    results = [cv_glmnet(X, train[1], X_test)]
    results += [cv_glmnet(scale(X), train[1], scale(X_test), alpha=alpha) for alpha in (1, 0.5)]
    values = [result.best.values.reshape(len(X_test), -1)[:, -1] for result in results]
    return [f"{_score(name, each, test[1]):.2f}" for each in values]


def _is_called_shifted(signature: gpufs.Signature, X: pd.DataFrame | np.ndarray) -> bool:
    with recorded() as given:
        signature.predict(X)
    return any(getattr(each, "option", None) == "adapt" for each in given)


def _yes_or_no(answer: bool) -> str:
    return "yes" if answer else "no"


def _count_false_alarms() -> int:
    n_alarms = 0
    for name in _HALVED:
        X, y = studies.load(name)
        kind = "classes" if studies.kind_of(y) == studies.CLASSES else "auto"
        signature = gpufs.Signature(gpufs.QPFS(20, measure="signed_correlation", target=kind))
        for seed in range(_N_HALVINGS):
            one, other = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
            n_alarms += _is_called_shifted(signature.fit(X[one], y[one]), X[other])
    return n_alarms


def main() -> None:
    if "GPUFS_DATA" not in os.environ:
        print("cohorts: left out, since GPUFS_DATA is not set.")
        return
    header = ["trained → tested", "score", "as it is", "warned", "adapted"]
    has_glmnet = bool(peers.r_package_version("glmnet"))
    if has_glmnet:
        header += ["lasso", "lasso, z-scores", "elastic net, z-scores"]
    print(f"| {' | '.join(header)} |\n{'| --- ' * len(header)}|")
    with warnings.catch_warnings(action="ignore"):
        for title, name, train, test in _pairs():
            cells = _of_gpufs(name, train, test) + (
                _of_glmnet(name, train, test) if has_glmnet else []
            )
            print(f"| {' | '.join([title, name, *cells])} |", flush=True)
        n_trials = len(_HALVED) * _N_HALVINGS
        print(f"\nRandom halves that were called shifted: {_count_false_alarms()} of {n_trials}.")
