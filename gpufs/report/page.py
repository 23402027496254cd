"""The reports: each is one HTML file that needs no other, and runs no script."""

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import confusion_matrix

from gpufs import plot
from gpufs.evaluation.compare import Comparison
from gpufs.inputs.target import Classes
from gpufs.report import pictures
from gpufs.report.analysis import Analysis, Details
from gpufs.report.effects import EFFECT_NOTES

_MOST_IN_HEAT_MAP = 40
_WIDTH = 8  # inches

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("gpufs.report"), autoescape=True, undefined=jinja2.StrictUndefined
)


def render_sweep(analysis: Analysis, details: Details, summary: dict[str, Any]) -> str:
    """Return the page. `summary` is that of the analysis and its details."""
    kind = analysis.cohort.samples.target.kind
    return _TEMPLATES.get_template("sweep.html").render(
        summary,
        method=analysis.method,
        kind=kind,
        effect_note=EFFECT_NOTES[kind],
        confusion=_confusion(analysis),
        pictures=_pictures_of_choice(analysis, details) | _pictures_of_samples(analysis),
        error=analysis.scoring.spell,
        n_folds=len(analysis.data.splits),
        n_subsamples=len(details.stability.splits_),
        most_in_heat_map=_MOST_IN_HEAT_MAP,
    )


def render_comparison(comparison: Comparison, summary: dict[str, Any]) -> str:
    def scores(ax: Axes) -> None:
        plot.comparison(comparison, ax=ax)
        ax.set_ylim(ax.get_ylim())  # a distant baseline would squeeze the methods together
        ax.axhline(summary["baseline_score"], color="black", linestyle=":", linewidth=1)

    stability = partial(plot.comparison, comparison, what="stability")
    drawn = {"scores": _png(scores, 4.2), "stability": _png(lambda ax: stability(ax=ax), 3.8)}
    return _TEMPLATES.get_template("compare.html").render(summary, pictures=drawn)


def _confusion(analysis: Analysis) -> list[tuple[str, list[int]]]:
    """Return each class with how many of its samples were given each class, in the first repeat."""
    target, predictions = analysis.cohort.samples.target, analysis.evaluation.predictions
    if not isinstance(target, Classes) or predictions is None:
        return []
    number_of = {str(name): number for number, name in enumerate(target.classes)}
    counts = confusion_matrix(target.values, [number_of[str(name)] for name in predictions[0]])
    return list(zip(number_of, counts.tolist(), strict=True))


def _pictures_of_samples(analysis: Analysis) -> dict[str, str]:
    cohort, search, decisions = analysis.cohort, analysis.search, analysis.evaluation.decisions
    drawn = {}
    shown = search.order_[: min(search.n_features_, _MOST_IN_HEAT_MAP)]
    if len(shown):
        height = 2.2 + 0.17 * len(shown)
        drawn["heat_map"] = _png(lambda ax: pictures.heat_map(ax, cohort, shown), height)
    if decisions is not None:
        target = cohort.samples.target
        drawn["held_out"] = _png(lambda ax: pictures.held_out(ax, target, decisions[0]), 4.4)
    return drawn


def _pictures_of_choice(analysis: Analysis, details: Details) -> dict[str, str]:
    dataset, method, search = analysis.cohort.dataset, analysis.method, analysis.search
    names: Any = dataset.feature_names

    def curve(ax: Axes) -> None:
        plot.error_curve(details.curve, ax=ax)
        _mark(ax, max(search.n_features_, 1))
        if analysis.scoring.is_share:
            ax.yaxis.set_major_formatter(PercentFormatter(1))

    def frequencies(ax: Axes) -> None:
        plot.frequencies(details.stability, names, ax=ax)

    leading = search.order_[: np.clip(search.n_features_, 2, _MOST_IN_HEAT_MAP)]

    def redundancy(ax: Axes) -> None:
        plot.redundancy(dataset.X, leading, names, ax=ax, **method.binning)

    drawn = {
        "curve": _png(curve, height=3.8),
        "frequencies": _png(frequencies, height=5),
        "redundancy": _png(redundancy, height=3.5 + 0.075 * len(leading)),
    }
    if method.parameter:
        chosen = search.best_params_[method.parameter.name]

        def path(ax: Axes) -> None:
            plot.path(details.path, names, ax=ax)
            _mark(ax, chosen)

        drawn["path"] = _png(path, height=4.2)
    return drawn


def _mark(ax: Axes, x: float) -> None:
    ax.axvline(x, color="black", linestyle=":", linewidth=1)


def _png(draw: Callable[[Axes], Any], height: float) -> str:
    """Draw a picture of that many inches, and return it in base 64."""
    figure = Figure((_WIDTH, height), layout="constrained")
    file = io.BytesIO()
    draw(figure.subplots())
    figure.savefig(file, format="png", dpi=130, metadata={"Software": None})
    return base64.b64encode(file.getvalue()).decode()
