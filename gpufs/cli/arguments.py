"""The command line's grammar. Nothing numerical is imported here, so `--help` answers at once."""

import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from gpufs import __version__
from gpufs.studies import METHODS

_COMMANDS = {
    "study": "fit a signature to a file, estimate its error, and report on it",
    "select": "rank the features of a file",
    "sweep": "tune one of the papers' methods on a file, and report on it",
    "compare": "score several methods on the same folds of a file",
    "predict": "apply a saved signature to a new cohort",
    "demo": "run the papers' method and a whole study on real tumours, offline",
    "info": "show which back end is in use, and why",
    "check": "compare this machine's back end with the NumPy one",
}


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="gpufs",
        description="Pick the few features that matter from very wide data.",
        epilog="GPUFS_BACKEND=auto|cupy|numba|numpy chooses where the work is done.",
    )
    parser.add_argument("--version", action="version", version=f"gpufs {__version__}")
    adder = parser.add_subparsers(dest="command", required=True)
    commands = {
        name: adder.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            allow_abbrev=False,
        )
        for name, purpose in _COMMANDS.items()
    }
    _add_study(commands["study"])
    _add_select(commands["select"])
    _add_sweep(commands["sweep"])
    _add_compare(commands["compare"])
    _add_predict(commands["predict"])
    return parser


