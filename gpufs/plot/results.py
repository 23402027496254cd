"""The pictures of each kind of result, and the parts of them that the reports share."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter, StrMethodFormatter
from sklearn.utils.validation import check_is_fitted

from gpufs._utils.names import printable
from gpufs._utils.options import check_choice, check_integer
from gpufs.evaluation.compare import Comparison
from gpufs.evaluation.error_curve import ErrorCurve
from gpufs.inputs.containers import decode_categories
from gpufs.inputs.matrix import check_matrix
from gpufs.l1svm.result import L1SVMPath
from gpufs.qpfs.result import QPFSPath
from gpufs.scoring.metrics import describe_error
from gpufs.similarity.functions import mutual_info_matrix

_PATH_MARGIN = 1.2  # the factor by which an exact path is drawn beyond its ends

_MARKERS = "osD^vPX"
_METHOD_SPREAD = 1.1  # the factor over which the methods of one size are set apart

_HEAD, _TAIL = 16, 11  # the characters that are kept of a long name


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
    ax = _axes_or_new(ax)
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
    ax = _axes_or_new(ax)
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
            ax.set_xlim(x[0] / _PATH_MARGIN, x[0] * _PATH_MARGIN)
        if result.at_breakpoints:  # w is zero up to the first, and constant from each to the next
            style = "steps-post"
            x = np.r_[x[0] / _PATH_MARGIN, x, x[-1] * _PATH_MARGIN]
            values = np.concatenate([0 * values[:, :1], values, values[:, -1:]], axis=1)

    features, curves = _largest_first(features, values)
    names = _tick_names(feature_names, features, n_features)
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


def frequencies(
    stability: Any,
    feature_names: Sequence[str] | None = None,
    *,
    n_shown: int = 25,
    ax: Axes | None = None,
) -> Axes:
    """Draw how often a fitted StabilitySelection chose its leading features.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> stable = gpufs.StabilitySelection(gpufs.QPFS(10), n_subsamples=5).fit(X, y)
    >>> len(gpufs.plot.frequencies(stable, n_shown=8).patches)
    8
    """
    check_is_fitted(stability, "frequencies_")
    if feature_names is None:
        feature_names = getattr(stability, "feature_names_in_", None)
    ax = _axes_or_new(ax)
    shown = stability.order_[: check_integer("n_shown", n_shown)]
    names = _tick_names(feature_names, shown, len(stability.order_))
    draw_frequencies(ax, names, stability.frequencies_[shown])
    return ax


def draw_frequencies(ax: Axes, names: Sequence[str], shares: np.ndarray) -> None:
    """Draw a bar for the share of subsamples that select each feature."""
    ax.barh(range(len(names)), shares)
    ax.set_yticks(range(len(names)), names, parse_math=False, fontsize="small")
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.4, -0.6), xlabel="share of subsamples that select it")
    ax.xaxis.set_major_formatter(PercentFormatter(1))


def redundancy(
    X: Any,
    features: Any,
    feature_names: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
    **binning: Any,
) -> Axes:
    """Draw the mutual information between each pair of `features`, which index X's columns.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> ax = gpufs.plot.redundancy(X, gpufs.QPFS(5).fit(X, y).order_[:5])
    >>> len(ax.get_xticks())
    5
    """
    matrix = check_matrix(X)
    features = np.arange(matrix.n_features)[np.asarray(features)]
    categories = {k: matrix.categories[j] for k, j in enumerate(features) if j in matrix.categories}
    chosen = decode_categories(matrix.take(features), categories)
    information = mutual_info_matrix(chosen, **binning)
    np.fill_diagonal(information, np.nan)  # entropies would take the whole range of colours
    ax = _axes_or_new(ax)
    places = range(len(features))
    if feature_names is None:
        feature_names = matrix.names
    names = _tick_names(feature_names, features, matrix.n_features)
    image = ax.imshow(information, vmin=0, vmax=np.nanmax(information, initial=1e-3), cmap="Blues")
    ax.set_xticks(places, names, parse_math=False, fontsize="x-small", rotation=90)
    ax.set_yticks(places, names, parse_math=False, fontsize="x-small")
    ax.figure.colorbar(image, ax=ax, label="mutual information (nats)")
    return ax


def comparison(result: Comparison, *, what: str = "score", ax: Axes | None = None) -> Axes:
    """Draw each method's mean score, or its stability, against the number of features.

    `what` is "score" or "stability". A score has bars of one standard error. Its mark is filled if
    it is within the noise of the best at that size, and hollow if it is clearly worse.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> result = gpufs.compare({"mRMR": gpufs.MRMR(1)}, X, y)
    >>> gpufs.plot.comparison(result).get_ylabel()
    'accuracy'
    """
    if not isinstance(result, Comparison):
        raise TypeError(f"result must come from compare; got {type(result).__name__}.")
    check_choice("what", what, ("score", "stability"))
    ax = _axes_or_new(ax)
    table = result.to_frame().sort_values("n_features", kind="stable")
    lines = []
    for k, (name, marker) in enumerate(zip(result.scores, cycle(_MARKERS))):
        rows = table[table.method == name]
        x = rows.n_features * _METHOD_SPREAD ** ((k + 0.5) / len(result.scores) - 0.5)
        y = rows.mean_score if what == "score" else rows.stability
        (line,) = ax.plot(x, y, marker=marker)
        lines.append(line)
        if what == "score":
            colour = line.get_color()
            ax.errorbar(x, y, rows.standard_error, fmt="none", color=colour, alpha=0.4, zorder=1)
            is_worse = ~rows.within_noise
            ax.plot(x[is_worse], y[is_worse], marker, color=colour, markerfacecolor="white")

    label = result.scoring.replace("_", " ") if what == "score" else "stability"
    ax.set(xscale="log", xlabel="number of features", ylabel=label)
    ax.set_xticks(result.n_features, map(str, result.n_features))
    ax.xaxis.set_minor_locator(NullLocator())
    names = [shortened(str(name)) for name in result.scores]
    add_legend(ax, lines, names, "hollow: clearly\nbelow the best" if what == "score" else None)
    return ax


def _axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only now, since it may start a window system

    return pyplot.subplots(layout="constrained")[1]


def _tick_names(given: Any, features: np.ndarray, n_features: int) -> list[str]:
    """Return short, printable names for `features`. Without `given` names they are numbered."""
    if given is not None and len(given) != n_features:
        raise ValueError(f"feature_names has {len(given):,} names, for {n_features:,} features.")
    chosen = features if given is None else np.asarray(given, object)[features]
    return [shortened(str(name)) for name in chosen]


def add_legend(
    ax: Axes, lines: Sequence[Artist], names: Sequence[str], title: str | None = None
) -> None:
    """Put a legend of `lines` beside the axes."""
    # The names are set afterwards, since Matplotlib drops one that starts with an underscore.
    legend = ax.legend(
        lines,
        ["-"] * len(lines),
        title=title,
        title_fontsize="small",
        fontsize="small",
        loc="upper left",
        bbox_to_anchor=(1, 1),
    )
    for text, name in zip(legend.get_texts(), names, strict=False):
        text.set(text=name, parse_math=False)


def shortened(name: str) -> str:
    """Return a printable name, with its middle cut out if it is long."""
    name = printable(name)
    return name if len(name) <= _HEAD + 1 + _TAIL else f"{name[:_HEAD]}…{name[-_TAIL:]}"
