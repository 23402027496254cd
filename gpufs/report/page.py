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
_WIDTH = 8  # inches


def render(analysis: Analysis, details: Details, summary: dict[str, Any]) -> str:
    """Return the page. `summary` is that of the analysis and its details."""
    source = (files("gpufs.report") / "page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        summary,
        method=analysis.method,
        pictures=_pictures(analysis, details),
        error=analysis.measure.spell,
        n_subsamples=len(details.stability.splits_),
    )


def _pictures(analysis: Analysis, details: Details) -> dict[str, str]:
    dataset, method, search = analysis.dataset, analysis.method, analysis.search
    names: Any = dataset.feature_names

    def curve(ax: Axes) -> None:
        plot.error_curve(details.curve, ax=ax)
        _mark(ax, max(search.n_features_, 1))
        if not analysis.measure.is_share:
            ax.yaxis.set_major_formatter(ScalarFormatter())

    def frequencies(ax: Axes) -> None:
        plot.frequencies(details.stability, names, ax=ax)

    def redundancy(ax: Axes) -> None:
        leading = search.order_[: min(max(search.n_features_, 2), _MOST_IN_HEAT_MAP)]
        plot.redundancy(dataset.X, leading, names, ax=ax, **method.binning)

    pictures = {
        "curve": _png(curve, height=3.8),
        "frequencies": _png(frequencies, height=5),
        "redundancy": _png(redundancy, height=6.5),
    }
    if method.parameter:
        chosen = search.best_params_[method.parameter.name]

        def path(ax: Axes) -> None:
            plot.path(details.path, names, ax=ax)
            _mark(ax, chosen)

        pictures["path"] = _png(path, height=4.2)
    return pictures


def _mark(ax: Axes, x: float) -> None:
    ax.axvline(x, color="black", linestyle=":", linewidth=1)


def _png(draw: Callable[[Axes], Any], height: float) -> str:
    """Draw a picture of that many inches, and return it in base 64."""
    figure = Figure((_WIDTH, height), layout="constrained")
    file = io.BytesIO()
    draw(figure.subplots())
    figure.savefig(file, format="png", dpi=130, metadata={"Software": None})
    return base64.b64encode(file.getvalue()).decode()
