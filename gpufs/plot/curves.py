"""Error against the number of features, and weights against θ or C."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from gpufs._utils.options import check_integer
from gpufs.evaluation.error_curve import ErrorCurve
from gpufs.l1svm.result import L1SVMPath
from gpufs.plot.axes import add_legend, axes_or_new, tick_names
from gpufs.qpfs.result import QPFSPath
from gpufs.scoring.metrics import describe_error

_MARGIN = 1.2  # the factor by which an exact path is drawn beyond its ends


def error_curve(curve: ErrorCurve, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw the mean test error against the number of features, in a band of one standard error.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> curve = gpufs.error_curve(gpufs.QPFS(), X, y, cv=3)
    >>> gpufs.plot.error_curve(curve).get_ylabel()
    'test error'
    """
    ax = axes_or_new(ax)
    order = np.argsort(curve.n_features)
    sizes, mean, spread = (a[order] for a in (curve.n_features, curve.mean, curve.standard_error))
    (line,) = ax.plot(sizes, mean, marker=".", label=label and label.replace("$", r"\$"))
    ax.fill_between(sizes, mean - spread, mean + spread, color=line.get_color(), alpha=0.15, lw=0)
    ax.set(xscale="log", xlabel="number of features", ylabel="test error")
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    if curve.scoring == "accuracy":
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        ax.set_ylabel(f"test error ({describe_error(curve.scoring)})")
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

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> gpufs.plot.path(gpufs.qpfs_path(X, y, [0.3, 0.6, 0.9])).get_xlabel()
    'θ'
    """
    if not isinstance(result, QPFSPath | L1SVMPath):
        kind = type(result).__name__
        raise TypeError(f"result must come from qpfs_path or l1svm_path; got {kind}.")
    n_named = check_integer("n_named", n_named, 0)
    features, values = result.active(fold)
    ax = axes_or_new(ax)
    style = "default"
    if isinstance(result, QPFSPath):
        x = result.thetas[fold]
        n_features = result.weights.shape[-1]
        values = values[None]  # as if of one class
        ax.set(xlabel="θ", ylabel="weight")
    else:
        x = result.Cs
        n_features = result.coef.shape[-1]
        ax.set(xlabel="C", ylabel="coefficient", xscale="log")
        if x.min() == x.max() < np.inf:  # one point gives a logarithmic axis no range
            ax.set_xlim(x[0] / _MARGIN, x[0] * _MARGIN)
        if result.at_breakpoints:  # w is zero up to the first, and constant from each to the next
            style = "steps-post"
            x = np.r_[x[0] / _MARGIN, x, x[-1] * _MARGIN]
            values = np.concatenate([0 * values[:, :1], values, values[:, -1:]], axis=1)

    features, curves = _largest_first(features, values)
    names = tick_names(feature_names, features, n_features)
    order = np.argsort(x)
    if len(curves) > n_named:
        ax.plot(x[order], curves[n_named:, order].T, color="0.8", linewidth=0.6, drawstyle=style)
    lines = [ax.plot(x[order], curve[order], drawstyle=style)[0] for curve in curves[:n_named]]
    if lines:
        add_legend(ax, lines, names)
    return ax


def _largest_first(features: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort features by their peak in `values` (classes, steps, features), each with its curve."""
    peaks = np.abs(values).max(axis=1)
    order = np.argsort(-peaks.max(axis=0), kind="stable")
    return features[order], values[peaks.argmax(axis=0)[order], :, order]
