"""`gpufs info`."""

import platform
from argparse import Namespace

from gpufs import __version__, backends
from gpufs.backends import cuda_sources


def run(options: Namespace) -> int:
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
