"""The flags that say how to read a file, and reading it by them."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

import gpufs


def add_reading_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        help="CSV, TSV, xlsx, Parquet, npz, mat, mtx, ARFF, LIBSVM, gct, res, PLINK raw or "
        "bed, h5ad, zarr, a 10x folder or h5, or a GEO series matrix",
    )
    add = parser.add_argument_group("reading the file").add_argument
    add(
        "--target",
        metavar="NAME",
        help="the column, row or GEO characteristic that holds the labels",
    )
    add(
        "--labels",
        type=Path,
        metavar="FILE",
        help="a table or .cls file of labels, joined by sample id",
    )
    add("--time", metavar="NAME", help="for survival: the time to the event, or to censoring")
    add("--event", metavar="NAME", help="for survival: 1 if the event happened, and 0 if not")
    add("--features-in", choices=["rows", "columns"], help="needed only if the file leaves it open")
    add(
        "--target-type",
        choices=["classes", "continuous"],
        help="needed only if the labels leave it open",
    )
    add(
        "--ignore",
        action="append",
        default=[],
        metavar="NAME",
        help="leave out a column, feature or sample; may be repeated",
    )
    add("--drop-unlabeled", action="store_true", help="leave out samples that have no label")
    add("--header", choices=["yes", "no"], help="whether the first row names the columns")
    add("--labels-sheet", metavar="NAME", help="as --sheet, for the label file")
    add("--sheet", metavar="NAME", help="of a workbook (default: the fullest that is visible)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    add("--sep", metavar="S", help="what separates cells: one character, tab or space")
    add("--encoding", metavar="E", help="of text that is not UTF-8, such as cp1251")
    add(
        "--na",
        action="append",
        default=[],
        metavar="WORD",
        help="another word or number that stands for a missing value; may be repeated",
    )
    add("--id-column", metavar="NAME", help="the column that names the rows")
    add("--layer", metavar="NAME", help="of an h5ad file: read this layer in place of X")
    add("--use-raw", action="store_true", help="of an h5ad file: read .raw in place of X")
    add("--merge-repeats", action="store_true", help="average the features that share a name")
    add(
        "--max-size",
        default="2 GB",
        metavar="SIZE",
        help="the limit on what a file becomes in memory; a larger h5ad, zarr or bed is read in "
        "blocks (default: 2 GB)",
    )


def read_dataset(options: Namespace) -> "gpufs.io.Dataset":
    """Read the file. A matrix that can stay in it is loaded only if --max-size allows that."""
    dataset = gpufs.io.read(
        options.file,
        target=options.time or options.target,
        labels=options.labels,
        features_in=options.features_in,
        ignore=options.ignore,
        drop_unlabeled=options.drop_unlabeled,
        keep_unlabeled=options.command == "predict" and not options.drop_unlabeled,
        header=None if options.header is None else options.header == "yes",
        sheet=options.sheet,
        labels_sheet=options.labels_sheet,
        decimal=options.decimal,
        sep=options.sep,
        encoding=options.encoding,
        na=options.na,
        id_column=options.id_column,
        layer=options.layer,
        use_raw=options.use_raw,
        merge_repeats=options.merge_repeats,
        lazy=True,
        max_size=options.max_size,
    )
    X = dataset.X
    if isinstance(X, gpufs.io.LazyMatrix) and not X.store.is_packed and X.fits():
        return replace(dataset, X=X.load())
    return dataset
