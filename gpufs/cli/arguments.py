"""The command line's grammar. Nothing numerical is imported here, so `--help` answers at once."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from gpufs import __version__
from gpufs.cli.reading import add_reading_flags
from gpufs.report.methods import METHODS

_COMMANDS = {
    "select": "rank the features of a file",
    "sweep": "choose the features of a file by cross-validation, and report on them",
    "demo": "rank and test the genes of a real tumour study, offline",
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
    _add_select(commands["select"])
    _add_sweep(commands["sweep"])
    return parser


def _add_select(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-k", type=_at_least(1), help="how many features to list (default: 50)")
    add("--method", choices=list(METHODS), default="qpfs")
    add("-o", "--output", type=Path, metavar="OUT", help="a .csv, .tsv or .json file to write")
    add(
        "--theta",
        type=_theta,
        help="qpfs: from 0, redundancy alone, to 1, relevance alone; or auto (the default), or "
        "sampled, which estimates that more quickly",
    )
    add("--C", type=float, help="l1svm: rank by weight at this C, not by order of entry")
    _add_shared(parser)


def _add_sweep(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--method", choices=list(METHODS), default="qpfs")
    add("--report", type=Path, metavar="HTML", help="write a self-contained page")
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
        "--folds",
        type=_at_least(2),
        default=5,
        help="of both the search and the error estimate (default: 5)",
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
    add("--seed", type=_at_least(0), default=0)
    add("--jobs", type=int, help="local worker processes; -1 is one for each core")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster that will do the work")
    _add_shared(parser)


def _add_shared(parser: ArgumentParser) -> None:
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
        "--rank-by",
        choices=["weight", "contribution", "entry", "class"],
        help="qpfs: weight, or contribution, which demotes near-constant features; l1svm: "
        "entry, or class, in which the classes take turns",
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
        help="l1svm: weigh each class like the rest together",
    )
    add("--no-progress", action="store_true", help="show no progress bars")
    add_reading_flags(parser)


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


def _list_of(parse: Callable[[str], float]) -> Callable[[str], list[float]]:
    def numbers(text: str) -> list[float]:
        return [parse(part) for part in text.split(",")]

    return numbers
