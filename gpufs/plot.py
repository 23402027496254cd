"""Pictures of results. Each function draws on the axes given, or on new ones, and returns them.

Names are drawn as they are: a dollar sign never starts a formula.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter, StrMethodFormatter
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from gpufs.evaluation.error_curve import ErrorCurve
from gpufs.inputs.matrix import check_matrix
from gpufs.inputs.options import whole
from gpufs.l1svm.batch import L1SVMPath
from gpufs.qpfs.batch import QPFSPath
from gpufs.similarity.functions import mutual_info_matrix

__all__ = ["error_curve", "frequencies", "path", "redundancy"]

_LONGEST_NAME = 28


def error_curve(curve: ErrorCurve, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw the mean test error against the number of features, in a band of one standard error."""
    ax, order = _axes(ax), np.argsort(curve.n_features)
    sizes, mean, spread = (a[order] for a in (curve.n_features, curve.mean, curve.standard_error))
    (line,) = ax.plot(sizes, mean, marker=".", label=label and label.replace("$", r"\$"))
    ax.fill_between(sizes, mean - spread, mean + spread, color=line.get_color(), alpha=0.15, lw=0)
    ax.set(xscale="log", xlabel="number of features", ylabel="test error")
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    if label:
        ax.legend()
    return ax


def path(
    result: QPFSPath | L1SVMPath,
    feature_names: Sequence[str] | None = None,
    *,
    fold: int = 0,
    n_named: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw each feature's weight against θ, or its coefficient against C, and name the largest.

    With more than two classes, a feature is drawn for the class in which it grows largest.
    """
    if not isinstance(result, QPFSPath | L1SVMPath):
        raise TypeError(
            f"result must come from qpfs_path or l1svm_path; got {type(result).__name__}."
        )
    ax, fold = _axes(ax), whole("fold", fold, 0, len(result.objective) - 1)
    if isinstance(result, QPFSPath):
        x, values = result.thetas[fold], result.weights
        ax.set(xlabel="θ", ylabel="weight")
    else:
        x, values = result.Cs, result.coef
        ax.set(xlabel="C", ylabel="coefficient", xscale="log")
    features, curves = _curves(values, fold)
    order, names = np.argsort(x), _names(feature_names, features, values.shape[-1])
    if len(curves) > whole("n_named", n_named, 0):
        ax.plot(x[order], curves[n_named:, order].T, color="0.8", linewidth=0.6)
    if named := [ax.plot(x[order], curve[order])[0] for curve in curves[:n_named]]:
        legend = ax.legend(
            named, ["-"] * len(named), fontsize="small", loc="upper left", bbox_to_anchor=(1, 1)
        )
        for text, name in zip(legend.get_texts(), names, strict=False):
            text.set(text=name, parse_math=False)
    return ax


def frequencies(
    stability: Any,
    feature_names: Sequence[str] | None = None,
    *,
    n_shown: int = 25,
    ax: Axes | None = None,
) -> Axes:
    """Draw how often a fitted StabilitySelection chose its leading features."""
    check_is_fitted(stability, "frequencies_")
    if feature_names is None:
        feature_names = getattr(stability, "feature_names_in_", None)
    ax, shown = _axes(ax), stability.order_[: whole("n_shown", n_shown)]
    ax.barh(range(len(shown)), stability.frequencies_[shown])
    names = _names(feature_names, shown, len(stability.order_))
    ax.set_yticks(range(len(shown)), names, parse_math=False, fontsize="small")
    ax.set(xlim=(0, 1), ylim=(len(shown) - 0.4, -0.6), xlabel="share of subsamples that select it")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def redundancy(
    X: Any,
    features: Any,
    feature_names: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
    **binning: Any,
) -> Axes:
    """Draw the mutual information between each pair of `features`, which index X's columns."""
    matrix = check_matrix(X)
    features = np.arange(matrix.n_features)[np.asarray(features)]
    information = mutual_info_matrix(matrix.take(features), **binning)
    np.fill_diagonal(information, np.nan)  # entropies would take the whole range of colours
    ax, places = _axes(ax), range(len(features))
    names = _names(
        matrix.names if feature_names is None else feature_names, features, matrix.n_features
    )
    image = ax.imshow(information, vmin=0, vmax=np.nanmax(information, initial=1e-3), cmap="Blues")
    ax.set_xticks(places, names, parse_math=False, fontsize="x-small", rotation=90)
    ax.set_yticks(places, names, parse_math=False, fontsize="x-small")
    ax.figure.colorbar(image, ax=ax, label="mutual information (nats)")
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # which would start a window system that given axes do not need

    return pyplot.subplots(layout="constrained")[1]


def _curves(values: sparse.coo_array, fold: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the features that are ever used, largest first, and their values along the grid."""
    ours = values.coords[0] == fold
    *problem, step, feature = (index[ours] for index in values.coords[1:])
    features, slot = np.unique(feature, return_inverse=True)
    curves = np.zeros((len(features), values.shape[1] if problem else 1, values.shape[-2]))
    curves[slot, problem[0] if problem else 0, step] = values.data[ours]
    peaks = np.abs(curves).max(axis=2)
    order = np.argsort(-peaks.max(axis=1), kind="stable")
    return features[order], curves[order, peaks.argmax(axis=1)[order]]


def _names(given: Any, features: np.ndarray, n_features: int) -> list[str]:
    if given is not None and len(given) != n_features:
        raise ValueError(f"feature_names has {len(given):,} names, for {n_features:,} features.")
    chosen = features if given is None else np.asarray(given, object)[features]
    names = ("".join(c if c.isprintable() else " " for c in str(name)) for name in chosen)
    return [name if len(name) <= _LONGEST_NAME else f"{name[:16]}…{name[-11:]}" for name in names]
