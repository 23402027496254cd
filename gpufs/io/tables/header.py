"""Finding a table's header among titles and comments, and telling whether it has one."""

import re
from collections.abc import Sequence

import numpy as np

from gpufs._utils.errors import Note, Option
from gpufs._utils.names import find
from gpufs.io.cells import MISSING, is_number, is_word, value_of
from gpufs.io.contents import ReadRequest
from gpufs.io.names import is_id_name
from gpufs.io.tables.records import Records, evenly_spaced

_PROSE = re.compile(r"#(\s|#|$)")
_DIRECTIVE = re.compile(r"#[a-z]\w*:")  # such as #q2:types
_ROWS_COMPARED = 9
_COLUMNS_COMPARED = 1000
_MOST_LINES_SHOWN = 5


def skip_titles_and_comments(records: Records, request: ReadRequest) -> Records:
    """Return the records of the table itself, without comments and titles."""
    comments = _find_comments(records, request)
    if comments:
        lines = ", ".join(str(records.lines[k]) for k in comments[:_MOST_LINES_SHOWN])
        more = ", ..." if len(comments) > _MOST_LINES_SHOWN else ""
        request.notes.append(f"Skipped {len(comments):,} line(s) of # comments: {lines}{more}.")
        records = records.without(comments)
    if len(records) == 0:
        raise ValueError("it holds only comments.")
    n_titles = _count_titles(records)
    if n_titles:
        request.notes.append(
            f"Skipped {n_titles} line(s) above the table, which starts on line "
            f"{records.lines[n_titles]}."
        )
    return records[n_titles:]


def first_row(records: Records) -> list[str]:
    """Return the first record, fitted to the width of the rest.

    Empty cells beyond that width are dropped, and a header that R wrote gains its missing first
    cell.
    """
    first = records.row(0)
    body = records[1:]
    width = body.usual_width() if len(body) else len(first)
    if len(first) == width - 1 and any(body.row(k)[-1] for k in range(len(body))):
        return ["", *first]  # R writes no name above the row names
    return first if any(first[width:]) else first[:width]


def is_header(first: Sequence[str], records: Records, request: ReadRequest) -> bool:
    """Tell whether `first`, the first of the records, names the columns."""
    if request.header is not None:
        return request.header
    if len(first) != records.widths[0] or is_id_name(first[0]):
        return True
    if request.target and not is_number(request.target) and find(request.target, first):
        return True
    missing = request.missing
    if all(is_word(cell, missing) for cell in first[:_COLUMNS_COMPARED]):
        return True

    below = [records.row(k) for k in evenly_spaced(range(1, len(records)), _ROWS_COMPARED)]
    above_numbers = [
        name
        for name, *cells in zip(first, *below, strict=False)
        if 2 * sum(is_word(cell, missing) for cell in cells) < len(cells)
    ]
    if not above_numbers or any(is_word(name, missing) for name in above_numbers):
        return True
    are_names = _are_numeric_names(first[0], above_numbers, request)
    guess = f"Line {records.lines[0]} is taken as {'the header' if are_names else 'data'}"
    otherwise = Option("header", not are_names)
    request.notes.append(Note(f"{guess}; else pass ", otherwise, ".", changes_answer=True))
    return are_names


def _are_numeric_names(corner: str, cells: Sequence[str], request: ReadRequest) -> bool:
    """Tell whether numbers in the first row name columns, as in `a,1,2,3` or `mouse,17,4,9`."""
    if request.labels and not is_number(corner) and request.labels.knows([corner]):
        return False
    values = np.array([value_of(cell) for cell in cells if is_number(cell)])
    if len(values) > 2 and np.array_equal(values, values[0] + np.arange(len(values))):
        return True
    if any(map(str.isdigit, corner)):  # it is the id of a row
        return False
    return bool((values == values.round()).all()) and len(set(values)) == len(values)


