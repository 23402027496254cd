"""A separate file of labels, and joining it to the samples."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from gpufs._utils.errors import Note, Option, OptionError
from gpufs._utils.names import find, listing
from gpufs.io.cells import is_number
from gpufs.io.names import (
    PATIENT_NAME,
    is_explicit_id_name,
    is_row_index,
    mostly_distinct,
    number_repeats,
    plink_id,
    with_families,
)

Column = Sequence[str]

TARGET = Option("target_column", in_python="target")

_MOST_NAMES_SHOWN = 20
_MOST_IDS_COMPARED = 200
_BARCODE = re.compile(r"[ACGT]{12,}")


@dataclass(frozen=True, kw_only=True)
class LabelFile:
    """A label file as columns of text, before it is known which has ids and which has labels."""

    name: str
    columns: Sequence[Column]  # each with its header cell, if there is a header
    target: str | None
    id_column: str | None = None
    is_table: bool = True  # if not, it is known to have a header and no ids

    @property
    def header(self) -> list[str]:
        return [column[0] for column in self.columns]

    @property
    def plink_ids(self) -> dict[str, Column]:
        """The columns IID and any FID if this is a PLINK phenotype file, and else nothing."""
        found = {name: column for column in self.columns if (name := plink_id(column[0]))}
        return found if self.is_table and "IID" in found else {}

    @property
    def lacks_target(self) -> bool:
        """Whether the target is no column of this file, which then gives only other variables."""
        has_names = self.is_table or len(self.columns) > 1
        return bool(self.target) and has_names and not find(self.target, self.header)

    def has_ids(self) -> bool:
        """Tell whether the file has an id column that holds words or is named like ids."""
        return any(
            is_explicit_id_name(name) or not all(map(is_number, cells))
            for name, *cells in self._id_columns
        )

    def share_known(self, ids: Sequence[str]) -> float:
        """Return the share of `ids` that one of the file's id columns holds."""
        ids = self._as_listed(ids)
        return max((_share_in(ids, column) for column in self._id_columns), default=0)

    def has_sample(self, name: str) -> bool:
        """Tell whether a name is among the ids below the first row, which may be a header."""
        return any(name in column[1:] for column in self._id_columns)

    def has_key(self, name: str) -> bool:
        """Tell whether the file has an id column of this name, in which no id recurs."""
        keys = [column[0] for column in self._id_columns if len(set(column)) == len(column)]
        return bool(name and find(name, keys))

    def knows(self, ids: Sequence[str]) -> bool:
        """Tell whether the file holds at least half of `ids`."""
        return self.share_known(ids) >= 0.5

    def find_samples(self, names: Sequence[str]) -> list[int]:
        """Return the places among `names` of this file's sample ids, or [] if too few match.

        Enough is half of `names` or, if the matches are not all numbers, half of the file's ids.
        """
        names = self._as_listed(names)
        key = self._key(names)
        if key is None or _is_index(key):
            return []
        ids = set(map(str.casefold, key))
        found = [k for k, name in enumerate(names) if name and name.casefold() in ids]
        could_be_chance = all(is_number(names[k]) for k in found)  # features may be numbered too
        n_expected = len(names) if could_be_chance else min(len(names), len(ids) - 1)
        if len(found) < 2 or 2 * len(found) < n_expected:
            return []
        return found

    def could_list(self, n_samples: int) -> bool:
        """Tell whether the file has as many rows as there are samples, with or without a header."""
        n_rows = len(self.columns[0])
        return n_rows == n_samples + 1 or (self.is_table and n_rows == n_samples)

    def target_names(self) -> set[str]:
        """Return what the labels may be called, in lower case."""
        named = [column for column in self.columns if not _is_index(column)]
        if self.target:
            names = [self.target]
        elif len(named) <= 2:
            names = [column[0] for column in named if column[0] not in column[1:]]
        else:
            names = []
        return {name.casefold() for name in names if name and not is_number(name)}

    def join(
        self, ids: Sequence[str] | None, n_samples: int, notes: list[str]
    ) -> tuple[Column, dict[str, Column]]:
        """Return the samples' labels and all their columns, with "" where the file lacks an id.

        If the file lacks the target, the labels only mark the samples that it lists.
        """
        if len(self.columns) == 1 and ids and len(set(ids) & set(self.columns[0])) == n_samples:
            raise ValueError(f"{self.name} lists the samples, but no labels beside them.")
        if ids and (patients := self._as_listed(ids)) is not ids:
            sample, patient = next(p for p in zip(ids, patients, strict=True) if p[0] != p[1])
            note = f"Samples take the row of their patient, as {sample!r} does that of {patient!r}."
            notes.append(Note(note, changes_answer=True))
            ids = patients
        key = self._key(ids or [])
        labels = self._label_column(key)
        if ids is not None and key is not None and (self.knows(ids) or not _is_index(key)):
            has_header, rows = self._rows_by_id(key, labels, ids, notes)
        else:
            has_header, rows = self._rows_by_position(labels, n_samples, notes)

        names = self.header if has_header else [""] * len(self.columns)
        names = number_repeats(name or f"column {j + 1}" for j, name in enumerate(names))
        annotations = {
            name: _gather(column, rows)
            for name, column in zip(names, self.columns, strict=True)
            if not _is_index(column)
        }
        return _gather(labels, rows), annotations

    def explain_mismatch(self, ids: Sequence[str]) -> str:
        """Return sentences that show the file's ids, and why `ids` may not be among them."""
        key = self._key(ids)
        if key is None:
            return ""
        own = list(key[1:] or key)
        return f" The ids in {self.name} include {listing(own, 4)}.{_likely_cause(ids, own)}"

    @cached_property
    def _id_columns(self) -> list[Column]:
        """The columns that could hold sample ids."""
        if not self.is_table:
            return []
        if named := find(self.id_column, self.header):
            return [self.columns[named[0]]]
        if plink := self.plink_ids:
            if "FID" not in plink:
                return [plink["IID"]]
            return [plink["IID"], with_families(plink["FID"], plink["IID"]), plink["FID"]]
        targets = find(self.target, self.header)
        others = [column for j, column in enumerate(self.columns) if j not in targets]
        indices = [column for column in others if _is_index(column)]
        if len(self.columns) - len(indices) == 1:  # the only other column is the labels
            return indices
        given = [column for column in others if mostly_distinct(column) and not _is_index(column)]
        if not given:
            return [column for column in others if is_explicit_id_name(column[0])] or indices
        # A patient may have a row for each treatment. Numbers that recur could match by chance.
        of_ids = [
            each
            for each in others
            if is_explicit_id_name(each[0]) or PATIENT_NAME.fullmatch(each[0])
        ]
        return given + [each for each in of_ids if not all(map(is_number, each[1:]))]

    def _as_listed(self, ids: Sequence[str]) -> Sequence[str]:
        """Return the ids as this file has them: "P-7" for "P-7-01", if it lists only patients."""
        columns = [column for column in self._id_columns if PATIENT_NAME.fullmatch(column[0])]
        if not columns or any(_share_in(ids, column) for column in self._id_columns):
            return ids
        patients = {cell.casefold() for column in columns for cell in column[1:] if cell}
        found = [_patient_of(sample, patients) for sample in ids]
        return ids if found == list(ids) else found

    def _key(self, ids: Sequence[str]) -> Column | None:
        """Return the id column that holds the most of `ids`."""
        return max(self._id_columns, key=lambda column: _share_in(ids, column), default=None)

    def _label_column(self, key: Column | None) -> Column:
        """Return the column of labels. Without a target, it is the only one that holds no ids."""
        first_row = listing(self.header, _MOST_NAMES_SHOWN)
        if self.lacks_target:
            return ["listed"] * len(self.columns[0])
        if self.target and (self.is_table or len(self.columns) > 1):
            found = find(self.target, self.header)
            if len(found) != 1:
                raise ValueError(
                    f"{self.name} has {len(found)} columns named {self.target!r}. Its first row "
                    f"is {first_row}."
                )
            return self.columns[found[0]]
        others = [column for column in self.columns if column is not key and not _is_index(column)]
        others = [column for column in others if column not in self.plink_ids.values()]
        if len(others) != 1:
            advice = f"Say which column of {self.name} holds the labels, with "
            raise OptionError(advice, TARGET, f": {first_row}.")
        return others[0]

    def _rows_by_id(
        self, key: Column, labels: Column, ids: Sequence[str], notes: list[str]
    ) -> tuple[bool, list[list[int]]]:
        """Return whether there is a header, and the rows that hold each sample's id."""
        if not (_case_matters(ids) or _case_matters(key)):
            spelling = {sample.casefold(): sample for sample in ids}
            key = [spelling.get(sample.casefold(), sample) for sample in key]
        wanted = set(ids)
        has_header = key[0] not in wanted and (bool(self.target) or labels[0] not in labels[1:])
        rows_of = defaultdict(list)
        for row in range(int(has_header), len(key)):
            sample = key[row]
            rows_of[sample].append(row)
            first_label = labels[rows_of[sample][0]]
            if sample in wanted and labels[row] != first_label:
                raise ValueError(
                    f"{self.name} gives the sample {sample!r} two labels: "
                    f"{first_label!r} and {labels[row]!r}. Give each sample an id of its own in "
                    "both files, or remove this file's ids if its rows are in the data's order."
                )
        what = "Variables" if self.lacks_target else "Labels"
        notes.append(f"{what} are joined from {self.name} by sample id.")
        if surplus := [sample for sample in rows_of if sample not in wanted]:
            notes.append(
                f"Ignored {len(surplus):,} id(s) of {self.name} that the data lacks: "
                f"{listing(surplus)}."
            )
        return has_header, [rows_of[sample] for sample in ids]

    def _rows_by_position(
        self, labels: Column, n_samples: int, notes: list[str]
    ) -> tuple[bool, list[list[int]]]:
        """Return whether there is a header, and each sample's row."""
        has_header = self._starts_with_name(labels, n_samples)
        rows = range(int(has_header), len(labels))
        if len(rows) != n_samples:
            raise ValueError(
                f"{self.name} has {len(rows):,} labels, but there are {n_samples:,} samples."
            )
        note = f"Labels are taken from {self.name} by position, as there are no ids to join."
        notes.append(Note(note, changes_answer=True))
        return has_header, [[row] for row in rows]

    def _starts_with_name(self, labels: Column, n_samples: int) -> bool:
        """Tell whether the first cell of the labels is their name."""
        first, rest = labels[0], labels[1:]
        if self.target or not self.is_table:
            return True
        if first in rest:
            return False
        if is_number(first):
            return first == "0" and len(rest) == n_samples  # pandas names a lone column 0
        if len(rest) == n_samples or all(map(is_number, rest)):
            return True
        if len(labels) == n_samples and len(set(rest)) < len(rest):
            raise ValueError(
                f"{self.name} starts with {first!r}, which does not recur. If that is a "
                "header, a label is missing. If it is a label, put a header above it."
            )
        return False


