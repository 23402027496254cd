"""Matching names as users type them, and listing them in messages."""

import re
from collections.abc import Sequence
from typing import Any

_NUMBERING = re.compile(r" \(\d+\)$")
# A filler such as Affymetrix's ---, a reader's name for a blank, or a variant whose id is a dot.
_PLACEHOLDER = re.compile(r"\W*|NA|#?N/A|NaN|nan|None|NULL|(line|row|Unnamed:) \d+|\._\S+")
_PLACE_OF_A_COLUMN = re.compile(r"(feature|column) \d+")
_LONGEST_SHOWN = 60  # characters


def find(name: str | None, names: Sequence[str]) -> list[int]:
    """Return the places of `name` among `names`.

    If none matches exactly, case, spaces and underscores are ignored.
    """
    if name is None:
        return []
    exact = [k for k, other in enumerate(names) if other == name]
    loose = _loosely(name)
    return exact or [k for k, other in enumerate(names) if _loosely(other) == loose]


def _loosely(name: str) -> str:
    return "".join(name.replace("_", " ").split()).casefold()


def unnumbered(name: str) -> str:
    """Return a name without the number that marks it as a repeat: "a" for "a (2)"."""
    return _NUMBERING.sub("", name) if name.endswith(")") else name


def is_placeholder(name: str) -> bool:
    """Tell whether a name, such as "---" or "line 7", only stands in for a missing name."""
    return _PLACEHOLDER.fullmatch(unnumbered(name)) is not None


def placeholders_among(names: Sequence[str]) -> set[str]:
    """Return the placeholders. "feature 7" is one too, unless most features are named that way."""
    found = set(filter(is_placeholder, names))
    places = set(filter(_PLACE_OF_A_COLUMN.fullmatch, names))
    return found if 2 * len(places) > len(names) else found | places


def listing(names: Sequence[Any], most: int = 8) -> str:
    """Quote the first few names, for a message."""
    shown = ", ".join(repr(str(name)[:_LONGEST_SHOWN]) for name in names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown


def printable(text: str) -> str:
    """Blank out control characters, with which a file's names could command a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
