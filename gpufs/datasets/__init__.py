"""Data to try gpufs on: one real study, and synthetic data with a known answer."""

from gpufs.datasets.srbct import load_srbct
from gpufs.datasets.synthetic import make_microarray

__all__ = ["load_srbct", "make_microarray"]
