"""Everything that needs a GPU, with no network: the tests, the sanitizers and the benchmarks."""

import argparse
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter

from gpufs import backends, cli
from gpufs._utils.threads import n_threads
from gpufs.backends import cuda_sources
from gpufs.cli import agreement

_ROOT = Path(__file__).parents[1]
_MOST_WORKERS = 12
_WARM_UP = "import sys; from benchmarks.gpu import warm_up; sys.exit(warm_up())"
# CuPy's pool would hide an overrun inside one of its large allocations.
_CHECK_WITHOUT_POOL = (
    "import cupy, sys; from gpufs.cli import main; "
    "cupy.cuda.set_allocator(None); sys.exit(main(['check']))"
)


@dataclass(frozen=True)
class Stage:
    seconds: int  # its limit
    command: list[str]


def stages() -> dict[str, Stage]:
    python = sys.executable
    chosen = "device" if "GPUFS_DATA" in os.environ else "device and not data"
    workers = str(min(n_threads(), _MOST_WORKERS))
    check = [python, "-m", "gpufs", "check"]
    sanitizer = ["compute-sanitizer", "--error-exitcode", "1", "--tool"]
    names = {name.partition("<")[0] for some in cuda_sources.KERNELS.values() for name in some}
    our_kernels = ["--kernel-name", "regex=" + "|".join(sorted(names))]
    return {
        "warm-up": Stage(90, [python, "-c", _WARM_UP]),
        "tests": Stage(
            150, [python, "-m", "pytest", "-q", "-n", workers, "--require-gpu", "-m", chosen]
        ),
        "memory": Stage(50, [*sanitizer, "memcheck", python, "-c", _CHECK_WITHOUT_POOL]),
        "race": Stage(90, [*sanitizer, "racecheck", *our_kernels, *check]),
        "benchmarks": Stage(90, [python, "-m", "benchmarks", "device"]),
    }


def warm_up() -> int:
    """Fill CuPy's cache on disk for the other stages, and return the status of `gpufs check`.

    Compiling is nearly all of the check's first run. Its problems are first shared among processes,
    since most of NVRTC's work takes a lock that threads would wait for.
    """
    solve = partial(agreement.difference, backend=backends.get_backend())
    with ProcessPoolExecutor(min(n_threads(), _MOST_WORKERS), get_context("spawn")) as pool:
        list(pool.map(solve, agreement.PROBLEMS.values()))
    return cli.main(["check"])


def run(command: Sequence[str], seconds: float) -> str:
    """Return "passed", or what went wrong."""
    settings = os.environ | {"GPUFS_BACKEND": "cupy", "PYTHONUNBUFFERED": "1"}
    try:
        child = subprocess.Popen(command, cwd=_ROOT, env=settings, start_new_session=True)
    except FileNotFoundError:
        return f"{command[0]} is not on PATH"
    try:
        return f"exit status {status}" if (status := child.wait(seconds)) else "passed"
    except subprocess.TimeoutExpired:
        return f"stopped after {seconds} s"
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def main(arguments: Sequence[str] | None = None) -> int:
    known = stages()
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"of {', '.join(known)} (default: all)")
    wanted = parser.parse_args(arguments).stages or list(known)
    if unknown := set(wanted) - set(known):
        parser.error(f"there is no stage {unknown.pop()!r}")
    if why := backends.obstacle("cupy"):
        print(f"The cupy back end cannot run here: {why}", file=sys.stderr)
        return 2

    outcomes = {}
    for name in wanted:
        start = perf_counter()
        outcomes[name] = run(known[name].command, known[name].seconds), perf_counter() - start
    for name, (outcome, seconds) in outcomes.items():
        print(f"{name:<12}{seconds:4.0f} s  {outcome}")
    return int(any(outcome != "passed" for outcome, _ in outcomes.values()))


if __name__ == "__main__":
    raise SystemExit(main())
