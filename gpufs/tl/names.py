"""The error for a name that an AnnData lacks."""

from collections.abc import Iterable
from typing import Any

from gpufs._utils.errors import Option, OptionError


def unknown_name(option: str, name: Any, place: str, known: Iterable[Any]) -> OptionError:
    """Return the error that says what `place` holds instead of `name`."""
    listed = ", ".join(map(repr, dict.fromkeys(known))) or "nothing"
    return OptionError(Option(option, name), f" is not in {place}, which has {listed}.")
