"""`read`, and the data set that it returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs._utils.errors import Note, Option, OptionError, changes_answer, parts_of
from gpufs._utils.names import listing
from gpufs._utils.options import bad_value, check_boolean, check_choice
from gpufs._utils.pickles import Versioned
from gpufs.inputs.lazy import loaded
from gpufs.inputs.repeats import average_repeats
from gpufs.io.builder import DatasetBuilder
from gpufs.io.companions import find_data_file
from gpufs.io.contents import ReadRequest
from gpufs.io.formats import read_contents, read_labels
from gpufs.io.names import number_repeats
from gpufs.io.source import DEFAULT_MAX_BYTES, SizeLimit

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True, eq=False)
class Dataset(Versioned):
    """A study as it was read from its files, with samples in rows.

    Attributes
    ----------
    X : array, sparse matrix or `LazyMatrix` of shape (n_samples, n_features); NaN is missing
    y : array of shape (n_samples,), or None if no labels were named or found
    feature_names : array of shape (n_features,)
        Repeats are numbered, as in "a (2)".
    sample_ids : array of shape (n_samples,), or None if the file has none
    notes : tuple of str
        What was assumed or left out, and why.
    annotations : dict from a name to an array of shape (n_samples,)
        All that the data file and the label file say of each sample, apart from the features.
        An array holds numbers, with NaN where one is missing, or text, with None.
    feature_annotations : dict from a name to an array of shape (n_features,)
        What the data file says of each feature beside its name, such as a description. An array
        holds text, with None where it is missing.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from gpufs.io import read
    >>> with TemporaryDirectory() as folder:
    ...     file = Path(folder, "study.csv")
    ...     _ = file.write_text("id,site,TP53,status\\ns1,Oslo,1.5,ill\\ns2,Lyon,0.2,well\\n")
    ...     dataset = read(file, target="status")
    >>> dataset.feature_names.tolist(), dataset.sample_ids.tolist()
    (['TP53'], ['s1', 's2'])
    >>> dataset.annotations["site"].tolist()
    ['Oslo', 'Lyon']
    """

    X: Any
    y: np.ndarray | None
    feature_names: np.ndarray
    sample_ids: np.ndarray | None
    notes: tuple[str, ...]
    annotations: dict[str, np.ndarray] = field(default_factory=dict)
    feature_annotations: dict[str, np.ndarray] = field(default_factory=dict)
    has_header: bool = False  # whether a table's header gave the names, even if they are numbers
    is_merged: bool = False  # whether it was read with `merge_repeats`

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of X with the feature names as columns, and any sample ids as the index.

        A sparse X gives sparse columns, whose fill value is 0. The labels are not included.
        """
        X = loaded(self.X)
        if not sparse.issparse(X):
            return pd.DataFrame(X, self.sample_ids, self.feature_names, copy=True)
        dtype = np.promote_types(X.dtype, np.uint8)  # pandas cannot fill booleans with 0
        frame = pd.DataFrame.sparse.from_spmatrix(X.tocsc().astype(dtype))
        if frame.dtypes.iloc[0].fill_value != 0:  # pandas 3 fills floats with NaN
            frame = pd.DataFrame({j: _filled_with_zero(each.array) for j, each in frame.items()})
        frame.columns = self.feature_names
        if self.sample_ids is not None:
            frame.index = self.sample_ids
        return frame


