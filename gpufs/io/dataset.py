"""From a reader's contents and the labels to a checked data set."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gpufs import memory
from gpufs.alerts import warn
from gpufs.inputs.options import flag, one_of
from gpufs.io.cells import MISSING, find, is_number, listing
from gpufs.io.contents import HEADER, Contents, Request, distinct
from gpufs.io.formats import read_contents, read_labels
from gpufs.io.source import MAX_BYTES


@dataclass(frozen=True, eq=False)
class Dataset:
    """A study, with samples in rows.

    Attributes
    ----------
    X : array or sparse matrix of shape (n_samples, n_features); NaN is a missing value
    y : array of shape (n_samples,), or None if no labels were named or found
    feature_names : array of shape (n_features,)
        Repeats are numbered, as in "a (2)".
    sample_ids : array of shape (n_samples,), or None if the file has none
    notes : tuple of str
        What was assumed or left out, and why.
    """

    X: Any
    y: np.ndarray | None
    feature_names: np.ndarray
    sample_ids: np.ndarray | None
    notes: tuple[str, ...]


def read(
    path: str | PathLike[str],
    *,
    target: str | None = None,
    labels: str | PathLike[str] | None = None,
    features_in: str | None = None,
    ignore: Iterable[str] = (),
    drop_unlabeled: bool = False,
    header: bool | None = None,
    sheet: str | None = None,
    labels_sheet: str | None = None,
    decimal: str | None = None,
    max_size: int | str = MAX_BYTES,
) -> Dataset:
    """Read CSV, TSV, .xlsx, Parquet, .npz, ARFF, LIBSVM, .gct, .res, .h5ad or a GEO series matrix.

    Any may be gzipped. Whatever is doubtful raises ValueError, whose message spells these options
    as the command line does.

    Parameters
    ----------
    target : str or None
        The column, row or characteristic that holds the labels; with `labels`, a column there.
    labels : path or None
        A table or .cls file. It is joined by sample id, and by position only if there are no ids.
    features_in : {"rows", "columns"} or None
        None detects it, where the file makes it certain.
    ignore : names of columns, features or samples to leave out
    drop_unlabeled : bool
        Leave out samples that have no label, which are otherwise an error.
    header : bool or None
        Whether a table's first row names its columns. None detects it.
    sheet, labels_sheet : str or None
        None is the one with the most cells.
    decimal : {".", ","} or None
    max_size : int or str
        The limit on a file's unpacked size: bytes, or text such as "8 GB".
    """
    if features_in is not None:
        one_of("features_in", features_in, ("rows", "columns"))
    if header is not None:
        header = flag("header", header)
    if decimal is not None:
        one_of("decimal", decimal, (".", ","))
    limit, notes = memory.parse_size("max_size", max_size), list[str]()
    target = None if target is None else str(target)
    label_file = (
        None if labels is None else read_labels(Path(labels), target, labels_sheet, limit, notes)
    )
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    own_target = None if label_file else target
    request = Request(
        own_target, label_file, features_in, ignored, header, sheet, decimal, limit, notes
    )
    contents = read_contents(Path(path), request)
    _check_values(contents, Path(path))

    cells = _find_labels(contents, request, Path(path))
    rows, columns = _not_ignored(contents, request)
    if cells is not None:
        rows &= _labeled(contents, cells, rows, flag("drop_unlabeled", drop_unlabeled), request)
    X = contents.X if rows.all() else contents.X[np.flatnonzero(rows)]
    X = X if columns.all() else X[:, np.flatnonzero(columns)]
    ids = None if contents.sample_ids is None else np.array(contents.sample_ids, object)[rows]
    if repeated := [name for name, n in Counter(() if ids is None else ids).items() if n > 1]:
        notes.append(f"Some sample ids repeat: {listing(repeated)}.")
    y = None if cells is None else _parse_labels(np.array(cells, object)[rows].tolist())
    return Dataset(X, y, _name_features(contents.feature_names, notes)[columns], ids, tuple(notes))


def _check_values(contents: Contents, path: Path) -> None:
    X = contents.X
    if X.dtype.kind not in "biuf" or 0 in X.shape:
        raise ValueError(f"{path.name}: it has no numbers to select from.")
    if np.isinf(X.data if sparse.issparse(X) else X).any():
        row, column = (index[0] for index in (abs(X) == np.inf).nonzero())
        name = contents.feature_names[column]
        raise ValueError(f"{path.name}: sample {row + 1} has infinity in the feature {name!r}.")


def _find_labels(contents: Contents, request: Request, path: Path) -> Sequence[str | None] | None:
    if request.labels:
        return request.labels.join(contents.sample_ids, contents.X.shape[0], request.notes)
    names = list(contents.fields)
    found = [names[k] for k in find(request.target, names)] if request.target else []
    if not found and (request.target is None or contents.default_target == HEADER):
        found = [contents.default_target] if contents.default_target else []
    if found:
        request.notes.append(
            f"The labels are {'in the header' if found[0] == HEADER else repr(found[0])}."
        )
        return contents.fields[found[0]]
    offer = (
        f"--target may be {listing(names, 30)}" if names else "Name a file of them with --labels"
    )
    if request.target:
        raise ValueError(f"{path.name}: it has no labels named {request.target!r}. {offer}.")
    if names:
        request.notes.append(f"{offer}.")
    return None


def _not_ignored(contents: Contents, request: Request) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = (np.ones(n, bool) for n in contents.X.shape)
    for name in sorted(request.ignore):
        samples, features = (
            find(name, contents.sample_ids or []),
            find(name, contents.feature_names),
        )
        if not (samples or features):
            raise ValueError(f"--ignore names {name!r}, which is no column, feature or sample.")
        rows[samples] = columns[features] = False
        request.notes.append(f"Left out {name!r} (--ignore).")
    return rows, columns


def _labeled(
    contents: Contents, cells: Sequence[str | None], rows: np.ndarray, drop: bool, request: Request
) -> np.ndarray:
    labeled = np.array([cell is not None and cell not in MISSING for cell in cells])
    if lacking := np.flatnonzero(rows & ~labeled).tolist():
        ids = (
            contents.sample_ids or contents.places or [f"sample {k + 1}" for k in range(len(rows))]
        )
        where = f" in {request.labels.name}" if request.labels else ""
        names = listing([ids[k] for k in lacking], 20)
        problem = f"{len(lacking):,} sample(s) have no label{where}: {names}."
        if not drop or len(lacking) == rows.sum():
            known = (
                f" Its first row is {listing([c[0] for c in request.labels.columns])}."
                if request.labels and not labeled.any()
                else ""
            )
            raise ValueError(
                f"{problem}{known} Give them labels, or leave them out with --ignore or "
                "--drop-unlabeled."
            )
        request.notes.append(f"{problem} They are left out.")
    return labeled


def _parse_labels(cells: list[str]) -> np.ndarray:
    """Return numbers if all are numbers, and otherwise text."""
    different = set(cells)
    words = sorted(cell for cell in different if not is_number(cell))
    if not words:
        values = np.array([float(cell.replace(",", ".")) for cell in cells])
        if np.all((values % 1 == 0) & (abs(values) < 2**53)):
            return values.astype(np.int64)
        # Codes such as 1.1 and 1.10 are different classes.
        is_codes = len(set(values)) < len(different) <= len(cells) / 2
        return np.array(cells) if is_codes else values
    if len(different) - len(words) > max(len(words), len(cells) / 2):
        raise ValueError(
            f"The labels are measurements, but for {listing(words)}. Correct them, or write NA."
        )
    labels = [unicodedata.normalize("NFKC", cell) for cell in cells]
    sizes = Counter(labels)
    spellings = Counter(map(_letters, sizes))
    if alike := [label for label in sizes if spellings[_letters(label)] > 1]:
        warn(f"These labels look alike, but count as different classes: {listing(alike)}.")
    elif lone := [
        label for label, size in sizes.items() if size == 1 and len(cells) > 4 * len(sizes)
    ]:
        warn(f"These classes have just one sample, so check their spelling: {listing(lone)}.")
    return np.array(labels)


def _letters(label: str) -> str:
    return "".join(label.casefold().split()).rstrip(".")


def _name_features(given: Sequence[str], notes: list[str]) -> np.ndarray:
    names = distinct(name or f"feature {k + 1}" for k, name in enumerate(given))
    if changed := [new for new, old in zip(names, given, strict=True) if new != old]:
        notes.append(
            f"{len(changed):,} repeated or empty feature name(s) are numbered: "
            f"{listing(changed, 3)}."
        )
    return np.array(names, object)
