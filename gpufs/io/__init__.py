"""Reading a study from the files that researchers have."""

from gpufs.inputs.lazy import LazyMatrix
from gpufs.io.dataset import Dataset, read

__all__ = ["Dataset", "LazyMatrix", "read"]
