"""Everything that needs a GPU, within eight minutes and with no network.

The GPU tests, where any skip fails; compute-sanitizer's memory and race checks; the benchmarks.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from gpufs import backends

_ROOT = Path(__file__).parents[1]


def stages() -> list[tuple[str, int, list[str]]]:
    """Return each stage's name, its limit in seconds, and its command."""
    chosen = "device" if "GPUFS_DATA" in os.environ else "device and not data"
    tests = [sys.executable, "-m", "pytest", "-q", "-n", "6", "--require-gpu", "-m", chosen]
    tests += [] if find_spec("cvxpylayers") else ["--ignore", "tests/test_layers.py"]
    sanitizer = ["compute-sanitizer", "--error-exitcode", "1", "--tool"]
    check = [sys.executable, "-m", "gpufs", "check"]
    benchmarks = [sys.executable, "-m", "benchmarks", "--data", "synthetic", "--repeats", "3"]
    cpu_peers = [
        "--skip",
        "praznik",
        "fast-select cpu",
        "NumPy",
        "numpy",
        "thetas, numba",
        "fits, numba",
    ]
    return [
        ("tests", 130, tests),
        ("memory check", 50, [*sanitizer, "memcheck", *check]),
        ("race check", 70, [*sanitizer, "racecheck", *check]),
        ("QPFS benchmarks", 130, [*benchmarks, "matrix", "sweep", *cpu_peers]),
        ("L1 benchmark", 90, [*benchmarks, "l1-sweep", "--repeats", "1"]),
    ]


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


def main() -> int:
    if why := backends.obstacle("cupy"):
        print(f"The cupy back end cannot run here: {why}", file=sys.stderr)
        return 2
    outcomes = {name: run(command, seconds) for name, seconds, command in stages()}
    for name, outcome in outcomes.items():
        print(f"{name:<16} {outcome}")
    return int(set(outcomes.values()) != {"passed"})


if __name__ == "__main__":
    raise SystemExit(main())
