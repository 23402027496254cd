"""Several methods side by side."""

from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from gpufs._utils.options import check_choice
from gpufs.evaluation.compare import Comparison
from gpufs.plot.axes import add_legend, axes_or_new, shortened

_MARKERS = "osD^vPX"
_SPREAD = 1.1  # the factor over which the methods of one size are set apart


def comparison(result: Comparison, *, what: str = "score", ax: Axes | None = None) -> Axes:
    """Draw each method's mean score, or with `what="stability"` that, by the number of features.

    A score has bars of one standard error. Its mark is filled if it is within the noise of the best
    at that size, and hollow if it is clearly worse.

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
    ax = axes_or_new(ax)
    table = result.to_frame().sort_values("n_features", kind="stable")
    lines = []
    for k, (name, marker) in enumerate(zip(result.scores, cycle(_MARKERS))):
        rows = table[table.method == name]
        x = rows.n_features * _SPREAD ** ((k + 0.5) / len(result.scores) - 0.5)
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
