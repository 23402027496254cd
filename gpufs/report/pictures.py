"""The pictures that only a report has: the chosen features' values, and held-out predictions."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy import stats
from sklearn.metrics import auc, roc_curve

from gpufs import backends
from gpufs.inputs.target import Classes, Survival, Target
from gpufs.plot.axes import add_legend, shortened
from gpufs.report.cohort import Cohort

_DEVIATIONS_SHOWN = 2.5
_MOST_COLUMNS = 1000  # of a heat map; more samples are averaged with their neighbours
_MOST_CURVES_NAMED = 20


def heat_map(ax: Axes, cohort: Cohort, features: np.ndarray) -> None:
    """Draw standardised values, with samples in the order of the target and features by peak."""
    target = cohort.samples.target
    order = np.argsort(target.values, kind="stable")
    values = np.ma.masked_invalid(cohort.matrix.read(backends.numpy_backend(), features)[order])
    deviations = values.std(axis=0).filled(0.0)
    values = (values - values.mean(axis=0)) / np.where(deviations > 0, deviations, 1.0)

    if isinstance(target, Classes):
        ends = np.cumsum(target.sizes)
        means = [part.mean(axis=0).filled(-np.inf) for part in np.split(values, ends[:-1])]
        rows = np.argsort(np.argmax(means, axis=0), kind="stable")
        for end in ends[:-1]:
            ax.axvline(end, color="black", linewidth=0.8)
        names = [shortened(str(name)) for name in target.classes]
        is_crowded = max(map(len, names)) > 60 * target.sizes.min() / len(order)
        rotation = "vertical" if is_crowded else "horizontal"
        ax.set_xticks(ends - target.sizes / 2, names, parse_math=False, rotation=rotation)
    else:
        rows = np.argsort(np.linspace(-1, 1, len(order)) @ values.filled(0.0), kind="stable")
        by = "time of event or censoring" if isinstance(target, Survival) else "target"
        ax.set(xticks=[], xlabel=f"samples, from the least {by} to the greatest")

    if len(order) > _MOST_COLUMNS:
        values = np.ma.stack([part.mean(axis=0) for part in np.array_split(values, _MOST_COLUMNS)])
    image = ax.imshow(
        values.T[rows],
        cmap=colormaps["RdBu_r"].with_extremes(bad="0.6"),
        vmin=-_DEVIATIONS_SHOWN,
        vmax=_DEVIATIONS_SHOWN,
        aspect="auto",
        interpolation="nearest",
        extent=(0, len(order), len(rows) - 0.5, -0.5),
    )
    names = [shortened(name) for name in cohort.dataset.feature_names[features[rows]]]
    ax.set_yticks(range(len(rows)), names, parse_math=False, fontsize="small")
    ax.figure.colorbar(image, ax=ax, label="standard deviations")


def held_out(ax: Axes, target: Target, decisions: np.ndarray) -> None:
    """Set each sample's held-out decision values against the truth, as suits the target."""
    if isinstance(target, Classes):
        _roc_curves(ax, target, decisions)
    elif isinstance(target, Survival):
        _kaplan_meier_curves(ax, target, decisions)
    else:
        ax.scatter(target.values, decisions, s=14, alpha=0.7)
        middle = target.values.mean()
        ax.axline((middle, middle), slope=1, color="0.5", linestyle=":", linewidth=1)
        ax.set(xlabel="observed", ylabel="predicted")


def _roc_curves(ax: Axes, target: Classes, decisions: np.ndarray) -> None:
    columns = {1: decisions} if decisions.ndim == 1 else dict(enumerate(decisions.T))
    colours = colormaps["tab10" if len(columns) <= 10 else "tab20"]
    lines = []
    names = []
    for k, (number, values) in enumerate(columns.items()):
        # Ranks give the same curve, and are finite where a fold never saw the class.
        false, true, _ = roc_curve(target.values == number, stats.rankdata(values))
        lines += ax.plot(false, true, color=colours(k % colours.N))
        names.append(f"{shortened(str(target.classes[number]))}: AUC {auc(false, true):.2f}")
    ax.plot([0, 1], [0, 1], color="0.5", linestyle=":", linewidth=1)
    ax.set(xlabel="other samples taken for the class", ylabel="samples of the class found")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(ax, lines[:_MOST_CURVES_NAMED], names)


def _kaplan_meier_curves(ax: Axes, target: Survival, risks: np.ndarray) -> None:
    is_high = risks > np.median(risks)
    for name, members in (("lower", ~is_high), ("higher", is_high)):
        if not members.any():
            continue
        times, events = target.values[members], target.events[members]
        curve = stats.ecdf(stats.CensoredData.right_censored(times, ~events)).sf
        label = f"{name} predicted risk: {events.sum()} events in {len(times)} samples"
        x, y = np.r_[0, curve.quantiles], np.r_[1, curve.probabilities]
        (line,) = ax.step(x, y, where="post", label=label)
        ax.plot(times[~events], curve.evaluate(times[~events]), "|", color=line.get_color())
    ax.set(xlabel="time", ylabel="share without an event", ylim=(0, 1.03))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend()
