"""The `gpufs` command. A subcommand's module is imported only when it runs."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from gpufs import __version__
from gpufs.backends import BackendError

_COMMANDS = {
    "demo": "rank the genes of a real tumour study, offline",
    "info": "show which back end is in use, and why",
    "check": "compare this machine's back end with the NumPy one",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 0 on success, 1 if `check` finds a difference, and 2 for a problem with the input."""
    options = _parser().parse_args(arguments)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
        try:
            return import_module(f"gpufs.cli.{options.command}").run(options)
        except (BackendError, MemoryError, ValueError) as error:
            print(f"gpufs: error: {error}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpufs",
        description="Pick the few features that matter from very wide data.",
        epilog="GPUFS_BACKEND=auto|cupy|numba|numpy chooses where the work is done.",
    )
    parser.add_argument("--version", action="version", version=f"gpufs {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in _COMMANDS.items():
        commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
    return parser