def _is_index(column: Column) -> bool:
    return is_row_index(column[0], column[1:])


def _share_in(ids: Sequence[str], column: Column) -> float:
    """Return the share of `ids` that a column holds, ignoring case."""
    known = set(map(str.casefold, column))
    return sum(sample.casefold() in known for sample in ids) / max(len(ids), 1)


def _patient_of(sample: str, patients: set[str]) -> str:
    """Return the longest patient's id that starts the sample's id, up to a hyphen.

    If there is none, the sample's own id is returned.
    """
    stems = (sample[:k] for k in reversed(range(len(sample))) if sample[k] == "-")
    return next((stem for stem in stems if stem.casefold() in patients), sample)


def _case_matters(ids: Sequence[str]) -> bool:
    return len(set(map(str.casefold, ids))) < len(set(ids))


def _gather(column: Column, rows: Sequence[Sequence[int]]) -> Column:
    """Return each sample's cell, which is empty if it has no row or its rows disagree."""
    cells = ({column[row] for row in own_rows} for own_rows in rows)
    return [different.pop() if len(different) == 1 else "" for different in cells]


def _likely_cause(data_ids: Sequence[str], label_ids: Sequence[str]) -> str:
    """Return a sentence on how the two files may spell one id, or "" if nothing suggests it."""
    for originals, others in ((label_ids, set(data_ids)), (data_ids, set(label_ids))):
        for sample in originals:
            if sample not in others and _as_r_name(sample) in others:
                return (
                    f" It seems that R turned {sample!r} into {_as_r_name(sample)!r}; reading "
                    "with check.names = FALSE prevents that."
                )
    if cause := _barcode_cause(data_ids, label_ids):
        return cause
    label_words = {other: _id_words(other) for other in label_ids[:_MOST_IDS_COMPARED]}
    for sample in data_ids[:_MOST_IDS_COMPARED]:
        words = _id_words(sample)
        for other, other_words in label_words.items():
            if (
                words.strip()
                and other_words.strip()
                and (words in other_words or other_words in words)
            ):
                return f" If {sample!r} and {other!r} are one sample, spell them alike."
    return ""


