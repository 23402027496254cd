"""What each job would ask of a GPU, counted without one by the tests' stand-in for CuPy."""

from importlib.util import find_spec

import gpufs
from benchmarks.jobs import main_jobs

_N_FOLDS = 2  # all the folds of a run share their launches, and emulating each takes a while


def main() -> None:
    if find_spec("cupy") is None:
        print("launches: left out, since the `emulate` extra is not installed.")
        return
    from tests.cuda import standin, traffic

    print("Synthetic 190 x 16,063: launches, waits for the device, and compiled modules")
    with standin.installed(), gpufs.use_backend("cupy"):
        for title, job in main_jobs(_N_FOLDS).items():
            traffic.reset()
            job()
            counts = (traffic.counts[kind] for kind in ("launches", "waits", "modules"))
            print(f"  {title:<40}" + "".join(f"{count:8,}" for count in counts), flush=True)
