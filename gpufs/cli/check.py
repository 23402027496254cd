"""`gpufs check`."""

from argparse import Namespace

from gpufs import backends
from gpufs.cli.agreement import PROBLEMS, difference


def run(options: Namespace) -> int:
    name = backends.get_backend()
    print(f"Comparing {name} ({backends.current().describe()}) with numpy, on synthetic data.")
    if name == "numpy":
        print("They are the same back end, so this shows only that it runs and repeats itself.")
    n_failed = 0
    for title, problem in PROBLEMS.items():
        found = difference(problem, name)
        n_failed += found is not None
        print(f"  FAILED  {title}: {found}" if found else f"  ok      {title}", flush=True)
    print(f"{len(PROBLEMS) - n_failed} of {len(PROBLEMS)} problems agree.")
    return 1 if n_failed else 0