def _barcode_cause(data_ids: Sequence[str], label_ids: Sequence[str]) -> str:
    """Return a sentence on how the files' cell barcodes differ in a prefix or a suffix, or ""."""
    in_data = _by_barcode(data_ids)
    in_labels = _by_barcode(label_ids)
    shared = [barcode for barcode in in_data if barcode in in_labels]
    # A few barcodes recur by chance, in cells of other runs.
    if not shared or 2 * len(shared) < min(len(in_data), len(in_labels)):
        return ""
    sample = in_data[shared[0]]
    other = in_labels[shared[0]]
    if sample == other:
        return ""
    if sample.startswith(other):
        cause = f"The label file's barcodes lack the suffix {sample.removeprefix(other)!r}"
    elif other.startswith(sample):
        cause = f"The data's barcodes lack the suffix {other.removeprefix(sample)!r}"
    elif other.endswith(sample):
        cause = f"The label file's barcodes have the prefix {other.removesuffix(sample)!r}"
    else:
        cause = "The barcodes differ in a prefix or a suffix"
    return f" {cause}: {other!r} in the label file is {sample!r} in the data. Spell them alike."


def _by_barcode(ids: Sequence[str]) -> dict[str, str]:
    return {found[0]: sample for sample in ids if (found := _BARCODE.search(sample))}


def _as_r_name(name: str) -> str:
    """Spell a name as R's make.names does."""
    if not re.match(r"[^\W\d_]|\.(?!\d)", name):
        name = "X" + name
    return re.sub(r"[^\w.]", ".", name)


def _id_words(sample: str) -> str:
    """Return an id's words between spaces, without punctuation, case and leading zeros."""
    words = re.findall(r"[^\W_]+", sample.casefold())
    return " " + " ".join(word.lstrip("0") or "0" for word in words) + " "
