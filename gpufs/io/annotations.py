"""From the cells that describe each sample to arrays: the labels, and any other annotation."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.names import listing
from gpufs._utils.warnings import warn
from gpufs.inputs.covariates import warn_of_spellings
from gpufs.io.cells import (
    MISSING,
    MISSING_AMONG_NUMBERS,
    could_be_thousands,
    has_thousands_separator,
    is_number,
    value_of,
)
from gpufs.io.contents import ReadRequest

_LARGEST_EXACT_INTEGER = 2**53
_BYTES_PER_CHARACTER = 4  # in a NumPy array of text
_LEAST_MEAN_CLASS_SIZE = 4  # if classes are larger, a class of one looks like a typing error
_PADDED_WITH_ZEROS = re.compile(r"0\d")


def find_missing(cells: Sequence[str], na: Collection[str]) -> np.ndarray:
    """Mark the missing cells.

    A word such as None may be a class, so it counts as missing only if the other cells are numbers
    that vary.
    """
    different = set(cells)
    na_values = {value_of(word) for word in na if is_number(word)}
    missing = {cell for cell in different if cell in MISSING or cell in na}
    if na_values:
        missing |= {cell for cell in different if is_number(cell) and value_of(cell) in na_values}
    rest = different - missing - MISSING_AMONG_NUMBERS
    if len(rest) > 1 and all(map(is_number, rest)):
        missing = different - rest
    return np.array([cell in missing for cell in cells], bool)


def parse_annotation(cells: Sequence[str], na: Collection[str]) -> np.ndarray:
    """Return numbers with NaN for missing ones, or else text with None for missing cells.

    Ids such as 007, or 1.1 beside 1.10, stay text, since numbers would not tell them apart.
    """
    is_missing = find_missing(cells, na)
    texts = np.array(cells, object)
    texts[is_missing] = None
    different = set(texts[~is_missing])
    if not all(map(_is_plain_number, different)):
        return texts
    numbers = {cell: value_of(cell) for cell in different}
    if len(set(numbers.values())) < len(different):
        return texts
    values = np.array([numbers.get(cell, np.nan) for cell in texts], np.float64)
    return values.astype(np.int64) if _are_integers(values) else values


def parse_labels(cells: Sequence[str], request: ReadRequest) -> np.ndarray:
    """Return labels, none of which is missing, as numbers if all are numbers and else as text."""
    different = set(cells)
    words = sorted(cell for cell in different if not is_number(cell))
    _refuse_thousands(different, request.decimal)
    if not words:
        values = np.array([value_of(cell) for cell in cells])
        if _are_integers(values):
            return values.astype(np.int64)
        # Codes such as 1.1 and 1.10 are different classes.
        are_codes = len(set(values)) < len(different) <= len(cells) / 2
        if not are_codes:
            return values
    elif len(different) - len(words) > max(len(words), len(cells) / 2):
        raise OptionError(
            f"The labels are measurements, but for {listing(words)}. Correct them, or write NA, "
            "or name a word for a missing value with ",
            Option("na"),
            ".",
        )
    request.limit.check(_BYTES_PER_CHARACTER * max(map(len, different)) * len(cells))
    labels = np.array([unicodedata.normalize("NFKC", cell) for cell in cells])
    _warn_of_misspellings(labels)
    return labels


def _is_plain_number(cell: str) -> bool:
    if not is_number(cell) or _PADDED_WITH_ZEROS.match(cell):
        return False
    return abs(value_of(cell)) < _LARGEST_EXACT_INTEGER


def _are_integers(values: np.ndarray) -> bool:
    return bool(np.all((values == values.round()) & (abs(values) < _LARGEST_EXACT_INTEGER)))


def _refuse_thousands(labels: Collection[str], decimal: str | None) -> None:
    grouped = sorted(filter(has_thousands_separator, labels))
    if grouped and len(grouped) + sum(map(is_number, labels)) == len(labels):
        raise ValueError(f"The label {grouped[0]!r} has a thousands separator. Remove it.")
    commas = sorted(label for label in labels if "," in label)
    if decimal != "," and commas and all(map(could_be_thousands, commas)):
        raise OptionError(
            f"The ',' in the label {commas[0]!r} could mark decimals or thousands. Pass ",
            Option("decimal", ","),
            " for decimals, or save the file without thousands separators.",
        )


def _warn_of_misspellings(labels: np.ndarray) -> None:
    if warn_of_spellings(labels, "labels", kinds="classes"):
        return
    sizes = Counter(labels.tolist())
    lone = [label for label, size in sizes.items() if size == 1]
    if lone and len(labels) > _LEAST_MEAN_CLASS_SIZE * len(sizes):
        warn(f"These classes have just one sample, so check their spelling: {listing(lone)}.")
