"""What the pictures share: their axes, and names that are safe to draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

_HEAD, _TAIL = 16, 11  # the characters that are kept of a long name


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # which would start a window system that given axes do not need

    return pyplot.subplots(layout="constrained")[1]


def tick_names(given: Any, features: np.ndarray, n_features: int) -> list[str]:
    """Return short, printable names for `features`. Without `given` names they are numbered."""
    if given is not None and len(given) != n_features:
        raise ValueError(f"feature_names has {len(given):,} names, for {n_features:,} features.")
    chosen = features if given is None else np.asarray(given, object)[features]
    return [shortened(str(name)) for name in chosen]


def add_legend(
    ax: Axes, lines: Sequence[Artist], names: Sequence[str], title: str | None = None
) -> None:
    """Name `lines` beside the axes. Matplotlib would drop a name that starts with an underscore."""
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
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= _HEAD + 1 + _TAIL else f"{name[:_HEAD]}…{name[-_TAIL:]}"
