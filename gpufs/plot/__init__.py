"""Pictures of results. Each function draws on the axes given, or on new ones, and returns them.

Names are drawn as they are: a dollar sign never starts a formula.
"""

from gpufs.plot.results import comparison, error_curve, frequencies, path, redundancy

__all__ = ["comparison", "error_curve", "frequencies", "path", "redundancy"]