def _add_study(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--method", choices=list(METHODS), default="qpfs-signed", help="(default: qpfs-signed)")
    add(
        "-k",
        type=_list_of(_at_least(1)),
        metavar="K[,K,...]",
        help="the most features that the signature may have, or a list of the numbers to try",
    )
    add(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="a .json file for all the figures, or .csv or .tsv for the table of features",
    )
    add("--theta", type=_theta, help="qpfs: from 0 to 1, or auto (the default), or sampled")
    add("--subsamples", type=_at_least(2), help="for the selection frequency (default: 20)")
    # These flags are sweep's. They are accepted so that `study` can say what to use instead.
    add("--C", help=SUPPRESS)
    add("--one-standard-error", action="store_true", help=SUPPRESS)
    _add_study_outputs(parser)
    _add_cross_validation(parser)
    _add_ranking(parser)
    _add_shared(parser)


def _add_select(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-k", type=_at_least(1), help="how many features to list (default: 50)")
    add("--method", choices=list(METHODS), default="qpfs", help="(default: qpfs)")
    add("-o", "--output", type=Path, metavar="OUT", help="a .csv, .tsv or .json file to write")
    add(
        "--theta",
        type=_theta,
        help="qpfs: from 0, redundancy alone, to 1, relevance alone; or auto (the default), or "
        "sampled, which estimates that more quickly",
    )
    add("--C", type=float, help="l1svm: rank by weight at this C, not by order of entry")
    _add_ranking(parser)
    _add_shared(parser)


def _add_sweep(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--method", choices=list(METHODS), default="qpfs", help="(default: qpfs)")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="a .json file for all the figures, or .csv or .tsv for each candidate's error",
    )
    add(
        "-k",
        type=_list_of(_at_least(1)),
        metavar="K,K,...",
        help="numbers of features to try; not for l1svm",
    )
    add("--theta", type=_list_of(float), metavar="T,T,...", help="qpfs: values of theta to try")
    add(
        "--C",
        type=_list_of(float),
        metavar="C,C,...",
        help="l1svm: values of C to try, each of which sets a number of features",
    )
    add(
        "--subsamples",
        type=_at_least(2),
        default=100,
        help="for the selection frequency (default: 100)",
    )
    add(
        "--one-standard-error",
        action="store_true",
        help="take the fewest features that are nearly as good",
    )
    _add_study_outputs(parser)
    _add_cross_validation(parser)
    _add_ranking(parser)
    _add_shared(parser)


def _add_compare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--methods",
        type=_methods,
        metavar="M,M,...",
        help=f"some of {', '.join(METHODS)}, which is always added (default: all that suit)",
    )
    add(
        "-k",
        type=_list_of(_at_least(1)),
        metavar="K,K,...",
        help="numbers of features (default: 5,10,20,50)",
    )
    add("--report", type=Path, metavar="HTML", help="write a self-contained page, with plots")
    add("-o", "--output", type=Path, metavar="OUT", help="a .csv, .tsv or .json file to write")
    _add_cross_validation(parser)
    _add_shared(parser)
    parser.set_defaults(annotate=None)  # it lists no features


def _add_predict(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "signature",
        type=Path,
        help="a file from gpufs study or sweep --save, or from Signature.save",
    )
    add("-o", "--output", type=Path, metavar="OUT", help="a .csv, .tsv or .json file to write")
    add(
        "--adapt",
        action="store_true",
        help="standardise this cohort by itself, and leave out the features that it lacks",
    )
    add(
        "--shares",
        type=_shares,
        metavar="CLASS=SHARE,...",
        help="with --adapt: the cohort's expected mix of classes, if it is not that of training",
    )
    add("--save", type=Path, metavar="JSON", help="with --adapt: write the adapted signature")
    add("--report", type=Path, metavar="HTML", help="with labels: write a page on the validation")
    add("--groups", metavar="NAME", help="with labels: samples that share it are not independent")
    add(
        "--adjust-for",
        action="append",
        metavar="NAME",
        help="with labels: test whether the score adds to this variable; may be repeated",
    )
    _add_reading(parser)


def _add_study_outputs(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--report", type=Path, metavar="HTML", help="write a self-contained page")
    add("--save", type=Path, metavar="JSON", help="write a signature, for gpufs predict")
    add(
        "--permutations",
        type=_at_least(0),
        default=0,
        metavar="N",
        help="run it all again with permuted labels so many times, for a p-value",
    )


def _add_cross_validation(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("cross-validation").add_argument
    add("--folds", type=_at_least(2), default=5, help="(default: 5)")
    add("--groups", metavar="NAME", help="samples that share it, as a patient's, stay in one fold")
    add(
        "--scoring",
        metavar="S",
        help="scikit-learn's name of a score, such as balanced_accuracy, roc_auc or r2 (default: "
        "accuracy, the root mean squared error or concordance)",
    )
    add(
        "--repeats",
        type=_at_least(1),
        default=1,
        metavar="N",
        help="how many times the samples are shuffled into folds (default: 1)",
    )
    add("--seed", type=_at_least(0), default=0)
    add("--jobs", type=int, help="local worker processes; -1 is one for each core")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster that will do the work")


def _add_ranking(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--rank-by",
        choices=["weight", "contribution", "entry", "class"],
        help="qpfs: weight, or contribution, which demotes near-constant features; l1svm: "
        "entry, or class, in which the classes take turns",
    )
    parser.add_argument(
        "--annotate",
        metavar="COLUMN|FILE",
        help="where the features' descriptions are (default: the file's own, if any)",
    )


def _add_shared(parser: ArgumentParser) -> None:
    """Add the flags that study, select, sweep and compare all have."""
    add = parser.add_argument
    add(
        "--measure",
        choices=["mutual_info", "correlation", "signed_correlation"],
        help="qpfs and mrmr: how features are compared (default: mutual_info)",
    )
    add(
        "--keep",
        action="append",
        metavar="NAME",
        help="a feature or other variable that is always selected; may be repeated",
    )
    add(
        "--adjust-for",
        action="append",
        metavar="NAME",
        help="a confounder, such as a batch, for signed_correlation; may be repeated",
    )
    add(
        "--candidates",
        type=Path,
        metavar="FILE",
        help="select only among the features that it has: a list of names, or another cohort",
    )
    add(
        "--transform",
        choices=["log2", "logcpm"],
        help="for counts: log2(1 + x), where for logcpm x is in counts per million",
    )
    add(
        "--binning",
        choices=["std", "quantile", "uniform", "discrete"],
        help="for mutual information (default: std)",
    )
    add("--bins", type=_at_least(2), help="for quantile and uniform binning (default: 3)")
    add(
        "--class-weight",
        choices=["balanced"],
        help="weigh the classes equally: in study for the rule, and otherwise for l1svm",
    )
    add("--no-progress", action="store_true", help="show no progress bars")
    _add_reading(parser)


def _add_reading(parser: ArgumentParser) -> None:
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


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise ArgumentTypeError(f"must be at least {least}; got {text}")
        return int(text)

    return whole_number


def _theta(text: str) -> float | str:
    if text in ("auto", "sampled"):
        return text
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"must be a number, auto or sampled; got {text}") from None


def _shares(text: str) -> dict[str, float]:
    """Parse `ill=0.1,well=90%`. A class's name may hold a comma, so an entry ends at its number."""
    entry = r"\s*(.+?)\s*=\s*(\d*\.?\d+)\s*(%?)\s*(?:,|$)"
    if not re.fullmatch(f"(?:{entry})+", text):
        raise ArgumentTypeError(f"must be like ill=0.1,well=0.9; got {text}")
    shares = {}
    for name, share, per_cent in re.findall(entry, text):
        if name in shares:
            raise ArgumentTypeError(f"names the class {name!r} twice")
        shares[name] = float(share) / (100 if per_cent else 1)
    return shares


def _methods(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in METHODS:
            raise ArgumentTypeError(f"{name!r} is none of {', '.join(METHODS)}")
    return names


def _list_of(parse: Callable[[str], float]) -> Callable[[str], list[float]]:
    def numbers(text: str) -> list[float]:
        return list(dict.fromkeys(parse(part) for part in text.split(",")))

    return numbers
