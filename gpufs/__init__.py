"""Feature selection for very wide data, on a GPU or a CPU."""

import lazy_loader

from gpufs import backends as backends  # at once, since it reads GPUFS_BACKEND

__version__ = "0.3.0"

# The names in __init__.pyi load on first use, so `gpufs --help` does not wait for NumPy.
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "layers"]  # which needs an extra


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
