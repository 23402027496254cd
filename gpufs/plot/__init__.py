"""Pictures of results. Each function draws on the axes given, or on new ones, and returns them.

Names are drawn as they are: a dollar sign never starts a formula.
"""

from gpufs.plot.curves import error_curve, path
from gpufs.plot.features import frequencies, redundancy
from gpufs.plot.methods import comparison

__all__ = ["comparison", "error_curve", "frequencies", "path", "redundancy"]
