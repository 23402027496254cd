"""Errors, warnings and notes that know which options they speak of.

Their message is given in parts, which are text or an `Option`. In Python an option is spelled as a
keyword argument. The command line spells the same parts with its own flags.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Option:
    """An option's name in Python, with a value if the message gives or suggests one."""

    name: str
    value: Any = None
    in_python: str | None = None  # its spelling in Python, if that is not `name=value`

    def __str__(self) -> str:
        if self.in_python:
            return self.in_python
        return self.name if self.value is None else f"{self.name}={self.value!r}"


class OptionMessage(Exception):
    """The base of errors and warnings whose message is in parts.

    An example is `OptionError("Pass ", Option("target", "classes"), ".")`.
    """

    def __init__(self, *parts: str | Option, option: str | None = None) -> None:
        """The `option` at fault is by default the first that the message names."""
        super().__init__("".join(map(str, parts)))
        self.parts = parts
        named = (part.name for part in parts if isinstance(part, Option))
        self.option = option or next(named, None)


class OptionError(OptionMessage, ValueError):
    """An option has a bad value, or the input needs one."""


class OptionWarning(OptionMessage, UserWarning):
    """An option was adjusted, or would help."""


class Note(str):
    """What was assumed or left out on reading. It is text, with the fields that code may read.

    `kind` is a word for the notes that some code treats apart, and `names` are the columns or
    samples that they are about. `changes_answer` marks a guess or loss that the user should check.
    """

    parts: tuple[str | Option, ...]
    kind: str | None
    names: tuple[str, ...]
    changes_answer: bool

    def __new__(
        cls,
        *parts: str | Option,
        kind: str | None = None,
        names: Iterable[str] = (),
        changes_answer: bool = False,
    ) -> Self:
        note = super().__new__(cls, "".join(map(str, parts)))
        note.parts, note.kind, note.names = parts, kind, tuple(names)
        note.changes_answer = changes_answer
        return note


def changes_answer(note: str) -> bool:
    """Tell whether a note is of a guess or a loss that the user should check."""
    return isinstance(note, Note) and note.changes_answer


def parts_of(message: object) -> tuple[str | Option, ...]:
    """Return the parts of any error, warning or note, so that another message can include it."""
    return message.parts if isinstance(message, OptionMessage | Note) else (str(message),)


def spell_out(message: object, spell: Callable[[Option], str]) -> str:
    """Return a message, with each option as `spell` writes it."""
    return "".join(spell(part) if isinstance(part, Option) else part for part in parts_of(message))
