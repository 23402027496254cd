"""How long `gpufs demo` takes over its first fit: with nothing compiled yet, and afterwards."""

import os
import re
import subprocess
import sys
from tempfile import TemporaryDirectory


def first_fit(cache: str) -> str:
    settings = os.environ | {"NUMBA_CACHE_DIR": cache, "CUPY_CACHE_DIR": cache}
    printed = subprocess.check_output(
        [sys.executable, "-m", "gpufs", "demo"], env=settings, text=True
    )
    return re.findall(r"compiling: (.*)\)", printed)[0]


def main() -> None:
    with TemporaryDirectory() as cache:
        print(f"The demo's first fit: {first_fit(cache)} at first, and then {first_fit(cache)}.")