def _find_comments(records: Records, request: ReadRequest) -> list[int]:
    """Return the records that start with # and are neither the header nor a row of the table."""
    marked = [k for k, text in enumerate(records.texts) if text.startswith(("#", '"#'))]
    marked = [k for k in marked if records.row(k)[0] not in MISSING]  # such as #N/A
    if not marked:
        return []
    plain = records.without(marked) if len(marked) < len(records) else records
    width = plain.usual_width()
    last_row = plain.row(-1)

    # Above the first plain row, one of them may be the header, as `#OTU ID` is.
    is_marked = set(marked)
    wide = (k for k in range(len(records)) if filled_width(records.row(k)) >= min(width, 2))
    start = next((k for k in wide if k not in is_marked), 0)
    if not _looks_like_header(records.row(start), last_row, request.target):
        above = [k for k in marked if k < start and _fits(records.row(k), width)]
        above = [k for k in above if filled_width(records.row(k)) >= max(filled_width(last_row), 2)]
        names = [k for k in above if not _PROSE.match(records.row(k)[0])]
        start = (names[:1] or above[-1:] or [start])[0]
    return [
        k
        for k in marked
        if k < start or (k > start and _is_comment(records.row(k), last_row, width))
    ]


def _is_comment(cells: Sequence[str], plain_row: Sequence[str], width: int) -> bool:
    """Tell a comment inside the table from a row whose name starts with #."""
    others = [cell for cell in cells[1:] if cell]
    is_prose = _PROSE.match(cells[0]) is not None
    if not others:
        return is_prose or width > 1
    if any(map(is_number, others)):
        return is_prose and not _fits(cells, width)
    if _DIRECTIVE.match(cells[0]) or not _fits(cells, width):
        return True
    return _has_words_for_numbers(cells, plain_row)


def _looks_like_header(cells: Sequence[str], plain_row: Sequence[str], target: str | None) -> bool:
    if is_id_name(cells[0]):
        return True
    filled = [cell for cell in cells if cell]
    if len(set(filled)) < len(filled) or any(map(is_number, filled)):
        return False
    return bool(find(target, cells)) or _has_words_for_numbers(cells, plain_row)


def _has_words_for_numbers(cells: Sequence[str], other_row: Sequence[str]) -> bool:
    """Tell whether, after its name, a row has a word where another has a number."""
    pairs = zip(cells[1:], other_row[1:], strict=False)
    return any(is_word(cell) and is_number(other) for cell, other in pairs)


def _count_titles(records: Records) -> int:
    """Count the lines above the header, which fill few of the table's columns."""
    width = records.usual_width()
    last_width = filled_width(records.row(-1))
    if width <= 2:
        least_width = min(last_width, 2)
    else:  # R's header is one cell short
        least_width = max(min(last_width, width) - 1, min(last_width, 2))
    for start in range(len(records)):
        if width == 2 and _names_lone_column(records, start):
            return start
        is_short = width > 2 and records.widths[start] < width
        if filled_width(records.row(start)) >= least_width and not (
            is_short and _is_words_above_numbers(records, start + 1)
        ):
            return start
    return 0


def _names_lone_column(records: Records, number: int) -> bool:
    """Tell whether a record is R's header for one column: one cell above a name and a number."""
    if list(records.widths[number : number + 2]) != [1, 2]:
        return False
    name, value = records.row(number + 1)
    return is_number(value) and not is_id_name(name)


def _is_words_above_numbers(records: Records, number: int) -> bool:
    """Tell whether a record is distinct words above numbers, as only a header is."""
    if number + 1 >= len(records):
        return False
    cells = records.row(number)
    if len(set(cells)) < len(cells) or any(is_number(c) or c in MISSING for c in cells[1:]):
        return False
    return any(map(is_number, records.row(number + 1)[1:]))


def _fits(cells: Sequence[str], width: int) -> bool:
    """Tell whether a row has at least `width` cells, and none that is filled beyond those."""
    return filled_width(cells) <= width <= len(cells)


def filled_width(cells: Sequence[str]) -> int:
    """Count the cells up to the last that is not empty."""
    return next((k + 1 for k in reversed(range(len(cells))) if cells[k]), 0)
