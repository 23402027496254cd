"""The `gpufs` command. A subcommand's module is imported only when it runs."""

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from gpufs.backends import BackendError
from gpufs.cli.arguments import make_parser
from gpufs.cli.output import say

# The library's messages name its options as Python spells them.
_FLAGS = {
    "target='continuous'": "--target-type continuous",
    "target='classes'": "--target-type classes",
    "rank_by='contribution'": "--rank-by contribution",
    "class_weight='balanced'": "--class-weight balanced",
    "n_features_to_select=": "k = ",
    "Drop it, merge": "Drop its samples with --ignore, merge",
    "max_size": "--max-size",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 0 on success, 1 if `check` finds a difference, and 2 for a problem with the input."""
    arguments = sys.argv[1:] if arguments is None else arguments
    options = make_parser().parse_args(arguments)
    options.arguments = arguments
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: say(f"warning: {_in_flags(message)}")
        try:
            status = import_module(f"gpufs.cli.{options.command}").run(options)
            sys.stdout.flush()
            return status
        except BrokenPipeError:  # as under `head`; Python would complain again when it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        except OSError as error:
            say(
                "gpufs: error: "
                f"{f'{error.filename}: {error.strerror}' if error.filename else error}"
            )
        except (BackendError, ImportError, MemoryError, ValueError) as error:
            say(f"gpufs: error: {_in_flags(error) or 'out of memory'}")
        except KeyboardInterrupt:
            return 130
    return 2


def _in_flags(message: object) -> str:
    text = str(message)
    for option, flag in _FLAGS.items():
        text = text.replace(option, flag)
    return text
