"""From a table to its contents: which way round it is, and where its ids and its target are."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from gpufs._utils.errors import Note, Option, OptionError
from gpufs._utils.names import find, listing
from gpufs._utils.warnings import warn
from gpufs.io.cells import is_faulty_number
from gpufs.io.contents import EITHER_SIDE, HEADER, FileContents, ReadRequest, left_out
from gpufs.io.labels import TARGET
from gpufs.io.names import TOTAL_NAMES, is_id_name, is_row_index, mostly_distinct, number_repeats
from gpufs.io.tables.records import evenly_spaced
from gpufs.io.tables.roles import DESCRIPTION, ColumnRoles, Role, are_distinct_integers
from gpufs.io.tables.table import Table

_MOST_CLASSES = 50
_MOST_FEATURE_ANNOTATIONS = 50  # since a table may have a column of flags for each sample
_FIRST_ROWS = 5  # a row of ids among the first few continues the header
_ID_COLUMN = Option("id_column")

# For recognising a table in long form.
_SAMPLE_COLUMN = re.compile(
    r"sample|run$|file|patient|subject|donor|cell|barcode|^id$", re.IGNORECASE
)
_FEATURE_COLUMN = re.compile(
    r"(gene|protein|precursor|peptide|assay|olink|analyte|metabolite|probe|taxon|feature|variable)"
    r"s?([ ._]?(id|name|symbol|group)s?)?",
    re.IGNORECASE,
)
_NEARLY_ALL = 0.9  # of the rows, since controls may be measured twice

# For recognising counts whose blanks stand for zeros.
_LEAST_BLANKS = 10
_LEAST_SHARE_BLANK = 0.2
_SMALL_COUNT = 10  # whole numbers that never fall so low are intensities, which do go missing


def read_table(
    table: Table, request: ReadRequest, declared: Mapping[int, Role] | None = None
) -> FileContents:
    """Return a table's contents. `declared` holds any roles that its format gives to columns."""
    return _TableLayout(table, request, ColumnRoles(table, request, declared)).contents()


def name_features(
    table: Table, request: ReadRequest, annotation_columns: Sequence[int]
) -> tuple[Sequence[str], dict[str, Sequence[str]]]:
    """Return the features' names, and their other annotations, from `annotation_columns`.

    The names are from the column that `id_column` names, or else from the first.
    """
    columns = _named_columns(table, request, annotation_columns)
    found = find(request.id_column, [table.header[j] for j in annotation_columns])
    names = columns.pop(list(columns)[found[0] if found else 0])
    return names, columns


def _named_columns(
    table: Table, request: ReadRequest, columns: Sequence[int]
) -> dict[str, Sequence[str]]:
    request.limit.check_strings(table.n_rows * len(columns))
    names = number_repeats(table.header[j] or f"column {j + 1}" for j in columns)
    return dict(zip(names, table.columns(columns), strict=True))


