"""Telling a table's measurements from its ids, descriptions and detection calls.

A column is judged by its name, then by the label file, and only then parsed and judged by its
cells.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum

import numpy as np

from gpufs._utils.names import find
from gpufs.io.cells import has_thousands_separator, is_faulty_number, is_number, is_word, value_of
from gpufs.io.contents import ReadRequest
from gpufs.io.names import are_row_numbers, is_id_name, is_row_index, mostly_distinct
from gpufs.io.tables.records import evenly_spaced
from gpufs.io.tables.table import Table

DESCRIPTION = re.compile(r"descr|title|annot|comment|\bnotes?\b|remark", re.IGNORECASE)
_SYMBOL = re.compile(r"symbol|name", re.IGNORECASE)
_CALL = re.compile(r"(abs_)?call([._ ]?\d+)?", re.IGNORECASE)
_CLASS_OF_PEOPLE = re.compile(r"(case|patient|donor|subject)s?", re.IGNORECASE)
_POSITIONS = {"chr", "start", "end", "strand", "length"}
_DIA_NN_NUMBERS = {"n.sequences", "n.proteotypic.sequences", "proteotypic", "precursor.charge"}

_FIRST_COLUMNS = 5  # among which ids may stand without a name that says so
_MOST_NAME_COLUMNS = 20
_LEAST_COUNT = 5  # a shorter run of consecutive numbers could be measurements
_SHARE_OF_IDS_KNOWN = 0.8
_COLUMNS_COMPARED = 20
_LEAST_WITH_FRACTIONS = 18  # of the columns compared


class Role(StrEnum):
    """What a column holds in place of measurements. The values are the words that notes use."""

    IDS = "ids"
    TEXT = "text"
    EMPTY = "empty"
    CALLS = "detection calls"
    POSITIONS = "positions"
    ANNOTATION = "annotation"
    PEDIGREE = "pedigree and phenotype"
    LABEL = "a label, by its name"
    IGNORED = "ignored"


class ColumnRoles:
    """The roles of a table's columns, given any that its format declares.

    Attributes
    ----------
    of : the role of each column that holds no measurements
    labeled : the columns that are samples of the label file
    numbers : the parsed cells
    """

    def __init__(
        self, table: Table, request: ReadRequest, declared: Mapping[int, Role] | None = None
    ) -> None:
        self._table = table
        self._request = request
        self._name_counts = Counter(table.header)
        self._chosen_ids = find(request.id_column, table.header)[:1]
        self.of = dict(declared or {})
        self._judge_by_names()
        self.labeled = self._find_labeled()
        if self.labeled:
            self._judge_beside_labeled()
            samples = self.measurements() if request.keeps_unlabeled else self.labeled
            self.numbers = table.parse(samples)  # any other sample will be left out
        else:
            self.numbers = table.parse(self.measurements())
            self._judge_by_cells()

    def measurements(self) -> list[int]:
        return [j for j in range(len(self._table.header)) if j not in self.of]

    def name_columns(self, of_features: bool = False) -> list[int]:
        """List the columns that could name the rows, the likeliest first."""

        def merits(j: int) -> tuple[bool, ...]:
            name = self._table.header[j]
            cells = self._table.column(j)
            some = evenly_spaced(cells)
            is_symbol = j == 0 or self.of[j] == Role.IDS or _SYMBOL.search(name) is not None
            n_lettered = sum(is_word(cell) and any(map(str.isalpha, cell)) for cell in some)
            return (
                j in self._chosen_ids,
                mostly_distinct(cells),
                not is_row_index(name, cells),
                not DESCRIPTION.search(name),
                2 * sum(" " in cell for cell in some) < len(some),
                of_features and is_symbol and 2 * n_lettered > len(some),
                self.of[j] == Role.IDS,
            )

        named = [j for j in sorted(self.of) if self.of[j] in (Role.IDS, Role.TEXT)]
        candidates = sorted({*named[:_MOST_NAME_COLUMNS], *self._chosen_ids})
        self._table.columns(candidates)  # in one pass
        return sorted(candidates, key=merits, reverse=True)

    def _judge_by_names(self) -> None:
        header = self._table.header
        plain_names = [name.lower().lstrip("#") for name in header]
        has_positions = {"chr", "start", "end"} <= set(plain_names[:8])
        for j, name in enumerate(header):
            if has_positions and plain_names[j] in _POSITIONS:
                self.of[j] = Role.POSITIONS
            elif plain_names[0] == "protein.group" and plain_names[j] in _DIA_NN_NUMBERS:
                self.of[j] = Role.ANNOTATION
            elif name and is_id_name(name) and not self._is_only_named_like_ids(j):
                self.of[j] = Role.IDS
        if 0 not in self.of and not self._table.declares_text and self._is_text(0):
            self.of[0] = Role.TEXT if header[0] else Role.IDS
        for j in self._chosen_ids:
            self.of[j] = Role.IDS
        for name in self._request.ignore:
            for j in find(name, header):
                self.of[j] = Role.IGNORED

    def _is_only_named_like_ids(self, j: int) -> bool:
        """Tell whether a column named like ids, such as "patient", holds measurements after all.

        The name may be that of a class, of a sample, or of a word that is counted.
        """
        table = self._table
        name = table.header[j]
        labels = self._request.labels
        if self._name_counts[name] > 1 and _CLASS_OF_PEOPLE.fullmatch(name):
            return True
        is_sample = name.casefold() == "sample" or _CLASS_OF_PEOPLE.fullmatch(name)
        if j > 0 and is_sample and self._request.features_in == "rows":
            return True
        if j > 0 and labels and labels.has_sample(name):
            return True
        return table.declares_text and 2 * table.column(j).count("0") > table.n_rows

    def _find_labeled(self) -> list[int]:
        """Return the columns that the label file names, unless it names the rows as well."""
        table = self._table
        labels = self._request.labels
        side = self._request.features_in
        if labels is None or side == "columns" or not table.has_header:
            return []
        if find(self._request.id_column, table.column(0)):  # a row has the ids, not the header
            return []
        columns = self.measurements()
        found = labels.find_samples([table.header[j] for j in columns])
        if found and side is None:
            could_be_ids = sorted({*self.name_columns(), *columns[:1]})
            for cells in table.columns(could_be_ids):
                if len(set(cells)) == len(cells) and labels.knows(cells):
                    return []
        return [columns[k] for k in found]

    def _judge_beside_labeled(self) -> None:
        """Give a role to each column that the label file does not name, unless it holds numbers.

        A column of numbers is taken for a sample without a label.
        """
        table = self._table
        missing = self._request.missing
        others = sorted(set(self.measurements()) - set(self.labeled))
        rows = [table.row(i) for i in evenly_spaced(range(table.n_rows))] if others else []
        for j in others:
            cells = [row[j] for row in rows if row[j] not in missing]
            if not cells:
                self.of[j] = Role.EMPTY
            elif 2 * sum(map(is_number, cells)) <= len(cells):
                self.of[j] = Role.CALLS if _CALL.fullmatch(table.header[j]) else Role.TEXT
            elif self._is_leading(j) and self._holds_unnamed_ids(j):
                self.of[j] = Role.IDS

    def _judge_by_cells(self) -> None:
        table = self._table
        values = self.numbers.values
        n_words = self.numbers.is_word.sum(axis=0)
        n_numbers = table.n_rows - (values != values).sum(axis=0)  # NaN alone differs from itself
        wordy = []
        empty = []
        for j in np.flatnonzero((n_words > n_numbers) | (n_numbers == 0)).tolist():
            name = table.header[j]
            if j in self.of:
                continue
            if n_numbers[j] == 0 and _CALL.fullmatch(name):
                self.of[j] = Role.CALLS
            elif n_words[j] > 0:
                wordy.append(j)
            elif not name or self._name_counts[name] == 1:  # a repeated name may be a class
                empty.append(j)
        table.columns(wordy + empty)  # in one pass
        self.of |= {j: Role.EMPTY for j in empty if not self._could_be_sample(j)}
        self.of |= {j: Role.TEXT for j in wordy if self._is_text(j)}

        is_leading = True
        for j in range(len(table.header)):
            is_leading = is_leading and (j == 0 or j - 1 in self.of)
            if j >= _FIRST_COLUMNS and not is_leading:
                break
            if j in self.of:
                if self.of[j] == Role.TEXT and is_leading and not table.header[j]:
                    self.of[j] = Role.IDS
            elif (is_leading and self._holds_unnamed_ids(j)) or self._holds_labeled_ids(j):
                self.of[j] = Role.IDS

    def _could_be_sample(self, j: int) -> bool:
        """Tell whether a column of missing values may be a sample."""
        name = self._table.header[j]
        if not name or DESCRIPTION.search(name):
            return False
        if self._request.labels:  # which may count it, by position
            return any(self._table.column(j))
        has_few_rows = self._table.n_rows < _LEAST_COUNT  # all of which may be missing by chance
        return has_few_rows and self._request.target is None and not _SYMBOL.search(name)

    def _is_leading(self, j: int) -> bool:
        """Tell whether no column of measurements comes before this one."""
        return all(k in self.of for k in reversed(range(j)))

    def _is_text(self, j: int) -> bool:
        """Tell whether a column is text, and not measurements with units or words such as <LOD."""
        missing = self._request.missing
        cells = [cell for cell in self._table.column(j) if cell not in missing]
        if j == 0:  # most often the ids, for which a sample is enough
            cells = list(evenly_spaced(cells))
        words = [cell for cell in cells if is_word(cell)]
        if 2 * len(words) <= len(cells):
            return False
        if j == 0:
            return not all(map(has_thousands_separator, words))
        if all(map(is_faulty_number, words)):
            return False
        # Among several words, a whole number is one more category, as in low, high and 3.
        are_categories = len(set(words)) > 1 and not any(map(_is_fraction, set(cells)))
        return len(words) == len(cells) or mostly_distinct(words) or are_categories

    def _holds_unnamed_ids(self, j: int) -> bool:
        """Tell whether a leading column of numbers holds ids, though its name does not say so."""
        table = self._table
        if not table.header[j]:
            return True
        if self._chosen_ids or table.n_rows < _LEAST_COUNT:
            return False
        if table.row(0)[j] in ("0", "1") and are_row_numbers(table.column(j)):
            return True
        if j > 0 or not are_distinct_integers(table.column(j)):
            return False
        # Distinct whole numbers in front of many columns of fractions are no measurement.
        rows = [table.row(i)[1 : 1 + _COLUMNS_COMPARED] for i in evenly_spaced(range(table.n_rows))]
        with_fractions = [any(map(_is_fraction, cells)) for cells in zip(*rows, strict=False)]
        return sum(with_fractions) >= _LEAST_WITH_FRACTIONS

    def _holds_labeled_ids(self, j: int) -> bool:
        """Tell whether a column of whole numbers holds the label file's sample ids."""
        labels = self._request.labels
        if labels is None or self._chosen_ids:
            return False
        cells = self._table.column(j)
        return are_distinct_integers(cells) and labels.share_known(cells) >= _SHARE_OF_IDS_KNOWN


def are_distinct_integers(cells: Sequence[str]) -> bool:
    are_whole = all(is_number(cell) and not _is_fraction(cell) for cell in cells)
    return are_whole and len(set(cells)) == len(cells)


def _is_fraction(cell: str) -> bool:
    return is_number(cell) and not value_of(cell).is_integer()
