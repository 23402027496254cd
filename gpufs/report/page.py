"""The report: one HTML file that needs no other, and runs no script."""

import base64
import io
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import jinja2
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from gpufs import plot
from gpufs.report.analysis import Analysis, Details

_MOST_IN_HEAT_MAP = 40


def render(analysis: Analysis, details: Details, summary: dict[str, Any]) -> str:
    study, search, chosen = analysis.study, analysis.search, summary["chosen"]
    names: Any = study.feature_names
    leading = search.order_[: min(max(search.n_features_, 2), _MOST_IN_HEAT_MAP)]
    binning = {k: v for k, v in search.get_params().items() if k in ("binning", "n_bins")}

    def curve(ax: Axes) -> None:
        plot.error_curve(details.curve, ax=ax)
        _mark(ax, max(search.n_features_, 1))
        if analysis.is_continuous:
            ax.yaxis.set_major_formatter(ScalarFormatter())

    def path(ax: Axes) -> None:
        _mark(plot.path(details.path, names, ax=ax), chosen.get("theta", chosen.get("C")))

    pictures = {
        "curve": _png(curve, 3.8),
        "path": _png(path, 4.2),
        "frequencies": _png(lambda ax: plot.frequencies(details.stability, names, ax=ax), 5),
        "redundancy": _png(
            lambda ax: plot.redundancy(study.X, leading, names, ax=ax, **binning), 6.5
        ),
    }
    source = (files("gpufs.report") / "page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    error = "{:.3g}" if analysis.is_continuous else "{:.1%}"
    n_subsamples = len(details.stability.splits_)
    return template.render(
        summary, pictures=pictures, error=error.format, n_subsamples=n_subsamples
    )


def _mark(ax: Axes, x: float) -> None:
    ax.axvline(x, color="black", linestyle=":", linewidth=1)


def _png(draw: Callable[[Axes], Any], height: float) -> str:
    figure, file = Figure((8, height), layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(file, format="png", dpi=130, metadata={"Software": None})
    return base64.b64encode(file.getvalue()).decode()
