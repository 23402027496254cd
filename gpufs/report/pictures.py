"""The pictures that only a report has. They draw values that were computed elsewhere."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from gpufs.plot.results import add_legend, draw_frequencies, shortened

_DEVIATIONS_SHOWN = 2.5
MOST_CURVES_NAMED = 20
_GUIDE_LINE: dict[str, Any] = {"color": "0.5", "linestyle": ":", "linewidth": 1}


def heat_map(
    ax: Axes,
    values: np.ndarray,
    names: list[str],
    n_samples: int,
    classes: dict[str, int],
    sorted_by: str,
) -> None:
    """Draw standardised `values` (features, samples), and mark the `classes` by their sizes."""
    if classes:
        sizes = np.array(list(classes.values()))
        ends = np.cumsum(sizes)
        for end in ends[:-1]:
            ax.axvline(end, color="black", linewidth=0.8)
        labels = [shortened(name) for name in classes]
        is_crowded = max(map(len, labels)) > 60 * sizes.min() / n_samples
        rotation = "vertical" if is_crowded else "horizontal"
        ax.set_xticks(ends - sizes / 2, labels, parse_math=False, rotation=rotation)
    else:
        ax.set(xticks=[], xlabel=f"samples, from the least {sorted_by} to the greatest")
    image = ax.imshow(
        values,
        cmap=colormaps["RdBu_r"].with_extremes(bad="0.6"),
        vmin=-_DEVIATIONS_SHOWN,
        vmax=_DEVIATIONS_SHOWN,
        aspect="auto",
        interpolation="nearest",
        extent=(0, n_samples, len(names) - 0.5, -0.5),
    )
    ax.set_yticks(
        range(len(names)), list(map(shortened, names)), parse_math=False, fontsize="small"
    )
    ax.figure.colorbar(image, ax=ax, label="standard deviations")


def frequencies(ax: Axes, shown: dict[str, Any]) -> None:
    """Draw how often each feature is selected, and mark how often chance would select it."""
    draw_frequencies(ax, list(map(shortened, shown["names"])), shown["shares"])
    places = range(len(shown["names"]))
    ax.plot(shown["by_chance"], places, "k|", markersize=9, label="by chance", clip_on=False)
    ax.legend(loc="lower right")


def scatter(ax: Axes, observed: np.ndarray, predicted: np.ndarray) -> None:
    ax.scatter(observed, predicted, s=14, alpha=0.7)
    ax.axline((observed.mean(), observed.mean()), slope=1, **_GUIDE_LINE)
    ax.set(xlabel="observed", ylabel="predicted")


def roc_curves(ax: Axes, curves: list[dict[str, Any]]) -> None:
    colours = colormaps["tab10" if len(curves) <= 10 else "tab20"]
    lines = []
    for k, curve in enumerate(curves):
        lines += ax.plot(curve["false"], curve["true"], color=colours(k % colours.N))
    _draw_unit_square(ax, "other samples taken for the class", "samples of the class found")
    names = [f"{shortened(curve['name'])}: AUC {curve['area']:.2f}" for curve in curves]
    add_legend(ax, lines[:MOST_CURVES_NAMED], names)


def calibration(ax: Axes, points: list[dict[str, Any]]) -> None:
    x, y, low, high = (
        np.array([point[key] for point in points])
        for key in ("predicted", "observed", "low", "high")
    )
    ax.errorbar(x, y, np.abs([y - low, high - y]), marker="o", capsize=3, elinewidth=1)
    _draw_unit_square(ax, "predicted probability", "how often it came true")


def kaplan_meier(ax: Axes, curves: list[dict[str, Any]]) -> None:
    """Draw the curves, and under each tick of time how many are still at risk."""
    colours = []
    for curve in curves:
        label = f"{curve['name']}: {curve['n_events']} events in {len(curve['follow_up'])} samples"
        (line,) = ax.step(curve["times"], curve["shares"], where="post", label=label)
        ax.plot(*curve["censored"], "|", color=line.get_color())
        colours.append(line.get_color())
    ax.set(xlabel="time", ylabel="share without an event", ylim=(0, 1.03))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend()

    ticks = [time for time in ax.get_xticks() if 0 <= time <= ax.get_xlim()[1]]
    for k, (curve, colour) in enumerate(zip(curves, colours, strict=True)):
        style: dict[str, Any] = {"xytext": (0, -46 - 13 * k), "textcoords": "offset points"}
        ax.annotate(
            curve["name"], (-0.02, 0), xycoords="axes fraction", ha="right", color=colour, **style
        )
        for time in ticks:
            n_at_risk = str(np.count_nonzero(curve["follow_up"] >= time))
            place = ax.get_xaxis_transform()
            ax.annotate(n_at_risk, (time, 0), xycoords=place, ha="center", color=colour, **style)


def _draw_unit_square(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.plot([0, 1], [0, 1], **_GUIDE_LINE)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
