"""Errors and warnings that know which options they speak of.

Their message is given in parts, which are text or an `Option`. In Python an option is spelled as a
keyword argument. The command line spells the same parts with its own flags.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Option:
    """An option's name in Python, with a value if the message gives or suggests one."""

    name: str
    value: Any = None
    in_python: str | None = None  # for the few that are no keyword there

    def __str__(self) -> str:
        if self.in_python:
            return self.in_python
        return self.name if self.value is None else f"{self.name}={self.value!r}"


class NamesOptions(Exception):
    """A message in parts, as in `OptionError("Pass ", Option("target", "classes"), ".")`."""

    def __init__(self, *parts: str | Option, option: str | None = None) -> None:
        """The `option` at fault is by default the first that the message names."""
        super().__init__("".join(map(str, parts)))
        self.parts = parts
        named = (part.name for part in parts if isinstance(part, Option))
        self.option = option or next(named, None)

    def spelled(self, spell: Callable[[Option], str]) -> str:
        """Return the message, with each option as `spell` writes it."""
        return "".join(spell(part) if isinstance(part, Option) else part for part in self.parts)


class OptionError(NamesOptions, ValueError):
    """An option has a bad value, or the input needs one."""


class OptionWarning(NamesOptions, UserWarning):
    """An option was adjusted, or would help."""
