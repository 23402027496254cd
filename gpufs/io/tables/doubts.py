"""Tables that can be read, but most likely mean something else: long form, and blanks for zeros."""

import re
from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.warnings import warn
from gpufs.io.names import is_row_index
from gpufs.io.tables.records import sample
from gpufs.io.tables.roles import Roles
from gpufs.io.tables.table import Table

_SAMPLES = re.compile(r"sample|run$|file|patient|subject|donor|cell|barcode|^id$", re.IGNORECASE)
_FEATURES = re.compile(
    r"(gene|protein|precursor|peptide|assay|olink|analyte|metabolite|probe|taxon|feature|variable)"
    r"s?([ ._]?(id|name|symbol|group)s?)?",
    re.IGNORECASE,
)
_NEARLY_ALL = 0.9  # of the rows, since controls may be measured twice
_LEAST_BLANKS = 10
_LEAST_SHARE_BLANK = 0.2
_SMALL_COUNT = 10  # whole numbers that never fall so low are intensities, which do go missing


def refuse_long_form(table: Table, roles: Roles, targets: Sequence[int]) -> None:
    """Refuse a table with a row for each pair of a sample and a feature.

    Patients and visits are paired so too. So the table must have just one column of numbers, or
    else its columns must be named like samples and features.
    """
    header = table.header
    values = [header[j] for j in roles.measurements() if j not in targets]
    has_feature_column = any(_FEATURES.fullmatch(header[j]) for j in roles.name_columns())
    if roles.labeled or not (len(values) == 1 or has_feature_column):
        return
    keys = sorted(roles.name_columns(), key=lambda j: (not _SAMPLES.search(header[j]), j))
    keys = [j for j in keys if j not in targets and not is_row_index(header[j], table.column(j))]
    n_different = {j: len(set(table.column(j))) for j in keys}
    nearly_all = _NEARLY_ALL * table.n_rows
    if any(n >= nearly_all for n in n_different.values()):  # the rows have names of their own
        return
    for i, j in permutations(keys, 2):
        are_named = _SAMPLES.search(header[i]) and _FEATURES.fullmatch(header[j])
        if not (are_named or len(values) == 1) or n_different[i] * n_different[j] < nearly_all:
            continue
        if len(set(zip(table.column(i), table.column(j), strict=True))) >= nearly_all:
            problem = (
                f"it is in long form, with a row for each pair of {header[i]!r} and {header[j]!r}. "
                "Pivot it to a row for each sample and a column for each feature, or export a "
                "matrix. If each row really is a sample, pass "
            )
            raise OptionError(problem, Option("ignore", header[j]), ".")


def warn_of_blank_counts(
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
    if any(cells[j] == "" for cells in map(table.row, sample(rows)) for j in columns):
        warn(
            f"The values look like counts, but {n_missing:,} of {values.size:,} are blank and none "
            "is 0. Blanks are read as missing values. If they stand for zeros, write 0 in them; "
            "if not, write NA."
        )
