"""`gpufs sweep --report` on GCM's real samples, start-up and all, beside the first release."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.measuring import median_seconds
from benchmarks.release import FIRST, PRESENT, checked_out


def sweep(code: Path, *arguments: str | Path) -> None:
    command = [sys.executable, "-m", "gpufs", "sweep", *map(str, arguments)]
    subprocess.run(command, cwd=code, capture_output=True, check=True)


def main() -> None:
    if "GPUFS_DATA" not in os.environ:
        print("report: left out, since GPUFS_DATA is not set.")
        return
    file = Path(os.environ["GPUFS_DATA"]).resolve() / "gcm_desouto_1363.npz"
    with checked_out(FIRST) as released:
        arguments = file, "--report", released / "report.html"
        jobs = {
            FIRST: partial(sweep, released, *arguments),
            "now": partial(sweep, PRESENT, *arguments),
        }
        for job in jobs.values():  # so that compiling is not timed
            job("-k", "2", "--theta", "0.5", "--folds", "2", "--subsamples", "2")
        before, now = median_seconds(jobs, 1).values()
    print(f"sweep --report on GCM: {before:.1f} s at {FIRST}, {now:.1f} s now: {before / now:.1f}x")
