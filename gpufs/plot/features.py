"""Pictures with a row for each of a few features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from sklearn.utils.validation import check_is_fitted

from gpufs._utils.options import check_integer
from gpufs.inputs.containers import decode_categories
from gpufs.inputs.matrix import check_matrix
from gpufs.plot.axes import axes_or_new, tick_names
from gpufs.similarity.functions import mutual_info_matrix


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
    ax = axes_or_new(ax)
    shown = stability.order_[: check_integer("n_shown", n_shown)]
    names = tick_names(feature_names, shown, len(stability.order_))
    draw_frequencies(ax, names, stability.frequencies_[shown])
    return ax


def draw_frequencies(ax: Axes, names: Sequence[str], shares: np.ndarray) -> None:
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
    ax = axes_or_new(ax)
    places = range(len(features))
    if feature_names is None:
        feature_names = matrix.names
    names = tick_names(feature_names, features, matrix.n_features)
    image = ax.imshow(information, vmin=0, vmax=np.nanmax(information, initial=1e-3), cmap="Blues")
    ax.set_xticks(places, names, parse_math=False, fontsize="x-small", rotation=90)
    ax.set_yticks(places, names, parse_math=False, fontsize="x-small")
    ax.figure.colorbar(image, ax=ax, label="mutual information (nats)")
    return ax
