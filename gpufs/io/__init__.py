"""Reading a study from the files that researchers have."""

from gpufs.io.dataset import Dataset, read

__all__ = ["Dataset", "read"]
