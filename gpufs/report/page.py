"""The reports: each is one HTML file that needs no other, and runs no script.

A `summary` holds the figures that also go into the JSON output. `exhibits` holds what only the page
shows, such as the points of a curve.
"""

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import jinja2
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gpufs import plot
from gpufs.evaluation.compare import Comparison
from gpufs.report import pictures
from gpufs.scoring.metrics import describe_error, is_share, spell_error

_WIDTH = 8  # inches
_COMPACT_WIDTH = 4.6  # at which text is still legible on a telephone

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("gpufs.report"), autoescape=True, undefined=jinja2.StrictUndefined
)


def render_study(summary: dict[str, Any], exhibits: dict[str, Any]) -> str:
    """Return the page of `study` or `sweep`."""
    curve = exhibits["curve"]
    return _TEMPLATES.get_template("study.html").render(
        summary,
        shown=exhibits,
        pictures=_pictures_of_selection(summary, exhibits) | _pictures_of_samples(exhibits),
        error=partial(spell_error, exhibits["scoring"]),
        loss=partial(spell_error, curve.scoring),
        loss_name=describe_error(curve.scoring),
    )


def render_for_notebook(summary: dict[str, Any], exhibits: dict[str, Any]) -> str:
    """Return a part of a page: the verdict, the warnings and the leading features."""
    return _TEMPLATES.get_template("notebook.html").render(
        summary, shown=exhibits, error=partial(spell_error, exhibits["scoring"])
    )


def render_validation(summary: dict[str, Any], exhibits: dict[str, Any]) -> str:
    """Return the page of `validate` or `predict`."""
    drawn = _pictures_of_predictions(exhibits, is_compact=True)
    return _TEMPLATES.get_template("validation.html").render(
        summary, shown=exhibits, pictures=drawn
    )


def render_comparison(comparison: Comparison, summary: dict[str, Any]) -> str:
    """Return the page of `compare`."""

    def scores(ax: Axes) -> None:
        plot.comparison(comparison, ax=ax)
        ax.set_ylim(ax.get_ylim())  # a distant baseline would squeeze the methods together
        ax.axhline(summary["baseline_score"], color="black", linestyle=":", linewidth=1)

    def stability(ax: Axes) -> None:
        plot.comparison(comparison, what="stability", ax=ax)

    drawn = {"scores": _png(scores, 4.2), "stability": _png(stability, 3.8)}
    return _TEMPLATES.get_template("compare.html").render(summary, pictures=drawn)


def _pictures_of_samples(exhibits: dict[str, Any]) -> dict[str, str]:
    """Draw the held-out predictions, and the samples' values of the chosen features."""
    drawn = _pictures_of_predictions(exhibits["held_out"] or {})
    if heat_map := exhibits["heat_map"]:
        height = 2.2 + 0.17 * len(heat_map["names"])
        drawn["heat_map"] = _png(partial(pictures.heat_map, **heat_map), height)
    return drawn


def _pictures_of_predictions(shown: dict[str, Any], is_compact: bool = False) -> dict[str, str]:
    """Draw predictions against the labels.

    Compact pictures are narrow, and are square where both axes have the same units.
    """

    def roc(ax: Axes) -> None:
        pictures.roc_curves(ax, shown["roc"])
        if is_compact:
            ax.set(xlabel="1 − specificity", ylabel="sensitivity", box_aspect=1)
            if legend := ax.get_legend():
                legend.set_loc("upper center")
                legend.set_bbox_to_anchor((0.5, -0.15))

    def calibration(ax: Axes) -> None:
        pictures.calibration(ax, shown["calibration"])
        if is_compact:
            ax.set_box_aspect(1)

    def survival(ax: Axes) -> None:
        pictures.kaplan_meier(ax, shown["survival"])

    def scatter(ax: Axes) -> None:
        pictures.scatter(ax, shown["observed"], shown["predicted"])
        if is_compact:
            ends = [*ax.get_xlim(), *ax.get_ylim()]
            limits = min(ends), max(ends)
            ax.set(xlim=limits, ylim=limits, box_aspect=1)

    width = _COMPACT_WIDTH if is_compact else _WIDTH
    drawn = {}
    if shown.get("roc"):
        n_legend_lines = min(len(shown["roc"]), pictures.MOST_CURVES_NAMED)
        drawn["roc"] = _png(roc, 4.6 + 0.18 * n_legend_lines if is_compact else 4.4, width)
    if shown.get("calibration"):
        drawn["calibration"] = _png(calibration, 4.4, width)
    if shown.get("survival"):
        drawn["survival"] = _png(survival, 4.2 if is_compact else 4.4, width)
    if "observed" in shown:
        drawn["scatter"] = _png(scatter, 4.4, width)
    return drawn


def _pictures_of_selection(summary: dict[str, Any], exhibits: dict[str, Any]) -> dict[str, str]:
    """Draw how the features were chosen."""

    def curve(ax: Axes) -> None:
        plot.error_curve(exhibits["curve"], ax=ax)
        _mark_chosen(ax, max(summary["chosen"]["n_features"], 1))
        if is_share(exhibits["curve"].scoring):
            ax.yaxis.set_major_formatter(PercentFormatter(1))

    def redundancy(ax: Axes) -> None:
        shown = exhibits["redundancy"]
        columns = range(len(shown["names"]))
        plot.redundancy(shown["values"], columns, shown["names"], ax=ax, **shown["binning"])

    def path(ax: Axes) -> None:
        plot.path(exhibits["path"]["result"], exhibits["path"]["names"], ax=ax)
        _mark_chosen(ax, summary["chosen"][exhibits["parameter"]["name"]])

    drawn = {"curve": _png(curve, height=3.8)}
    if frequencies := exhibits["frequencies"]:
        drawn["frequencies"] = _png(lambda ax: pictures.frequencies(ax, frequencies), height=5)
    if "redundancy" in exhibits:
        drawn["redundancy"] = _png(redundancy, 3.5 + 0.075 * len(exhibits["redundancy"]["names"]))
    if "path" in exhibits:
        drawn["path"] = _png(path, height=4.2)
    return drawn


def _mark_chosen(ax: Axes, x: float) -> None:
    ax.axvline(x, color="black", linestyle=":", linewidth=1)


def _png(draw: Callable[[Axes], Any], height: float, width: float = _WIDTH) -> str:
    """Draw a picture whose size is given in inches, and return it as a PNG in base 64."""
    figure = Figure((width, height), layout="constrained")
    file = io.BytesIO()
    draw(figure.subplots())
    figure.savefig(file, format="png", dpi=130 * _WIDTH / width, metadata={"Software": None})
    return base64.b64encode(file.getvalue()).decode()
