"""Warnings that point at the user's own line, however deep they arise."""

import sys
import warnings


def warn(message: str | Warning, category: type[Warning] = UserWarning) -> None:
    """Issue a warning from the first caller outside gpufs. An instance has its own category."""
    frame = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "gpufs":
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
