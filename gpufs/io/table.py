"""Understanding a table: which way round it is, and where its ids and its target are."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gpufs.io.cells import find, listing
from gpufs.io.contents import HEADER, Contents, Request
from gpufs.io.grid import Grid
from gpufs.io.roles import ID_NAME, Roles

_MOST_CLASSES = 50
_TOP = 5  # rows that may continue the header
_TOTALS = {"total", "totals", "grand total", "sum"}
_LABEL_NAMES = {"class", "label", "target"}


class Table:
    def __init__(self, grid: Grid, request: Request) -> None:
        self._grid, self._request, self._roles = grid, request, Roles(grid, request.labels)
        for name in sorted(request.ignore):
            for j in find(name, grid.header):
                self._roles.reasons[j] = "--ignore"
                request.ignore.discard(name)
        self._label_names = _LABEL_NAMES | (
            request.labels.target_names() if request.labels else set()
        )
        self._namers = self._roles.namers()
        self._columns = self._roles.measurements()

    def understand(self) -> Contents:
        request = self._request
        by_column = self._target_columns()
        by_row = self._rows_named(request.target) if request.target else []
        in_header = self._header_holds_labels() and request.labels is None and not by_row
        in_header &= request.target is None or (
            by_column != [] and by_column[0] in self._namers[:1]
        )

        side = request.features_in or self._side(bool(by_column), bool(by_row), in_header)
        found = by_column if side == "columns" else [-1] if in_header else by_row
        if request.target and len(found) != 1:
            raise ValueError(self._no_single_target(side, len(found)))
        target = found[0] if found else None
        return self._by_columns(target) if side == "columns" else self._by_rows(target)

    def _target_columns(self) -> list[int]:
        return find(self._request.target, self._grid.header) if self._request.target else []

    def _rows_named(self, name: str) -> list[int]:
        return sorted({i for j in self._namers for i in find(name, self._roles.text(j))})

    def _header_holds_labels(self) -> bool:
        """A few names over all the columns, each repeated, beside rows with names of their own."""
        names = [self._grid.header[j] for j in self._columns]
        few = 2 <= len(set(names)) <= min(len(names) / 2, _MOST_CLASSES)
        return few and "" not in names and self._namers[:1] == self._id_columns()[:1] != []

    def _side(self, has_column: bool, has_row: bool, in_header: bool) -> str:
        """Say where the features are, if the file makes that certain."""
        request, grid = self._request, self._grid
        if in_header or list(self._roles.reasons.values()).count("detection calls") > 1:
            return "rows"
        rows, columns = has_row, has_column
        if request.target and not (rows or columns):
            raise ValueError(self._no_single_target("either", 0))
        if labels := request.labels:
            names = [grid.header[j] for j in self._columns]
            rows = grid.has_header and labels.knows(names)
            columns = any(labels.knows(self._roles.text(j)) for j in self._id_columns())
            if not (rows or columns):
                rows, columns = labels.could_list(len(names)), labels.could_list(len(grid.numbers))
        if rows != columns:
            return "rows" if rows else "columns"
        why = "Pass"
        if labels and not rows:
            why = "The label file matches neither its rows nor its columns. Check the ids, and pass"
        elif not (labels or request.target):
            why = "Name the labels with --target or --labels, or pass"
        raise ValueError(
            f"its features could be its {len(grid.numbers):,} rows or its {len(self._columns):,} "
            f"columns. {why} --features-in rows|columns."
        )

    def _no_single_target(self, side: str, n_found: int) -> str:
        target, header = self._request.target, self._grid.header
        kind = {"columns": "column", "rows": "row", "either": "column or row"}[side]
        if n_found:
            return f"it has {n_found} {kind}s named {target!r}. Rename all but the target."
        likely = [header[j] for j in self._namers if header[j]] + [*header[:2], header[-1]]
        names = listing([name for name in dict.fromkeys(likely) if name])
        return f"it has no {kind} named {target!r}. Its columns include {names}."

    def _id_columns(self) -> list[int]:
        """List the columns that could identify samples. A few recurring words cannot."""
        n_rows, roles = len(self._grid.numbers), self._roles
        distinct = [j for j in self._namers if 2 * len(set(roles.text(j))) > n_rows]
        real = [j for j in distinct if not roles.is_row_number(j)]
        return real or distinct

    def _by_columns(self, target: int | None) -> Contents:
        grid, roles, labels = self._grid, self._roles, self._request.labels
        for j in self._columns:
            if j != target and grid.header[j].casefold() in self._label_names:
                roles.reasons[j] = "a label, by its name"
        ids = [j for j in self._id_columns() if j != target]
        if labels:
            ids.sort(key=lambda j: -labels.share_known(roles.text(j)))
            ids = [j for j in ids if not roles.is_row_number(j) or labels.knows(roles.text(j))]
        columns = [j for j in roles.measurements() if j != target]
        if not ids and columns[:1] == [0] and roles.is_distinct_and_whole(0):
            self._request.notes.append(
                f"Column 1 ({grid.header[0]!r}) is taken as data. If it holds ids, --ignore it."
            )
        self._note_columns("sample", ids[0] if ids else None, target)

        sample_ids = roles.text(ids[0]) if ids else None
        rows = range(len(grid.numbers))
        name = None if target is None else grid.header[target]
        return Contents(
            grid.take(rows, columns),
            [grid.header[j] or f"column {j + 1}" for j in columns],
            sample_ids,
            {} if target is None else {grid.header[target]: roles.text(target)},
            name,
            [grid.place(i) for i in rows],
        )

    def _by_rows(self, target: int | None) -> Contents:
        """`target` is a row, or −1 for the header."""
        grid, columns, namer = self._grid, self._columns, next(iter(self._namers), None)
        self._note_columns("feature", namer, None)
        given = [""] * len(grid.numbers) if namer is None else self._roles.text(namer)
        names = [name or grid.place(i) for i, name in enumerate(given)]

        n_words = np.count_nonzero(grid.is_word[:, columns], axis=1)
        is_text = np.isnan(grid.numbers.T)[columns].all(axis=0) & (n_words > 1)
        is_text |= [name.casefold() in self._label_names for name in names]
        is_text |= [name.startswith("__") for name in names]  # HTSeq's counts of unassigned reads
        is_text[:_TOP] |= [bool(ID_NAME.fullmatch(name)) for name in names[:_TOP]]
        is_text[-1] |= names[-1].casefold() in _TOTALS
        left_out = [names[i] for i in np.flatnonzero(is_text) if i != target]
        if left_out:
            self._request.notes.append(
                f"Left out {len(left_out):,} row(s) of text, ids, labels or totals: "
                f"{listing(left_out)}."
            )
        rows = [i for i in np.flatnonzero(~is_text).tolist() if i != target]

        fields, ids = {}, _pick(grid.header, columns) if grid.has_header and target != -1 else None
        if target is not None:
            fields = {HEADER: grid.header} if target == -1 else {names[target]: grid.row(target)}
        return Contents(
            grid.take(rows, columns).T,
            _pick(names, rows),
            ids,
            {name: _pick(cells, columns) for name, cells in fields.items()},
            next(iter(fields), None),
            [f"column {j + 1}" for j in columns],
        )

    def _note_columns(self, kind: str, namer: int | None, target: int | None) -> None:
        notes, header, by_reason = self._request.notes, self._grid.header, defaultdict(list)
        notes.append(f"Features are in {'rows' if kind == 'feature' else 'columns'}.")
        if namer is not None:
            notes.append(f"The {kind} ids are in column {namer + 1} ({header[namer]!r}).")
        for j, reason in self._roles.reasons.items():
            if j not in (namer, target):
                by_reason[reason].append(header[j] or f"column {j + 1}")
        for reason, names in by_reason.items():
            shown = listing(list(dict.fromkeys(names)))
            notes.append(f"Left out {len(names):,} column(s) ({reason}): {shown}.")


def _pick(cells: Sequence[str], places: Sequence[int]) -> list[str]:
    return [cells[k] for k in places]
