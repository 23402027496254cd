"""What a cell's text means, and how names are matched and listed."""

import re
from collections.abc import Sequence
from typing import Any

MISSING = frozenset(
    ["", "?", "<NA>", "#N/A", "#NA", "N/A", "n/a", "NA", "na", "NaN", "nan", "NAN", "null", "NULL"]
)
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def is_number(text: str) -> bool:
    """Tell whether `text` is a number with either decimal mark."""
    return NUMBER.fullmatch(text) is not None


def as_text(value: Any) -> str:
    """Write a value as a spreadsheet shows it, so that the id 7.0 is "7"."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if value is None or str(value) in ("nan", "<NA>", "NaT"):
        return ""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    return str(int(value)) if is_whole else str(value).strip()


def find(name: str, names: Sequence[str]) -> list[int]:
    """Return the places of `name`; failing an exact match, whatever its case and spaces."""
    exact = [k for k, other in enumerate(names) if other == name]
    loose = _loosely(name)
    return exact or [k for k, other in enumerate(names) if _loosely(other) == loose]


def _loosely(name: str) -> str:
    return "".join(name.replace("_", " ").split()).casefold()


def listing(names: Sequence[Any], most: int = 8) -> str:
    shown = ", ".join(repr(str(name)[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
