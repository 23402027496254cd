"""Checks of single options, with messages that name the option, its value and what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from gpufs._utils.errors import Option, OptionError


def bad_value(name: str, allowed: str, value: Any) -> OptionError:
    """Return the error that says what the option `name` must be."""
    return OptionError(Option(name), f" must be {allowed}; got {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise bad_value(name, f"one of {', '.join(map(repr, choices))}", value)
    return value


def check_integer(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_integer and least <= value and (most is None or value <= most)):
        limits = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise bad_value(name, f"a whole number {limits}", value)
    return int(value)


def check_boolean(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise bad_value(name, "True or False", value)
    return bool(value)


def check_positive(name: str, value: Any) -> float:
    if not (is_real_number(value) and 0 < value < math.inf):
        raise bad_value(name, "a positive, finite number", value)
    return float(value)


def check_fraction(name: str, value: Any) -> float:
    if not (is_real_number(value) and 0 < value <= 1):
        raise bad_value(name, "above 0 and at most 1", value)
    return float(value)


def is_real_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
