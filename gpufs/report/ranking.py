"""A ranked list of features, as rows of a table."""

import warnings
from collections import defaultdict
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from gpufs.estimators.discriminant import Discriminant
from gpufs.estimators.l1svc import L1SVC
from gpufs.inputs.matrix import check_matrix
from gpufs.io import Dataset
from gpufs.l1svm.path import l1svm_path
from gpufs.similarity.functions import mutual_info


def _rows(
    study: Dataset,
    features: np.ndarray,
    weights: np.ndarray | None,
    relevance: np.ndarray,
    copy_of: np.ndarray,
) -> list[dict[str, Any]]:
    """`weights`, `relevance` and `copy_of` cover all the features."""
    copies = defaultdict(list)
    for copy in np.flatnonzero(copy_of >= 0):
        copies[copy_of[copy]].append(study.feature_names[copy])
    return [
        {
            "rank": rank,
            "feature": study.feature_names[j],
            "weight": None if weights is None else float(weights[j]),
            "relevance": float(relevance[j]),
            "copies": copies[j],
        }
        for rank, j in enumerate(features, start=1)
    ]


def selector_rows(study: Dataset, selector: Any, features: np.ndarray) -> list[dict[str, Any]]:
    """List `features`, with what a fitted selector knows of them."""
    if isinstance(selector, Discriminant):
        weights = _largest_by_class(selector.coef_) * deviations(study)
        relevance = mutual_info(study.X, study.y, target="classes")
    else:
        weights, relevance = getattr(selector, "weights_", None), selector.relevance_
    return _rows(study, features, weights, relevance, selector.copy_of_)


def entry_rows(
    study: Dataset, k: int, settings: dict[str, Any]
) -> tuple[list[dict[str, Any]], float]:
    """List the first k features to enter the L1 path, at the least C by which they all have."""
    path = l1svm_path(study.X, study.y, depth=k, **settings)
    entry = np.full(study.X.shape[1], len(path.Cs) - 1)
    np.minimum.at(entry, path.coef.coords[3], path.coef.coords[2])
    C = float(path.Cs[entry[path.order[0]].max()])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "C_min is infinite")  # the path has said so
        model = L1SVC(C, **settings).fit(study.X, study.y)
    return selector_rows(study, model, path.order[0]), C


def _largest_by_class(coef: np.ndarray) -> np.ndarray:
    return np.take_along_axis(coef, np.abs(coef).argmax(axis=0)[None], axis=0)[0]


def deviations(study: Dataset) -> np.ndarray:
    """Return the factors that turn coefficients into standardised ones."""
    matrix = check_matrix(study.X)
    filled = matrix.filled(matrix.means(np.arange(matrix.n_samples))).values
    return np.sqrt(StandardScaler(with_mean=False).fit(filled).var_)
