"""What a cell's text means: a number, a missing value or a word."""

import math
import re
from collections.abc import Collection
from typing import Any

MISSING = frozenset(
    [
        *("", "?", "<NA>", "#NA", "N/A", "n/a", "NA", "na", "NaN", "nan", "NAN", "null", "NULL"),
        # A spreadsheet's errors
        *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
        # Clinical tables
        *("[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Not Reported]"),
        *("[Unknown]", "[Discrepancy]", "[Pending]", "Not Reported", "not reported", "--", "'--"),
    ]
)
# Among words, these may be classes: no treatment, a null genotype, sodium.
MISSING_AMONG_NUMBERS = MISSING | {"None", "none", "NONE", "Null", "Na", "Nan", "-nan", "n.a.", "."}

_TRUTHS = {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_DECORATED = re.compile(r"[<>~≤≥$€£(+−-]*\s*(.*?)\s*[%$€£)-]?")
_TO_PYTHON = {".": str.maketrans("−", "-"), ",": str.maketrans(",.−", ".,-")}
_LARGEST_WRITTEN_IN_FULL = 1e16
_LONGEST_NUMBER = 60  # characters


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def is_word(cell: str, missing: Collection[str] = MISSING_AMONG_NUMBERS) -> bool:
    """Tell whether a cell is neither a number, nor TRUE or FALSE, nor a missing value."""
    return not (is_number(cell) or cell in missing or cell.lower() in _TRUTHS)


def could_be_thousands(cell: str) -> bool:
    """Tell whether a number's one mark could separate decimals or thousands, as in 1,234."""
    return _MAYBE_THOUSANDS.fullmatch(cell) is not None


def has_thousands_separator(cell: str) -> bool:
    """Tell whether a cell can only be a number with its thousands separated, as 1,200.5 is."""
    return _THOUSANDS.fullmatch(cell) is not None and not is_number(cell)


def is_faulty_number(cell: str) -> bool:
    """Tell whether a cell is a number in a form that is not read, such as <0.5, 12% or 1,200.5."""
    found = _DECORATED.fullmatch(cell[:_LONGEST_NUMBER])
    core = found[1] if found else cell
    return is_number(core) or has_thousands_separator(core) or core.lower() == "inf"


def to_number(cell: str, decimal: str = ".") -> float:
    """Return a cell's value, or NaN if it is not a number with this decimal mark."""
    if "_" in cell:  # Python would read the id 1_2 as twelve
        return math.nan
    try:
        return float(cell.translate(_TO_PYTHON[decimal]))
    except ValueError:
        return _TRUTHS.get(cell.lower(), math.nan)


def value_of(number: str) -> float:
    """Return the value of a number that has either decimal mark."""
    return to_number(number.replace(",", "."))


def as_text(value: Any) -> str:
    """Write a value as a spreadsheet shows it, so that the id 7.0 is "7"."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_WRITTEN_IN_FULL:
        return str(int(value))
    text = str(value).strip()
    if value is None or text in ("nan", "<NA>", "NaT"):
        return ""
    return text
