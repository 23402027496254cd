"""Delimited text as records: finding the separator and the header, and refusing ragged rows.

pandas would pad a short row in silence and lose the line numbers, so the structure is settled here.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from gpufs.io.cells import MISSING, is_number

_SEPARATORS = "\t;,|"  # in order of preference
_SAMPLED_LINES, _SAMPLED_CHARACTERS = 60, 2000
_LONGEST_CELL = 200  # lines


@dataclass(frozen=True)
class Records:
    """The records that are not blank."""

    separator: str
    texts: Sequence[str]
    lines: Sequence[int]  # where each starts, from 1
    widths: Sequence[int]

    @classmethod
    def split(cls, lines: Sequence[str], separator: str, first_line: int = 1) -> Self:
        found = list(_records(lines, separator, first_line))
        if not found:
            raise ValueError("it holds no table.")
        return cls(separator, *zip(*found, strict=True))

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, part: slice) -> "Records":
        return Records(self.separator, self.texts[part], self.lines[part], self.widths[part])

    def row(self, number: int) -> list[str]:
        return split_cells(self.texts[number], self.separator)

    def column(self, number: int) -> list[str]:
        """Split each record only as far as needed."""
        if number == 0 and not any('"' in text for text in self.texts):
            return [text.partition(self.separator)[0].strip() for text in self.texts]
        cells = []
        for text in self.texts:
            head, rest = _cut(text, self.separator)
            if number >= len(head) and rest is not None:
                head += rest.split(self.separator, number - len(head) + 1)
            cells.append(head[number].strip())
        return cells

    def usual_width(self) -> int:
        """Return the commonest number of cells. Among equals, titles lose to what follows them."""
        return Counter(reversed(self.widths)).most_common(1)[0][0]

    def without_titles(self, notes: list[str]) -> "Records":
        """Skip what stands above the header: lines that fill few of the table's columns."""
        width = self.usual_width()
        for start in range(len(self)):
            filled = [k for k, cell in enumerate(self.row(start)) if cell]
            last = [k for k, cell in enumerate(self.row(-1)) if cell][-1:] or [0]
            reach = min(width - 1, last[0] + (width <= 2))  # an R header is one cell short
            long_enough = filled and filled[-1] >= max(reach - 1, min(last[0], 1))
            if long_enough and not (self.widths[start] < width > 2 and self._is_names(start + 1)):
                if start:
                    notes.append(
                        f"Skipped {start} line(s) above the table, which starts on line "
                        f"{self.lines[start]}."
                    )
                return self[start:]
        return self

    def _is_names(self, number: int) -> bool:
        """Tell whether a record is distinct words above numbers, as only a header is."""
        if number + 1 >= len(self):
            return False
        cells, below = self.row(number), self.row(number + 1)
        are_words = not any(is_number(cell) or cell in MISSING for cell in cells[1:])
        return are_words and len(set(cells)) == len(cells) and any(map(is_number, below[1:]))

    def header(self) -> list[str]:
        """Return the first record, fitted to the others where one has a trailing separator."""
        first, body = self.row(0), self[1:]
        width = body.usual_width() if len(body) else len(first)
        if len(first) == width - 1 and any(body.row(k)[-1] for k in range(len(body))):
            return ["", *first]  # R writes no name above the row names
        return first if any(first[width:]) else first[:width]

    def require_width(self, width: int) -> None:
        """Cells past `width` may only be empty."""
        for number, found in enumerate(self.widths):
            if found < width or (found > width and any(self.row(number)[width:])):
                raise ValueError(
                    f"line {self.lines[number]} has {found:,} columns, but the table has "
                    f"{width:,}. "
                    "Give every row the same number, and quote any text that holds the separator."
                )


def sample(lines: Sequence[str]) -> list[str]:
    """Return the starts of some lines from all over the file."""
    return [line[:_SAMPLED_CHARACTERS] for line in lines[:: len(lines) // _SAMPLED_LINES + 1]]


def guess_separator(lines: Sequence[str], spaces: bool) -> str:
    """Choose the one that yields the most numbers, and then the one that splits most lines."""
    some = sample([line for line in lines if line and not line.isspace()])

    def merit(separator: str) -> tuple[int, int]:
        rows = [split_cells(line, separator) for line in some]
        numbers = sum(is_number(cell) for row in rows for cell in row)
        return numbers, sum(len(row) > 1 for row in rows)

    best = max(_SEPARATORS, key=merit)
    return " " if spaces and 2 * merit(best)[1] < len(some) else best


def split_cells(text: str, separator: str) -> list[str]:
    head, rest = _cut(text, separator)
    return [cell.strip() for cell in head + ([] if rest is None else rest.split(separator))]


def _cut(text: str, separator: str) -> tuple[list[str], str | None]:
    """Parse the cells up to the last quote. The rest, usually nearly all, needs no parser."""
    last_quote = text.rfind('"')
    if last_quote < 0:
        return [], text
    stop = text.find(separator, last_quote)
    head, rest = (text, None) if stop < 0 else (text[:stop], text[stop + 1 :])
    return next(csv.reader([head], delimiter=separator, skipinitialspace=True)), rest


def _records(lines: Sequence[str], separator: str, first: int) -> Iterator[tuple[str, int, int]]:
    blank = re.compile(rf'[\s"{re.escape(separator)}]*').fullmatch
    numbered = enumerate(lines, first)
    for line, text in numbered:
        if blank(text):
            continue
        if separator == " ":
            text = " ".join(text.split())
        if '"' not in text:
            yield text, line, text.count(separator) + 1
            continue
        for _ in range(_LONGEST_CELL):
            head, rest = _cut(text, separator)
            if not head or not _is_open(text, rest, separator):
                break
            text += "\n" + next(numbered, (0, ""))[1]
        else:
            raise ValueError(f"line {line} opens a quote that is never closed.")
        yield text, line, len(head) + (0 if rest is None else rest.count(separator) + 1)


def _is_open(text: str, rest: str | None, separator: str) -> bool:
    """Tell whether a quoted cell runs on past `text`: it would swallow one more cell."""
    head = text if rest is None else text[: -len(rest) - 1]
    cells = csv.reader([f"{head}{separator}x"], delimiter=separator, skipinitialspace=True)
    return next(cells)[-1] != "x"
