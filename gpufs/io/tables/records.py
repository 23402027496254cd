"""Delimited text as records: finding the separator, splitting cells and refusing ragged rows.

pandas would pad a short row in silence and lose the line numbers, so the structure is settled here.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

from gpufs._utils.errors import Option, OptionError
from gpufs.io.cells import is_number
from gpufs.io.source import SizeLimit

Item = TypeVar("Item")

_SEPARATORS = "\t;,|"  # in order of preference
_QUOTED = re.compile(r'"[^"]*"')
_SAMPLED_LINES = 60
_SAMPLED_CHARACTERS = 2000
_MOST_LINES_IN_A_RECORD = 200


@dataclass(frozen=True)
class Records:
    """The records that are not blank. Each is a line, or several if a quoted cell spans them."""

    separator: str
    texts: Sequence[str]
    lines: Sequence[int]  # where each starts, from 1
    widths: Sequence[int]

    @classmethod
    def split(
        cls, lines: Sequence[str], separator: str, limit: SizeLimit, first_line: int = 1
    ) -> Self:
        texts = []
        starts = []
        widths = []
        for text, start, width in _join_lines(lines, separator, first_line):
            texts.append(text)
            starts.append(start)
            widths.append(width)
        if not texts:
            raise ValueError("it holds no table.")
        limit.check_text(len(texts), max(widths), n_values=sum(widths))
        return cls(separator=separator, texts=texts, lines=starts, widths=widths)

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, part: slice) -> "Records":
        return Records(self.separator, self.texts[part], self.lines[part], self.widths[part])

    def without(self, numbers: Sequence[int]) -> "Records":
        """Return all but the records with these numbers."""
        kept = sorted(set(range(len(self))) - set(numbers))
        return Records(
            separator=self.separator,
            texts=[self.texts[k] for k in kept],
            lines=[self.lines[k] for k in kept],
            widths=[self.widths[k] for k in kept],
        )

    def row(self, number: int) -> list[str]:
        return split_cells(self.texts[number], self.separator)

    def columns(self, numbers: Sequence[int]) -> list[list[str]]:
        """Return the cells of some columns. Each record is split only as far as they need."""
        n_cells = max(numbers) + 1
        columns: list[list[str]] = [[] for _ in numbers]
        for text in self.texts:
            cells, rest = _split_quoted_part(text, self.separator) if '"' in text else ([], text)
            if rest is not None and len(cells) < n_cells:
                cells += rest.split(self.separator, n_cells - len(cells))
            for column, number in zip(columns, numbers, strict=True):
                column.append(cells[number].strip())
        return columns

    def sampled_rows(self) -> list[list[str]]:
        """Return the first cells of some records from all over the file."""
        return [_first_cells(text, self.separator) for text in evenly_spaced(self.texts)]

    def usual_width(self) -> int:
        """Return the commonest number of cells. A tie goes to the later, as titles are first."""
        return Counter(reversed(self.widths)).most_common(1)[0][0]

    def check_width(self, width: int) -> None:
        """Refuse a record with fewer cells than `width`, or with more that are not empty."""
        for number, found in enumerate(self.widths):
            if found < width or (found > width and any(self.row(number)[width:])):
                hint = ""
                if found > width and self.separator == ",":
                    hint = " A decimal comma or a thousands separator splits a number in two."
                problem = (
                    f"line {self.lines[number]} has {found:,} columns, but the table has "
                    f"{width:,}. Give every row the same number, and quote any text that holds "
                    f"the separator.{hint} If the separator is not {self.separator!r}, pass "
                )
                raise OptionError(problem, Option("sep"), ".")


def evenly_spaced(items: Sequence[Item], most: int = _SAMPLED_LINES) -> Sequence[Item]:
    """Return up to `most` items, taken at equal steps."""
    return items[:: len(items) // most + 1]


def guess_separator(
    lines: Sequence[str], allow_spaces: bool, first_choice: str | None = None
) -> str:
    """Return tabs if they give a regular table, and else the separator that yields most numbers."""
    filled = [line for line in lines if line and not line.isspace()]
    some = evenly_spaced([line for line in filled if not line.startswith("#")] or filled)
    if first_choice and _is_regular(some, first_choice):
        return first_choice
    # If the first line is split as all others are, any separator that it lacks is part of a cell.
    candidates = [separator for separator in _SEPARATORS if some and separator in some[0]]
    if not any(_splits_all_alike(some, separator) for separator in candidates):
        candidates = list(_SEPARATORS)
    if "\t" in candidates and _is_regular(some, "\t"):
        return "\t"

    def score(separator: str) -> tuple[int, int, bool]:
        rows = [_first_cells(line, separator) for line in some]
        n_numbers = sum(is_number(cell) for row in rows for cell in row)
        n_lines_split = sum(len(row) > 1 for row in rows)
        return n_numbers, n_lines_split, _is_regular(some, separator)

    scores = {separator: score(separator) for separator in candidates}
    best = max(scores, key=scores.__getitem__)
    _, n_lines_split, _ = scores[best]
    if allow_spaces and 2 * n_lines_split < len(some):
        return " "
    return best


def split_cells(text: str, separator: str) -> list[str]:
    cells, rest = _split_quoted_part(text, separator)
    if rest is not None:
        cells += rest.split(separator)
    return [cell.strip() for cell in cells]


def _is_regular(lines: Sequence[str], separator: str) -> bool:
    """Tell whether a separator splits most lines alike, and does not just pad another."""
    counts = Counter(
        line.count(separator)
        for line in lines
        if separator in line.strip()
        and line.count(separator) > max(line.count(mark + separator) for mark in ",;")
    )
    return 2 * max(counts.values(), default=0) > len(lines)


def _splits_all_alike(lines: Sequence[str], separator: str) -> bool:
    counts = {_QUOTED.sub("", line).count(separator) for line in lines}
    return len(counts) == 1 and counts != {0}


def _first_cells(text: str, separator: str) -> list[str]:
    cells = split_cells(text[:_SAMPLED_CHARACTERS], separator)
    if len(text) > _SAMPLED_CHARACTERS:
        cells[-1] = ""  # it is cut short
    return cells


def _split_quoted_part(text: str, separator: str) -> tuple[list[str], str | None]:
    """Return the cells up to the last quote, and the rest, which needs no parser."""
    last_quote = text.rfind('"')
    if last_quote < 0:
        return [], text
    stop = text.find(separator, last_quote)
    if stop < 0:
        return _parse_quotes(text, separator), None
    return _parse_quotes(text[:stop], separator), text[stop + 1 :]


def _parse_quotes(text: str, separator: str) -> list[str]:
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True))


def _join_lines(lines: Sequence[str], separator: str, first: int) -> Iterator[tuple[str, int, int]]:
    """Yield each record's text, its first line and its number of cells."""
    is_blank = re.compile(rf'[\s"{re.escape(separator)}]*').fullmatch
    numbered = enumerate(lines, first)
    width = 0  # of the record before
    for line, text in numbered:
        if is_blank(text):
            continue
        if separator == " ":
            text = " ".join(text.split())
        if separator == "\t" and _has_stray_quote(text, lines, line - first + 1, width):
            text = text.replace('"', "")
        for _ in range(_MOST_LINES_IN_A_RECORD):
            if not _has_open_quote(text, separator):
                break
            _, next_line = next(numbered, (0, ""))
            text += "\n" + next_line
        else:
            raise ValueError(f"line {line} opens a quote that is never closed.")
        cells, rest = _split_quoted_part(text, separator)
        width = len(cells) + (0 if rest is None else rest.count(separator) + 1)
        yield text, line, width


def _has_stray_quote(text: str, lines: Sequence[str], following: int, width: int) -> bool:
    """Tell whether a tab-separated line opens a quote, though it and the next are whole rows."""
    if '"' not in text or width < 2:
        return False
    both = [text, *filter(None, lines[following : following + 1])]
    return all(line.count("\t") + 1 == width for line in both) and _has_open_quote(text, "\t")


def _has_open_quote(text: str, separator: str) -> bool:
    """Tell whether a quote is still open at the end of `text`, so that it would take in more."""
    if '"' not in text:
        return False
    quoted_part = text[: text.rfind('"') + 1]
    return _parse_quotes(f"{quoted_part}{separator}x", separator)[-1] != "x"