class _TableLayout:
    """Decides which way round a table is, and then takes it apart."""

    def __init__(self, table: Table, request: ReadRequest, roles: ColumnRoles) -> None:
        self._table = table
        self._request = request
        self._roles = roles
        self._name_columns = roles.name_columns()
        self._measurements = roles.measurements()

    def contents(self) -> FileContents:
        request = self._request
        target_columns = find(request.target, self._table.header)
        _refuse_long_form(self._table, self._roles, target_columns)
        names = self._table.columns(self._name_columns)
        target_rows = sorted({i for cells in names for i in find(request.target, cells)})

        # A header of labels needs no target, but may be named by its first cell.
        names_header = bool(target_columns) and target_columns[:1] == self._name_columns[:1]
        wants_header = request.labels is None and (request.target is None or names_header)
        in_header = wants_header and not target_rows and self._header_holds_labels()
        if in_header and request.features_in != "columns":
            return self._features_in_rows(None, labels_in_header=True)

        side = request.features_in or self._guess_side(bool(target_columns), bool(target_rows))
        found = target_columns if side == "columns" else target_rows
        if request.target and len(found) != 1:
            raise self._no_single_target(side.removesuffix("s"), len(found))
        target = found[0] if found else None
        if side == "columns":
            return self._features_in_columns(target)
        return self._features_in_rows(target, labels_in_header=False)

    def _header_holds_labels(self) -> bool:
        """Tell whether the header repeats a few class names, above rows that are named features."""
        names = [self._table.header[j] for j in self._measurements]
        if "" in names or not 2 <= len(set(names)) <= min(len(names) / 2, _MOST_CLASSES):
            return False
        id_columns = self._id_columns()
        return bool(id_columns) and id_columns[0] == self._name_columns[0]

    def _id_columns(self) -> list[int]:
        """List the columns that could identify samples, the likeliest first."""
        table = self._table
        if chosen := find(self._request.id_column, table.header):
            return chosen[:1]
        distinct = [j for j in self._name_columns if mostly_distinct(table.column(j))]
        given = [j for j in distinct if not self._is_index(j)] or distinct
        labels = self._request.labels
        if labels is None:
            return given
        # A patient's id may recur, beside a label file with a row for each patient.
        ids = [j for j in self._name_columns if self._roles.of[j] == Role.IDS and j not in distinct]
        return given + [j for j in ids if labels.has_key(table.header[j])]

    def _has_distinct_ids(self, j: int) -> bool:
        is_distinct = len(set(self._table.column(j))) == self._table.n_rows
        return is_distinct and self._roles.of[j] == Role.IDS

    def _is_index(self, j: int) -> bool:
        return is_row_index(self._table.header[j], self._table.column(j))

    def _guess_side(self, target_is_column: bool, target_is_row: bool) -> str:
        """Return "rows" or "columns": where the features are. Raise if that is uncertain."""
        table = self._table
        request = self._request
        labels = request.labels
        if self._roles.labeled or list(self._roles.of.values()).count(Role.CALLS) > 1:
            return "rows"
        if request.target and not (target_is_row or target_is_column):
            raise self._no_single_target("column or row", 0)
        in_rows = target_is_row
        in_columns = target_is_column
        advice: list[str | Option] = ["Pass"]
        if not request.target:
            advice = ["Name the labels with ", TARGET, " or ", Option("labels"), ", or pass"]
        if labels:
            names = [table.header[j] for j in self._measurements]
            ids = table.columns(self._id_columns())
            in_rows = table.has_header and labels.knows(names)
            in_columns = any(map(labels.knows, ids))
            if not (in_rows or in_columns):
                in_rows = labels.could_list(len(names))
                in_columns = labels.could_list(table.n_rows)
            advice = ["Pass" if in_rows else self._no_match(names, ids[0] if ids else [])]
        if in_rows != in_columns:
            return "rows" if in_rows else "columns"
        sides = f"its {table.n_rows:,} rows or its {len(self._measurements):,} columns"
        problem = f"its features could be {sides}. "
        raise OptionError(problem, *advice, " ", EITHER_SIDE, ".", option="features_in")

    def _no_match(self, column_names: Sequence[str], row_names: Sequence[str]) -> str:
        assert self._request.labels is not None
        return (
            f"The label file matches neither its rows ({listing(row_names, 3) or 'unnamed'}) nor "
            f"its columns ({listing(column_names, 3)})."
            f"{self._request.labels.explain_mismatch([*column_names, *row_names])} "
            "Check the ids, and pass"
        )

    def _no_single_target(self, kind: str, n_found: int) -> ValueError:
        target = self._request.target
        header = self._table.header
        if n_found:
            problem = f"it has {n_found} {kind}s named {target!r}."
            return ValueError(f"{problem} Rename all but the target.")
        likely = [*(header[j] for j in self._name_columns), *header[:2], header[-1]]
        names = listing([name for name in dict.fromkeys(likely) if name])
        problem = f"it has no {kind} named {target!r}. Its columns include {names}."
        if len(header) > 1:
            return ValueError(problem)
        return OptionError(f"{problem} If its cells are run together, pass ", Option("sep"), ".")

    def _features_in_columns(self, target: int | None) -> FileContents:
        table = self._table
        header = table.header
        roles = self._roles
        label_names = self._request.label_names()
        for j, name in enumerate(header):
            if roles.of.get(j) == Role.EMPTY and name and not DESCRIPTION.search(name):
                del roles.of[j]  # a feature whose values are all missing
            if j not in roles.of and name.casefold() in label_names:
                roles.of[j] = Role.LABEL
        if target is not None:
            roles.of[target] = Role.LABEL
        features = roles.measurements()

        ids = [j for j in self._id_columns() if j != target]
        ids.sort(key=self._has_distinct_ids, reverse=True)  # the samples' before the patients'
        if labels := self._request.labels:
            ids.sort(key=lambda j: labels.share_known(table.column(j)), reverse=True)
            ids = [j for j in ids if not self._is_index(j) or labels.knows(table.column(j))]
        if not ids and features[:1] == [0] and are_distinct_integers(table.column(0)):
            guess = f"Column 1 ({header[0]!r}) is taken as data. If it holds ids, name it with "
            note = Note(guess, _ID_COLUMN, ", or ", Option("ignore"), " it.", changes_answer=True)
            self._request.notes.append(note)
        self._note_columns("columns", ids, target)

        others = [j for j, role in sorted(roles.of.items()) if role != Role.EMPTY]
        table.columns(others)  # in one pass
        others = [j for j in others if j == target or not self._is_index(j)]
        names = number_repeats(self._column_name(j) for j in others)
        rows = range(table.n_rows)
        return FileContents(
            X=self._take(rows, features),
            feature_names=[self._column_name(j) for j in features],
            sample_ids=table.column(ids[0]) if ids else None,
            annotations=dict(zip(names, table.columns(others), strict=True)),
            target=None if target is None else names[others.index(target)],
            other_columns=[header[j] for j in roles.of],
            has_header=table.has_header,
            places=[table.place(i) for i in rows],
        )

    def _features_in_rows(self, target: int | None, labels_in_header: bool) -> FileContents:
        table = self._table
        samples = self._measurements
        name_columns = self._roles.name_columns(of_features=True)
        self._note_columns("rows", name_columns, None)
        names = self._row_names(name_columns)

        is_annotation = self._mark_annotation_rows(names)
        if rows := [names[i] for i in np.flatnonzero(is_annotation) if i != target]:
            self._request.notes.append(left_out("text, ids, labels or totals", rows, unit="row"))
        if target is not None:
            is_annotation[target] = True
        others = np.flatnonzero(is_annotation).tolist()
        features = np.flatnonzero(~is_annotation).tolist()

        other_names = number_repeats(names[i] for i in others)
        annotations = {
            name: _pick(table.row(i), samples) for name, i in zip(other_names, others, strict=True)
        }
        target_name = None if target is None else other_names[others.index(target)]
        sample_ids = None
        if labels_in_header:
            target_name = HEADER
            annotations[HEADER] = _pick(table.header, samples)
        elif table.has_header:
            sample_ids = _pick(table.header, samples)
        return FileContents(
            X=self._take(features, samples).T,
            feature_names=_pick(names, features),
            sample_ids=sample_ids,
            annotations=annotations,
            feature_annotations=self._feature_annotations(name_columns[:1], features),
            target=target_name,
            other_columns=[table.header[j] for j in self._roles.of],
            places=[f"column {j + 1}" for j in samples],
        )

    def _take(self, rows: Sequence[int], columns: Sequence[int]) -> Any:
        values = self._table.take(self._roles.numbers, rows, columns)
        _warn_of_blank_counts(self._table, values, rows, columns)
        return values

    def _feature_annotations(
        self, name_column: Sequence[int], rows: Sequence[int]
    ) -> dict[str, Sequence[str]]:
        kinds = (Role.IDS, Role.TEXT, Role.POSITIONS)
        columns = [j for j, role in sorted(self._roles.of.items()) if role in kinds]
        columns = [j for j in columns if j not in name_column][:_MOST_FEATURE_ANNOTATIONS]
        found = _named_columns(self._table, self._request, columns)
        return {
            name: _pick(cells, rows)
            for j, (name, cells) in zip(columns, found.items(), strict=True)
            if not self._is_index(j)
        }

    def _row_names(self, name_columns: Sequence[int]) -> list[str]:
        """Name each row by the first name column, or by a column of ids where that is empty."""
        table = self._table
        ids = [j for j in name_columns[1:] if self._roles.of[j] == Role.IDS]
        names = [""] * table.n_rows
        for cells in table.columns([*name_columns[:1], *ids]):
            names = [name or cell for name, cell in zip(names, cells, strict=True)]
        return [name or table.place(i) for i, name in enumerate(names)]

    def _mark_annotation_rows(self, names: Sequence[str]) -> np.ndarray:
        """With features in rows, mark the rows that hold text, ids, labels or totals instead."""
        numbers = self._roles.numbers
        samples = self._roles.labeled or self._measurements
        is_annotation = np.zeros(len(names), bool)
        for i in np.flatnonzero(numbers.is_word[:, samples].sum(axis=1) > 1).tolist():
            if np.isnan(numbers.values[i, samples]).all():
                cells = _pick(self._table.row(i), samples)
                is_annotation[i] = not any(map(is_faulty_number, cells))

        label_names = self._request.label_names()
        is_annotation |= [name.casefold() in label_names or name.startswith("__") for name in names]
        is_annotation[:_FIRST_ROWS] |= [is_id_name(name) for name in names[:_FIRST_ROWS]]
        is_annotation[-1] |= names[-1].casefold() in TOTAL_NAMES
        return is_annotation

    def _column_name(self, j: int) -> str:
        return self._table.header[j] or f"column {j + 1}"

    def _note_columns(self, side: str, id_columns: Sequence[int], target: int | None) -> None:
        notes = self._request.notes
        notes.append(f"Features are in {side}.")
        if id_columns:
            kind = "feature" if side == "rows" else "sample"
            name = self._table.header[id_columns[0]]
            is_guess = len(id_columns) > 1 or not is_id_name(name)
            hint = ("; else pass ", _ID_COLUMN) if is_guess and not self._request.id_column else ()
            place = f"column {id_columns[0] + 1} ({name!r})"
            notes.append(Note(f"The {kind} ids are in {place}", *hint, "."))
        names_by_role = defaultdict(list)
        for j, role in sorted(self._roles.of.items()):
            if j != target and j not in id_columns[:1]:
                names_by_role[role].append(self._column_name(j))
        for role, names in names_by_role.items():
            notes.append(left_out(Option("ignore") if role == Role.IGNORED else role.value, names))


