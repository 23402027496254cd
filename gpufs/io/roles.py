"""Telling a table's measurements from its ids, descriptions and detection calls."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from gpufs.io.grid import Grid
from gpufs.io.labels import LabelFile

# Whole names only, since ID1, BID and GID4 are genes.
ID_NAME = re.compile(
    r"|unnamed: \d+|\.\.\.\d+|index|level_0|id|id[ _]ref|name|mrn|row([ _.]?names?)?|.*[ _.-]id|"
    r".*accession.*|(?-i:.*[a-z]I[Dd])|"
    r"(sample|patient|participant|subject|donor|case|gene|probe([ _]?set)?|entrez([ _]?gene)?|"
    r"feature|array)s?([ _.]?(id|name|code|no\.?|nr\.?|num|number|#))?",
    re.IGNORECASE,
)
_POSITIONS = {"chr", "start", "end", "strand", "length"}  # as featureCounts writes them
_DESCRIPTION = re.compile(r"descr|title|annot|comment", re.IGNORECASE)
_CALL = re.compile(r"(abs_)?call([._ ]?\d+)?", re.IGNORECASE)
_NEARLY_A_NUMBER = re.compile(r"[<>~$€£+-]*\s*\d[\d.,'’\s]*[%$€£]?")
_NEAR_THE_EDGE, _MANY = 5, 20
_LEAST_COUNT = 5  # a shorter run of consecutive numbers could be measurements


class Roles:
    """Why each column that holds no measurements does not."""

    def __init__(self, grid: Grid, labels: LabelFile | None) -> None:
        self.grid, self.text = grid, cache(grid.column)
        n_words = np.count_nonzero(grid.is_word, axis=0)
        n_numbers = np.count_nonzero(~np.isnan(grid.numbers), axis=0)
        self.reasons: dict[int, str] = {}
        has_positions = {"chr", "start", "end"} <= {name.lower() for name in grid.header[:8]}
        for j, name in enumerate(grid.header):
            if not name and n_words[j] == n_numbers[j] == 0:
                self.reasons[j] = "empty"
            elif n_numbers[j] == 0 and _CALL.fullmatch(name):
                self.reasons[j] = "detection calls"
            elif has_positions and name.lower() in _POSITIONS:
                self.reasons[j] = "positions"
            elif self._holds_ids(j, labels):
                self.reasons[j] = "ids"
            elif n_words[j] > n_numbers[j] and self._is_text(j, n_numbers[j]):
                self.reasons[j] = "text"

    def measurements(self) -> list[int]:
        return [j for j in range(len(self.grid.header)) if j not in self.reasons]

    def namers(self) -> list[int]:
        """List the columns that could name the rows, the likeliest first."""

        def merit(j: int) -> tuple[bool, ...]:
            cells, name = self.text(j), self.grid.header[j]
            return (
                2 * len(set(cells)) > len(cells),
                not self.is_row_number(j),
                not _DESCRIPTION.search(name),
                2 * sum(" " in cell for cell in cells) < len(cells),
                self.reasons[j] == "ids",
            )

        candidates = [j for j, reason in self.reasons.items() if reason in ("ids", "text")]
        return sorted(candidates[:20], key=merit, reverse=True)

    def counts(self, j: int) -> bool:
        """Tell whether a column counts its rows, from 0 or from 1."""
        values = self.grid.numbers[:, j]
        in_step = np.array_equal(values, values[0] + np.arange(len(values)))
        return in_step and values[0] in (0, 1)

    def is_distinct_and_whole(self, j: int) -> bool:
        values = self.grid.numbers[:, j]
        return bool((values == values.round()).all()) and len(np.unique(values)) == len(values)

    def is_row_number(self, j: int) -> bool:
        """Tell an index that pandas or R wrote from an id that someone gave."""
        unnamed = re.fullmatch(r"|Unnamed: \d+|index|X|\.\.\.1", self.grid.header[j])
        return bool(unnamed) and self.counts(j)

    def _holds_ids(self, j: int, labels: LabelFile | None) -> bool:
        grid, leading = self.grid, j == len(self.reasons)
        if ID_NAME.fullmatch(grid.header[j]) and (grid.header[j] or leading):
            return True
        if not ((leading or j < _NEAR_THE_EDGE) and self.is_distinct_and_whole(j)):
            return False
        if labels and labels.share_known(self.text(j)) >= 0.8:
            return True
        if not leading or len(grid.numbers) < _LEAST_COUNT:
            return False
        # Distinct whole numbers in front of many columns of fractions are no measurement.
        others = grid.numbers[:, j + 1 : j + 1 + _MANY]
        return self.counts(j) or (
            j == 0 and (others > np.floor(others)).any(axis=0).sum() >= 0.9 * _MANY
        )

    def _is_text(self, j: int, n_numbers: int) -> bool:
        """Numbers with a recurring word such as "<LOD", or with units, are faulty measurements."""
        rows = np.flatnonzero(self.grid.is_word[:, j]).tolist()
        cells: Sequence[str] = self.text(j) if n_numbers else ()
        words = [cells[i] for i in rows] if cells else [self.grid.row(i)[j] for i in rows[:3]]
        if all(map(_NEARLY_A_NUMBER.fullmatch, words)) and j > 0:
            return False
        return n_numbers == 0 or j == 0 or 2 * len(set(words)) > len(words)