def read(
    path: str | PathLike[str],
    *,
    target: str | None = None,
    labels: str | PathLike[str] | None = None,
    features_in: str | None = None,
    ignore: Iterable[str] = (),
    drop_unlabeled: bool = False,
    keep_unlabeled: bool = False,
    header: bool | None = None,
    sheet: str | None = None,
    labels_sheet: str | None = None,
    decimal: str | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    na: Iterable[str | float] | float = (),
    id_column: str | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    merge_repeats: bool = False,
    lazy: bool = False,
    max_size: int | str = DEFAULT_MAX_BYTES,
) -> Dataset:
    """Read a study from a data file and, if its labels are elsewhere, a label file.

    The data may be CSV, TSV, .xlsx, Parquet, .npz, .mat, Matrix Market, ARFF, LIBSVM, .gct, .res,
    PLINK .raw or .bed, AnnData's .h5ad or .zarr, a 10x folder or .h5 file, or a GEO series matrix,
    and may be gzipped. Whatever is doubtful raises ValueError, whose message names the keyword that
    settles it.

    Parameters
    ----------
    target : str or None
        The column, row or characteristic that holds the labels; with `labels`, a column there, or
        failing that in the data file.
    labels : path or None
        A table or .cls file. It is joined by sample id, and by position only if there are no ids.
    features_in : {"rows", "columns"} or None
        None detects it, where the file makes it certain.
    ignore : names of columns, features or samples to leave out
    drop_unlabeled : bool
        Leave out samples that have no label, which are otherwise an error.
    keep_unlabeled : bool
        Keep them instead, with NaN or None in `y`, as for a cohort that is to be predicted.
    header : bool or None
        Whether a table's first row names its columns. None detects it.
    sheet, labels_sheet : str or None
        None is the visible sheet with the most cells.
    decimal : {".", ","} or None
    sep : one character, "tab", "space" or None
        What separates a table's cells. In the label file it is tried first.
    encoding : str or None
        That of the data file, and of a label file that is not Unicode. None takes UTF-8, UTF-16
        or Windows-1252.
    na : more words or numbers that stand for a missing value, in the data and in the labels
    id_column : str or None
        The column that names a table's rows, or the annotation that names the samples.
    layer : str or None
        The layer of an .h5ad file to read in place of its X.
    use_raw : bool
        Read an .h5ad file's `.raw`, with its own features, in place of its X.
    merge_repeats : bool
        Average the features that share a name, such as the probes of one gene.
    lazy : bool
        Leave the matrix of an .h5ad, .zarr or .bed file where it is. X is then a `LazyMatrix`,
        which gpufs reads in blocks. Other formats and gzipped files are loaded all the same.
    max_size : int or str
        The limit on what a file becomes in memory: bytes, or text such as "8 GB".

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from gpufs.io import read
    >>> with TemporaryDirectory() as folder:
    ...     genes, labels = Path(folder, "genes.csv"), Path(folder, "labels.csv")
    ...     _ = genes.write_text("gene,s1,s2,s3\\nTP53,1.5,0.2,NA\\nMYC,0.1,2.5,0.3\\n")
    ...     _ = labels.write_text("sample,status\\ns3,ill\\ns1,well\\ns2,ill\\n")
    ...     dataset = read(genes, labels=labels)
    >>> dataset.X.tolist()
    [[1.5, 0.1], [0.2, 2.5], [nan, 0.3]]
    >>> dataset.y.tolist()
    ['well', 'ill', 'ill']
    """
    if features_in is not None:
        check_choice("features_in", features_in, ("rows", "columns"))
    if header is not None:
        header = check_boolean("header", header)
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    if encoding is not None:
        _check_encoding(encoding)
    unlabeled = _rule_for_unlabeled(drop_unlabeled, keep_unlabeled)
    use_raw = check_boolean("use_raw", use_raw)
    merge_repeats = check_boolean("merge_repeats", merge_repeats)
    if use_raw and layer is not None:
        both = (Option("layer"), " and ", Option("use_raw", True))
        raise OptionError(*both, " name different matrices. Pass only one of them.")
    request = ReadRequest(
        target=None if target in (None, "") else str(target),
        features_in=features_in,
        ignore=sorted(_as_text_set(ignore)),
        header=header,
        sheet=sheet,
        decimal=decimal,
        separator=None if sep is None else _check_separator(sep),
        na=_as_text_set(na),
        id_column=None if id_column is None else str(id_column),
        layer=None if layer is None else str(layer),
        use_raw=use_raw,
        lazy=check_boolean("lazy", lazy),
        keeps_unlabeled=unlabeled == "keep",
        limit=SizeLimit.parse(max_size),
    )
    if labels is not None:
        label_request = replace(request, sheet=labels_sheet, notes=[])
        label_file = read_labels(Path(labels), label_request, encoding)
        for note in label_request.notes:
            parts = (f"{label_file.name}: ", *parts_of(note))
            request.notes.append(Note(*parts, changes_answer=changes_answer(note)))
        request = replace(request, target=None, labels=label_file)

    data_file = find_data_file(Path(path))
    contents = read_contents(data_file, request, encoding)
    builder = DatasetBuilder(data_file.name, contents, request, unlabeled)
    dataset = Dataset(
        X=builder.matrix(),
        y=builder.labels(),
        sample_ids=builder.sample_ids(),
        feature_names=builder.feature_names(number=not merge_repeats),
        annotations=builder.annotations(),
        feature_annotations=builder.feature_annotations(),
        has_header=contents.has_header,
        notes=tuple(request.notes),  # last, since the others add to them
    )
    return _with_repeats_merged(dataset) if merge_repeats else dataset


def _with_repeats_merged(dataset: Dataset) -> Dataset:
    """Average the features that share a name. Each average is annotated as the first of them."""
    X, first = average_repeats(
        dataset.X, dataset.feature_names.tolist(), dataset.feature_annotations
    )
    note = f"Averaged {dataset.X.shape[1]:,} features into {len(first):,}, one for each name."
    given = dataset.feature_names[first].tolist()
    names = number_repeats(given)
    if numbered := [new for new, old in zip(names, given, strict=True) if new != old]:
        note += (
            " Those without a real name, or with other alleles, are numbered instead: "
            f"{listing(numbered, 3)}."
        )
    return replace(
        dataset,
        X=X,
        feature_names=np.array(names, object),
        feature_annotations={key: each[first] for key, each in dataset.feature_annotations.items()},
        notes=(*dataset.notes, note),
        is_merged=True,
    )


def _rule_for_unlabeled(drop: bool, keep: bool) -> Literal["refuse", "drop", "keep"]:
    drop, keep = check_boolean("drop_unlabeled", drop), check_boolean("keep_unlabeled", keep)
    if drop and keep:
        raise ValueError("Pass drop_unlabeled or keep_unlabeled, not both.")
    if drop:
        return "drop"
    return "keep" if keep else "refuse"


def _filled_with_zero(column: pd.arrays.SparseArray) -> pd.arrays.SparseArray:
    """Return a column with 0 in the places that it does not store. A stored NaN stays."""
    return pd.arrays.SparseArray(column.sp_values, sparse_index=column.sp_index, fill_value=0)


def _as_text_set(given: Any) -> frozenset[str]:
    """Return one word or number, or several, as a set of text."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    return frozenset(str(word).strip() for word in given)


def _check_separator(sep: Any) -> str:
    separator = _SEPARATOR_NAMES.get(str(sep), str(sep))
    is_one_character = len(separator) == 1 and separator.isascii()
    if not is_one_character or separator.isalnum() or separator in '".\r\n':
        raise bad_value("sep", "one character such as ';', or 'tab' or 'space'", sep)
    return separator


def _check_encoding(encoding: Any) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise bad_value("encoding", "the name of one, such as 'cp1251'", encoding) from None
