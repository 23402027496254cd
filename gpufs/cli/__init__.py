"""The `gpufs` command. A subcommand's module is imported only when it runs."""

import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr
from importlib import import_module

from gpufs._utils.errors import OptionWarning
from gpufs.backends import BackendError
from gpufs.cli.arguments import make_parser
from gpufs.cli.messages import ForgivingStream, WarningLog, discard, in_flags, say

# The module that has each command's function, such as `study_command`.
_MODULES = {
    "study": "studies",
    "select": "studies",
    "sweep": "studies",
    "compare": "studies",
    "predict": "predict",
    "demo": "demo",
    "info": "diagnostics",
    "check": "diagnostics",
}
_BAD_INPUT = 2
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 0 on success, 1 if `check` finds a difference, and 2 for a problem with the input."""
    arguments = sys.argv[1:] if arguments is None else arguments
    options = make_parser().parse_args(arguments)
    from gpufs._utils import counters  # only now, so that --help does not wait for tqdm

    options.arguments = arguments
    options.warnings = WarningLog()
    with warnings.catch_warnings(), redirect_stderr(ForgivingStream(sys.stderr)):
        warnings.simplefilter("always", OptionWarning)
        warnings.filterwarnings("ignore", "The least populated class")  # ours names the class
        warnings.filterwarnings("ignore", module="joblib")  # it lists the jobs that Ctrl-C cancels
        warnings.showwarning = lambda message, *_: options.warnings.add(in_flags(message))
        try:
            with counters.shown(not getattr(options, "no_progress", False)):
                module = import_module(f"gpufs.cli.{_MODULES[options.command]}")
                status = getattr(module, f"{options.command}_command")(options)
            sys.stdout.flush()
            return status
        except BrokenPipeError:  # the output was piped to a program such as `head`
            discard(sys.stdout)
            return 0
        except OSError as error:
            problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        except MemoryError as error:
            problem = in_flags(error) or "out of memory"
        except (BackendError, ImportError, ValueError) as error:
            problem = in_flags(error)
        except KeyboardInterrupt:
            return _INTERRUPTED
        say(f"gpufs: error: {problem}")
    return _BAD_INPUT
