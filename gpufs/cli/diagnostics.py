"""The commands that examine this machine's back end: `info` and `check`."""

import platform
from argparse import Namespace

from gpufs import __version__, backends
from gpufs.backends import cuda_sources


def info_command(options: Namespace) -> int:
    """Show which back end is in use, and why."""
    choice = backends.current_choice()
    print(f"gpufs {__version__}, Python {platform.python_version()}")
    print(f"back end  {choice.name}: {backends.current().describe()}")
    print(f"why       {choice.reason}")
    for name in backends.NAMES:
        why_not = backends.obstacle(name)
        print(f"  {name:<7} {f'cannot run: {why_not}' if why_not else 'can run'}")
    n_files = sum((cuda_sources.folder() / file).is_file() for file in cuda_sources.KERNELS)
    print(f"kernels   {n_files} of {len(cuda_sources.KERNELS)} files in {cuda_sources.folder()}")
    return 0


def check_command(options: Namespace) -> int:
    """Compare the back end with NumPy's. Return 1 if any problem differs."""
    from gpufs.cli.agreement import PROBLEMS, difference  # slow, and `info` does not need it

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