def _pick(cells: Sequence[str], places: Sequence[int]) -> Sequence[str]:
    return [cells[k] for k in places]


def _refuse_long_form(table: Table, roles: ColumnRoles, targets: Sequence[int]) -> None:
    """Refuse a table with a row for each pair of a sample and a feature.

    A table of patients and their visits has such pairs too. So a table is refused only if it has
    just one column of numbers, or its columns are named like samples and features.
    """
    header = table.header
    values = [header[j] for j in roles.measurements() if j not in targets]
    has_feature_column = any(_FEATURE_COLUMN.fullmatch(header[j]) for j in roles.name_columns())
    if roles.labeled or not (len(values) == 1 or has_feature_column):
        return
    keys = sorted(roles.name_columns(), key=lambda j: (not _SAMPLE_COLUMN.search(header[j]), j))
    keys = [j for j in keys if j not in targets and not is_row_index(header[j], table.column(j))]
    n_different = {j: len(set(table.column(j))) for j in keys}
    nearly_all = _NEARLY_ALL * table.n_rows
    if any(n >= nearly_all for n in n_different.values()):  # the rows have names of their own
        return
    for i, j in permutations(keys, 2):
        are_named = _SAMPLE_COLUMN.search(header[i]) and _FEATURE_COLUMN.fullmatch(header[j])
        if not (are_named or len(values) == 1) or n_different[i] * n_different[j] < nearly_all:
            continue
        if len(set(zip(table.column(i), table.column(j), strict=True))) >= nearly_all:
            problem = (
                f"it is in long form, with a row for each pair of {header[i]!r} and {header[j]!r}. "
                "Pivot it to a row for each sample and a column for each feature, or export a "
                "matrix. If each row really is a sample, pass "
            )
            raise OptionError(problem, Option("ignore", header[j]), ".")


def _warn_of_blank_counts(
    table: Table, values: Any, rows: Sequence[int], columns: Sequence[int]
) -> None:
    """Warn of counts that are often blank and never 0, as a pivot table leaves them."""
    if table.declares_text or values.dtype.kind != "f":  # ARFF marks what is missing
        return
    if not 1 <= np.fmin.reduce(values, axis=None) <= _SMALL_COUNT:
        return
    n_missing = int(np.isnan(values).sum())
    if n_missing < max(_LEAST_BLANKS, _LEAST_SHARE_BLANK * values.size) or (values % 1 > 0).any():
        return
    if any(cells[j] == "" for cells in map(table.row, evenly_spaced(rows)) for j in columns):
        warn(
            f"The values look like counts, but {n_missing:,} of {values.size:,} are blank and none "
            "is 0. Blanks are read as missing values. If they stand for zeros, write 0 in them; "
            "if not, write NA."
        )
